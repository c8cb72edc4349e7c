//! The replies of this round and the last, which is all that a repeating caller can ask for again.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use tidings_io::http::{Reply, Url};

#[derive(Default)]
pub(super) struct Cache(Mutex<Rounds>);

#[derive(Default)]
struct Rounds {
    this: HashMap<Url, Arc<Reply>>,
    last: HashMap<Url, Arc<Reply>>,
}

impl Cache {
    pub(super) fn begin_round(&self) {
        let mut rounds = self.rounds();
        rounds.last = std::mem::take(&mut rounds.this);
    }

    pub(super) fn get(&self, url: &Url) -> Option<Arc<Reply>> {
        self.rounds().last.remove(url)
    }

    pub(super) fn keep(&self, url: Url, reply: Arc<Reply>) {
        self.rounds().this.insert(url, reply);
    }

    fn rounds(&self) -> MutexGuard<'_, Rounds> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
