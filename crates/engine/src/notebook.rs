//! What one part of Tidings remembers for itself, each note for a time of its own.

use std::collections::BTreeMap;

use tidings_core::Note;
use tidings_store::Store;

use crate::{Engine, Result};

#[derive(Clone)]
pub struct Notebook {
    store: Store,
    owner: String,
}

impl Engine {
    /// No source's name starts with `@`, so this reaches none of their notes.
    pub fn notebook(&self, name: &str) -> Notebook {
        Notebook { store: self.store.clone(), owner: format!("@{name}") }
    }
}

impl Notebook {
    /// The values of those of the keys that exist.
    pub async fn read(&self, keys: Vec<String>) -> Result<BTreeMap<String, String>> {
        Ok(self.store.notes(&self.owner, keys).await?)
    }

    pub async fn read_all(&self) -> Result<BTreeMap<String, String>> {
        Ok(self.store.notes_under(&self.owner, "", i32::MAX as usize).await?)
    }

    pub async fn write(&self, note: Note) -> Result<()> {
        Ok(self.store.save_notes(self.owner.clone(), vec![note]).await?)
    }

    /// Removes a note and returns its value, to one caller at most.
    pub async fn take(&self, key: String) -> Result<Option<String>> {
        Ok(self.store.take_note(&self.owner, key).await?)
    }
}
