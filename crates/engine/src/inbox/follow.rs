//! Following the log for a reader that cannot acknowledge. Nothing here moves a consumer.

use std::{fmt, str::FromStr};

use tidings_core::Priority;
use tidings_store::{Message, Watch, Window};

use super::Inbox;
use crate::{Error, Result};

/// A place in some sources, which the reader keeps. The count is of their messages up to there: if it
/// has grown since, some beyond have been removed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Bookmark {
    seq: i64,
    count: u64,
}

impl fmt::Display for Bookmark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.seq, self.count)
    }
}

impl FromStr for Bookmark {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parts =
            text.split_once('.').and_then(|(seq, count)| seq.parse().ok().zip(count.parse().ok()));
        parts
            .map(|(seq, count)| Self { seq, count })
            .ok_or_else(|| Error::Invalid("that is not a cursor of ours".into()))
    }
}

#[derive(Debug)]
pub struct Followed {
    /// Oldest first, each with the bookmark just after it.
    pub messages: Vec<(Message, Bookmark)>,
    pub start: Bookmark,
    pub end: Bookmark,
    /// Messages after the given bookmark are gone, or it is not of this log.
    pub has_gap: bool,
    pub has_more: bool,
}

impl Inbox {
    /// Up to `limit` messages after a bookmark. With none, it gives only the bookmark of this moment.
    pub async fn follow(
        &self,
        source: Option<&str>,
        from: Option<Bookmark>,
        limit: usize,
    ) -> Result<Followed> {
        let (store, sources) = (&self.engine.store, self.select_names(source)?);
        let head = store.head().await?;
        let seq = from.map_or(head, |from| from.seq.clamp(0, head));
        self.engine.await_tasks(&sources).await?;
        let window = Window {
            after_seq: seq,
            before_seq: head + 1,
            oldest_first: true,
            ..Window::newest(sources.clone(), limit)
        };
        let found = store.browse(window, |_| true).await?;
        let start = Bookmark { seq, count: store.count_through(sources, seq).await? };
        let marked = found.messages.into_iter().zip(start.count + 1..).map(|(message, count)| {
            let mark = Bookmark { seq: message.seq, count };
            (message, mark)
        });
        let messages: Vec<_> = marked.collect();
        Ok(Followed {
            end: messages.last().map_or(start, |&(_, mark)| mark),
            has_gap: from.is_some_and(|from| from.seq != seq || start.count > from.count),
            has_more: found.remaining > 0,
            messages,
            start,
        })
    }

    /// Wakes when any of the sources that the caller sees may have changed.
    pub fn watch(&self) -> Watch {
        self.engine.store.watch(self.visible().map(|source| source.name.as_str()))
    }

    /// If the caller's consumer has an unread message after `seq` that would wake a job: the newest
    /// such seq, and how many are unread in each source.
    pub async fn news_after(&self, seq: i64) -> Result<Option<(i64, Vec<(String, u64)>)>> {
        let (store, consumer) = (&self.engine.store, self.consumer(None)?);
        let lanes = self.lanes(consumer, None)?;
        store.greet(consumer, None, Vec::new()).await?;
        let (states, backlogs) = (store.sources().await?, store.backlogs(lanes.clone()).await?);
        let waking = lanes
            .iter()
            .zip(&backlogs)
            .filter(|(_, backlog)| backlog.urgency >= Some(Priority::Normal));
        let seqs = waking
            .filter_map(|(lane, _)| states.get(&lane.source))
            .flat_map(|state| &state.waking_seqs[Priority::Normal as usize..]);
        let newest = seqs.copied().max().filter(|&newest| newest > seq);
        let unread =
            lanes.into_iter().zip(backlogs).map(|(lane, backlog)| (lane.source, backlog.unread));
        Ok(newest.map(|newest| (newest, unread.filter(|&(_, unread)| unread > 0).collect())))
    }
}
