//! Small commits that wait at the same time are written as one batch.
//!
//! A transaction costs a dozen statements and a sync whether it holds one record or a thousand. So
//! while one is under way the next gathers, and none waits for company when the store is idle.

use std::sync::{Mutex, MutexGuard, PoisonError};

use tokio::sync::oneshot;

use crate::{Commit, NewMessage, Result, Store, StoreError};

const SMALL_BYTES: u64 = 64 << 10;

type Waiting = Vec<(Commit, oneshot::Sender<Result<u64>>)>;

#[derive(Default)]
pub(crate) struct Company {
    waiting: Mutex<Waiting>,
    turn: tokio::sync::Mutex<()>,
}

impl Company {
    fn waiting(&self) -> MutexGuard<'_, Waiting> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Commit {
    /// One with a cursor or a fence can be refused, which must not undo the others.
    pub(crate) fn can_share(&self) -> bool {
        self.cursor.is_none()
            && self.fence.is_none()
            && self.messages.iter().all(|message| message.blocks.is_empty())
            && self.drops.iter().all(|dropped| dropped.held.is_none())
            && self.messages.iter().map(NewMessage::size).sum::<u64>() <= SMALL_BYTES
    }
}

impl Store {
    pub(crate) async fn commit_in_company(&self, commit: Commit) -> Result<u64> {
        let (reply, outcome) = oneshot::channel();
        let is_first = {
            let mut waiting = self.company.waiting();
            waiting.push((commit, reply));
            waiting.len() == 1
        };
        if is_first {
            // A task of its own, since this caller may go away and leave the others waiting.
            tokio::spawn(Leader { store: self.clone(), has_gathered: false }.commit());
        }
        outcome.await.map_err(|_| StoreError::Unavailable("it is shutting down".into()))?
    }
}

struct Leader {
    store: Store,
    has_gathered: bool,
}

impl Leader {
    async fn commit(mut self) {
        let _turn = self.store.company.turn.lock().await;
        let mut waiting = std::mem::take(&mut *self.store.company.waiting());
        self.has_gathered = true;
        waiting.sort_by(|(a, _), (b, _)| a.run.source.cmp(&b.run.source));
        let (commits, replies): (Vec<_>, Vec<_>) = waiting.into_iter().unzip();
        let counts = self.store.commit_each(commits).await;
        for (index, reply) in replies.into_iter().enumerate() {
            // A caller that has gone away has confirmed nothing to anyone.
            drop(reply.send(counts.as_ref().map(|counts| counts[index]).map_err(Clone::clone)));
        }
    }
}

impl Drop for Leader {
    /// A task goes with its runtime. Those who wait are then refused, and the next to come leads.
    fn drop(&mut self) {
        if !self.has_gathered {
            self.store.company.waiting().clear();
        }
    }
}
