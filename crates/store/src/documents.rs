//! Files and blocks: their versions, and the edits that have yet to be written.

pub(crate) mod blocks;
pub(crate) mod drafts;
pub(crate) mod versions;

use crate::{Lock, Result, Store};

/// The part of the store that holds documents. It reaches no message, consumer or token.
#[derive(Clone)]
pub struct Archive(Store);

impl Store {
    pub fn archive(&self) -> Archive {
        Archive(self.clone())
    }
}

impl Archive {
    /// Waits for one of the documents' locks.
    pub async fn lock(&self, number: u8) -> Result<Lock> {
        self.0.lock(&format!("documents {number}")).await
    }
}
