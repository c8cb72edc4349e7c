//! Requests that are alike, and wait at the same time, share a transaction.
//!
//! One costs its round trips and its sync whether it serves one request or a thousand. So while one is
//! under way the next gathers, and none waits for company when the store is idle.

use std::{
    any::{Any, TypeId},
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use tokio::sync::oneshot;

use super::sql::Tx;
use crate::{Result, Store, StoreError};

/// The type of the requests, the veil that they read through, and what else they have in common.
type Key = (TypeId, Option<usize>, String);
type Waiting<Q, A> = Vec<(Q, oneshot::Sender<Result<A>>)>;

/// Has an entry for each kind of request that is being served.
#[derive(Default)]
pub(crate) struct Company(Mutex<HashMap<Key, Box<dyn Any + Send>>>);

impl Company {
    fn groups(&self) -> MutexGuard<'_, HashMap<Key, Box<dyn Any + Send>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Store {
    /// `serve` gives an answer for each request. That of one caller serves all who come with the same `likeness`.
    pub(crate) async fn in_company<Q: Send + 'static, A: Send + 'static, F>(
        &self,
        likeness: String,
        request: Q,
        serve: impl Fn(Self, Vec<Q>) -> F + Send + 'static,
    ) -> Result<A>
    where
        F: Future<Output = Result<Vec<A>>> + Send + 'static,
    {
        let veil = self.veil.as_ref().map(|veil| Arc::as_ptr(veil).addr());
        let (key, (reply, outcome)) =
            ((TypeId::of::<Waiting<Q, A>>(), veil, likeness), oneshot::channel());
        let is_first = {
            let mut groups = self.company.groups();
            match groups.get_mut(&key).and_then(|group| group.downcast_mut::<Waiting<Q, A>>()) {
                Some(waiting) => {
                    waiting.push((request, reply));
                    false
                }
                None => groups.insert(key.clone(), Box::new(vec![(request, reply)])).is_none(),
            }
        };
        if is_first {
            // A task of its own, since this caller may go away and leave the others waiting.
            tokio::spawn(Leader { store: self.clone(), key, is_done: false }.lead(serve));
        }
        outcome.await.map_err(|_| StoreError::Unavailable("it is shutting down".into()))?
    }

    /// One read for all who ask the same `question`. It begins after each has asked, so it is stale for none.
    pub(crate) async fn read_in_company<T: Clone + Send + 'static>(
        &self,
        question: String,
        work: impl FnOnce(&mut Tx) -> Result<T> + Clone + Send + 'static,
    ) -> Result<T> {
        let serve = move |store: Self, askers: Vec<()>| {
            let work = work.clone();
            async move { Ok(vec![store.read(work).await?; askers.len()]) }
        };
        self.in_company(question, (), serve).await
    }
}

struct Leader {
    store: Store,
    key: Key,
    is_done: bool,
}

impl Leader {
    async fn lead<Q: 'static, A: 'static, F: Future<Output = Result<Vec<A>>>>(
        mut self,
        serve: impl Fn(Store, Vec<Q>) -> F,
    ) {
        while let Some(waiting) = self.gather::<Q, A>() {
            let (requests, replies): (Vec<_>, Vec<_>) = waiting.into_iter().unzip();
            let answers: Vec<_> = match serve(self.store.clone(), requests).await {
                Ok(answers) => answers.into_iter().map(Ok).collect(),
                Err(error) => replies.iter().map(|_| Err(error.clone())).collect(),
            };
            // A caller that has gone away has confirmed nothing to anyone.
            replies.into_iter().zip(answers).for_each(|(reply, answer)| drop(reply.send(answer)));
        }
    }

    /// With nobody left, the next to come leads.
    fn gather<Q: 'static, A: 'static>(&mut self) -> Option<Waiting<Q, A>> {
        let mut groups = self.store.company.groups();
        let mut waiting: Waiting<Q, A> = std::mem::take(groups.get_mut(&self.key)?.downcast_mut()?);
        waiting.retain(|(_, reply)| !reply.is_closed());
        self.is_done = waiting.is_empty() && groups.remove(&self.key).is_some();
        Some(waiting).filter(|_| !self.is_done)
    }
}

impl Drop for Leader {
    /// A task goes with its runtime. Those who wait are then refused.
    fn drop(&mut self) {
        if !self.is_done {
            self.store.company.groups().remove(&self.key);
        }
    }
}
