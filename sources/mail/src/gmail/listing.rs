//! Finds the mail that waits after a cursor, and moves the cursor as that mail is read.
//!
//! A listing is always taken whole, since ids are cheap and a search gives the newest first. After
//! an interruption it is taken again, and the cursor says how much of it to skip.

use std::{collections::VecDeque, time::Duration};

use jiff::Timestamp;
use tidings_core::{SourceError, time};

use super::{
    cursor::{Cursor, Progress},
    mailbox::{Mailbox, Page},
};

/// A search begins this much before the cursor's time: the clocks may differ, and mail is dated a
/// little before it can be found.
const OVERLAP: Duration = Duration::from_hours(1);

/// Five million mails, at Gmail's largest page. It stops a listing that would never end.
const MOST_PAGES: usize = 10_000;

pub(super) struct Listing {
    pub cursor: Cursor,
    /// Oldest first.
    pub ids: VecDeque<String>,
    /// The mails whose labels have changed meanwhile.
    pub relabelled: Vec<String>,
    /// The cursor once all of them have been read.
    end: Cursor,
}

impl Listing {
    /// Lists what waits. If a search has to begin, `cursor` is changed to say so, even on failure.
    pub(super) async fn list(
        mailbox: &dyn Mailbox,
        cursor: &mut Cursor,
        now: Timestamp,
    ) -> Result<Self, SourceError> {
        if let Some(from) = cursor.search_from {
            return Self::from_search(mailbox, cursor, from).await;
        }
        if let Some(after) = cursor.history_id {
            if let Some(listing) = Self::from_history(mailbox, cursor, after, now).await? {
                return Ok(listing);
            }
            tracing::info!("Gmail's history has expired; searching from {}", cursor.time);
        }
        let from = time::before(cursor.time, OVERLAP);
        *cursor = Cursor { account: cursor.account.clone(), ..start(mailbox, from, now).await? };
        Self::from_search(mailbox, cursor, from).await
    }

    /// Moves past the first mail.
    pub(super) fn pass(&mut self) {
        let Some(last_id) = self.ids.pop_front() else { return };
        let count = self.cursor.read.as_ref().map_or(0, |read| read.count).saturating_add(1);
        self.cursor.read = Some(Progress { count, last_id });
        self.cursor.failing = None;
        self.settle();
    }

    async fn from_history(
        mailbox: &dyn Mailbox,
        cursor: &Cursor,
        after: u64,
        now: Timestamp,
    ) -> Result<Option<Self>, SourceError> {
        let mut pages = Pages::default();
        while pages.has_more()? {
            let Some(page) = mailbox.history(after, pages.all.next.as_deref()).await? else {
                return Ok(None);
            };
            pages.add(page);
        }
        let Page { mut ids, relabelled, history_id, .. } = pages.all;
        // History only grows at its end. If it is not as it was, all of it is read again.
        let read = cursor.read.clone().filter(|Progress { count, last_id }| {
            ids.get(..*count).and_then(<[_]>::last) == Some(last_id)
        });
        ids.drain(..read.as_ref().map_or(0, |read| read.count));
        // An unchanged cursor spares a quiet poll its write.
        let time = if history_id == cursor.history_id { cursor.time } else { now };
        let cursor = Cursor { read, ..cursor.clone() };
        let end = Cursor { history_id, time, ..cursor.clone() };
        Ok(Some(Self { relabelled, ..Self::new(cursor, ids, end) }))
    }

    async fn from_search(
        mailbox: &dyn Mailbox,
        cursor: &Cursor,
        from: Timestamp,
    ) -> Result<Self, SourceError> {
        // Whether the bound is inclusive is not documented, so it is a second early.
        let second = |time: Timestamp| time.as_second().max(2) - 1;
        let (query, end) = match cursor.read_from {
            Some(since) => (
                format!("after:{} before:{}", second(since), second(from)),
                Cursor { read_from: None, ..cursor.clone() },
            ),
            None => {
                (format!("after:{}", second(from)), Cursor { search_from: None, ..cursor.clone() })
            }
        };
        let mut pages = Pages::default();
        while pages.has_more()? {
            pages.add(mailbox.search(&query, pages.all.next.as_deref()).await?);
        }
        // Ids are numbers that rise with time. Unlike the order of the results, theirs cannot
        // change, so a place among them survives deletions and mails that share a second.
        let mut ids = pages.all.ids;
        ids.sort_unstable_by(|a, b| rank(a).cmp(&rank(b)));
        ids.dedup();
        ids.retain(|id| cursor.read.as_ref().is_none_or(|read| rank(id) > rank(&read.last_id)));
        Ok(Self::new(cursor.clone(), ids, end))
    }

    fn new(cursor: Cursor, ids: Vec<String>, end: Cursor) -> Self {
        let end = Cursor { read: None, failing: None, ..end };
        let mut listing = Self { cursor, ids: ids.into(), relabelled: Vec::new(), end };
        listing.settle();
        listing
    }

    fn settle(&mut self) {
        if self.ids.is_empty() {
            self.cursor = self.end.clone();
        }
    }
}

/// A cursor at the start of a search. The history id is taken first, so that whatever comes
/// during the search is in the history.
pub(super) async fn start(
    mailbox: &dyn Mailbox,
    from: Timestamp,
    now: Timestamp,
) -> Result<Cursor, SourceError> {
    Ok(Cursor {
        history_id: mailbox.history_id().await?,
        search_from: Some(from),
        ..Cursor::at(now)
    })
}

fn rank(id: &str) -> (usize, &str) {
    (id.len(), id)
}

/// The pages so far, as one.
#[derive(Default)]
struct Pages {
    all: Page,
    count: usize,
}

impl Pages {
    fn has_more(&self) -> Result<bool, SourceError> {
        let has_more = self.count == 0 || self.all.next.is_some();
        if has_more && self.count == MOST_PAGES {
            return Err(SourceError::Fix {
                cause: format!("the list of waiting mail has over {MOST_PAGES} pages"),
                remedy: "start from a later time with `tidings cursor set`".into(),
            });
        }
        Ok(has_more)
    }

    fn add(&mut self, Page { ids, relabelled, next, history_id }: Page) {
        self.count += 1;
        self.all.ids.extend(ids);
        self.all.relabelled.extend(relabelled);
        self.all.next = next.filter(|token| !token.is_empty());
        self.all.history_id = history_id;
    }
}
