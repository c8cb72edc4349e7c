//! The posts that are wanted and not yet settled, in batches by thread.
//!
//! A fresh post is in memory alone, so it holds the cursor back. A parked one is also in a note.

use std::{
    collections::{BTreeMap, HashMap},
    time::Duration,
};

use jiff::Timestamp;
use tidings_core::{limits, time};

use crate::{ids::Uri, jetstream::Position, post::Post};

/// Each post may bring its author's block, and the AppView is asked about 25 things at most.
const BATCH_POSTS: usize = limits::BLOCKS_ATTACHED;

/// When a batch is due, and a number that no other has.
type Slot = (Timestamp, u64);

#[derive(Default)]
pub(crate) struct Queue {
    /// Each post until it is settled or deleted, with its number if it is fresh.
    held: HashMap<Uri, (Post, Option<u64>)>,
    /// The position of each fresh post, in the order of arrival.
    fresh: BTreeMap<u64, Position>,
    /// Batches of fresh posts, each with its thread's root.
    waiting: BTreeMap<Slot, (Uri, Vec<Uri>)>,
    /// Those of them that have room, by root.
    open: HashMap<Uri, Slot>,
    /// Batches of parked posts, each with how often it has been tried.
    retries: BTreeMap<Slot, (u32, Vec<Uri>)>,
    numbered: u64,
}

/// A batch that is to be looked up. Its posts stay held.
pub(crate) struct Due {
    pub(crate) posts: Vec<Post>,
    pub(crate) tries: u32,
}

impl Queue {
    /// Starts with the posts that earlier connections have parked, all due.
    pub(crate) fn with_parked(mut posts: Vec<Post>) -> Self {
        let mut queue = Self::default();
        posts.sort_by(|a, b| (a.root().as_str(), a.time).cmp(&(b.root().as_str(), b.time)));
        let threads = posts.chunk_by(|a, b| a.root() == b.root());
        for batch in threads.flat_map(|thread| thread.chunks(BATCH_POSTS)) {
            queue.retry(batch.iter().map(|post| post.uri.clone()).collect(), 0, Timestamp::MIN);
        }
        queue.held.extend(posts.into_iter().map(|post| (post.uri.clone(), (post, None))));
        queue
    }

    /// `due` counts only for the first post of a batch. A full batch is due at once.
    pub(crate) fn add(&mut self, post: Post, position: Position, due: Timestamp) {
        if self.held.contains_key(&post.uri) {
            return;
        }
        let (number, root) = (self.number(), post.root());
        let slot = *self.open.entry(root.clone()).or_insert((due, number));
        let (_, batch) = self.waiting.entry(slot).or_insert_with(|| (root.clone(), Vec::new()));
        if !batch.contains(&post.uri) {
            batch.push(post.uri.clone());
        }
        if batch.len() == BATCH_POSTS
            && let Some(full) = self.waiting.remove(&slot)
        {
            self.open.remove(root);
            self.waiting.insert((Timestamp::MIN, number), full);
        }
        self.fresh.insert(number, position);
        self.held.insert(post.uri.clone(), (post, Some(number)));
    }

    /// Fresh posts go first. In a hurry they go before their time.
    pub(crate) fn take_due(&mut self, now: Timestamp, is_hurried: bool) -> Option<Due> {
        let fresh = self.waiting.first_entry().filter(|first| is_hurried || first.key().0 <= now);
        let (tries, uris) = match fresh.map(|first| first.remove_entry()) {
            Some((slot, (root, uris))) => {
                if self.open.get(&root) == Some(&slot) {
                    self.open.remove(&root);
                }
                (0, uris)
            }
            None => self.retries.first_entry().filter(|first| first.key().0 <= now)?.remove(),
        };
        let posts = uris.iter().filter_map(|uri| Some(self.held.get(uri)?.0.clone())).collect();
        Some(Due { posts, tries })
    }

    /// Has a batch come due again: after five seconds at first, and five minutes in the end.
    pub(crate) fn retry(&mut self, uris: Vec<Uri>, tries: u32, now: Timestamp) {
        let wait = Duration::from_secs(5 << tries.min(6));
        let slot = (time::after(now, wait), self.number());
        self.retries.insert(slot, (tries.saturating_add(1), uris));
    }

    /// `None` for a post that is not held.
    pub(crate) fn is_parked(&self, uri: &Uri) -> Option<bool> {
        self.held.get(uri).map(|(_, number)| number.is_none())
    }

    pub(crate) fn park(&mut self, uri: &Uri) {
        if let Some(number) = self.held.get_mut(uri).and_then(|(_, number)| number.take()) {
            self.fresh.remove(&number);
        }
    }

    pub(crate) fn remove(&mut self, uri: &Uri) {
        if let Some((_, Some(number))) = self.held.remove(uri) {
            self.fresh.remove(&number);
        }
    }

    pub(crate) fn oldest_fresh(&self) -> Option<Position> {
        self.fresh.values().next().copied()
    }

    pub(crate) fn fresh_posts(&self) -> usize {
        self.fresh.len()
    }

    pub(crate) fn parked_posts(&self) -> usize {
        self.held.len() - self.fresh.len()
    }

    fn number(&mut self) -> u64 {
        self.numbered += 1;
        self.numbered
    }
}
