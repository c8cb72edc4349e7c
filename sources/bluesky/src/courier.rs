//! Takes wanted posts to the inbox: batches them, has them looked up, and commits the outcome
//! together with a cursor that is behind every post that is still only in memory.
//!
//! Lookups are tasks of their own, so a slow AppView does not hold up the socket.

use std::{mem, sync::Arc, time::Duration};

use jiff::Timestamp;
use serde_json::json;
use tidings_core::{Batch, Note, Shortfall, Sink, SourceError, time};
use tokio::task::{JoinError, JoinSet};

use crate::{
    appview::AppView,
    cursor::Cursor,
    filter::Filter,
    ids::Uri,
    jetstream::{Change, Endpoint, Position},
    post::Post,
    queue::{Due, Queue},
    record,
    stream::Bluesky,
    thread::{Thread, Verdict},
};

const MOST_LOOKUPS: usize = 8;
/// With this many posts in memory, batches go early and the socket waits.
const MOST_FRESH: usize = 5_000;
const MOST_PARKED: usize = 10_000;
/// The notes of the posts that have been delivered. They outlast any replay.
const SEEN: &str = "seen/";
const SEEN_FOR: Duration = Duration::from_hours(7 * 24);
/// The notes that hold parked posts. They are removed, and are not meant to expire.
const PARKED: &str = "parked/";
const PARKED_FOR: Duration = Duration::from_hours(10 * 365 * 24);

pub(crate) struct Courier<'a> {
    filter: Arc<Filter>,
    appview: &'a Arc<AppView>,
    window: Duration,
    endpoint: &'a Endpoint,
    sink: &'a dyn Sink,
    queue: Queue,
    lookups: JoinSet<Looked>,
    /// What the next commit holds besides the cursor.
    pending: Batch,
    heard: Option<Position>,
    stored: Option<Position>,
    is_overflowing: bool,
    /// Whether a parked post has been tried again in vain, and what the sink was last told of that.
    is_stuck: bool,
    told_stuck: Option<bool>,
}

pub(crate) struct Looked {
    thread: Thread,
    judged: Vec<(Post, Verdict)>,
    tries: u32,
}

impl<'a> Courier<'a> {
    pub(crate) async fn start(
        source: &'a Bluesky,
        filter: Filter,
        endpoint: &'a Endpoint,
        sink: &'a dyn Sink,
    ) -> Result<Self, SourceError> {
        let (mut parked, mut pending) = (Vec::new(), Batch::default());
        for (key, value) in sink.recall_all(PARKED, MOST_PARKED).await? {
            match serde_json::from_str(&value) {
                // The settings may have changed since.
                Ok(post) if filter.wants(&post) => parked.push(post),
                Ok(_) => pending.notes.push(Note::forget(key)),
                Err(error) => {
                    pending.gaps.push(format!("The post in {key} cannot be read back: {error}."));
                    pending.notes.push(Note::forget(key));
                }
            }
        }
        Ok(Self {
            filter: Arc::new(filter),
            appview: &source.appview,
            window: source.window,
            endpoint,
            sink,
            queue: Queue::with_parked(parked),
            lookups: JoinSet::new(),
            pending,
            heard: None,
            stored: None,
            is_overflowing: false,
            is_stuck: false,
            told_stuck: None,
        })
    }

    pub(crate) fn hear(&mut self, position: Position, change: Change, now: Timestamp) {
        self.heard = Some(position);
        match change {
            Change::Created(post) if self.filter.wants(&post) => {
                self.queue.add(post, position, time::after(now, self.window));
            }
            Change::Deleted(uri) => self.release(&uri),
            Change::Created(_) | Change::Other => {}
        }
    }

    pub(crate) fn report(&mut self, gap: Option<String>) {
        self.pending.gaps.extend(gap);
    }

    pub(crate) fn is_full(&self) -> bool {
        self.queue.fresh_posts() >= MOST_FRESH
    }

    /// Starts the lookups that are due, as far as there is room.
    pub(crate) async fn dispatch(&mut self, now: Timestamp) -> Result<(), SourceError> {
        self.start_lookups(now, self.is_full()).await
    }

    /// Never returns while no lookup runs. Dropping the future loses nothing.
    pub(crate) async fn next_looked(&mut self) -> Result<Looked, SourceError> {
        match self.lookups.join_next().await {
            Some(looked) => looked.map_err(broken),
            None => std::future::pending().await,
        }
    }

    /// Commits this outcome, and any others that are ready.
    pub(crate) async fn settle(
        &mut self,
        looked: Looked,
        now: Timestamp,
    ) -> Result<(), SourceError> {
        self.apply(looked, now);
        while let Some(looked) = self.lookups.try_join_next() {
            self.apply(looked.map_err(broken)?, now);
        }
        if self.has_news() { self.commit().await } else { self.report_parked().await }
    }

    /// The first report of a connection waits until the posts that it found parked have been tried.
    async fn report_parked(&mut self) -> Result<(), SourceError> {
        let has_parked = self.queue.parked_posts() > 0;
        self.is_stuck &= has_parked;
        if has_parked != self.is_stuck || self.told_stuck.replace(has_parked) == Some(has_parked) {
            return Ok(());
        }
        let shortfall = has_parked.then(|| Shortfall {
            cause: format!(
                "replies wait for {} to say what thread they are in",
                self.appview.service.host()
            ),
            remedy: "wait for it to answer, since they are kept until then".into(),
        });
        self.sink.fall_short(Vec::from_iter(shortfall)).await
    }

    /// Settles every fresh post. Otherwise connections that are shorter than a batch's window
    /// would never deliver anything.
    pub(crate) async fn finish(&mut self, now: Timestamp) -> Result<(), SourceError> {
        loop {
            self.start_lookups(Timestamp::MIN, true).await?;
            if self.queue.fresh_posts() == 0 {
                return self.commit().await;
            }
            let looked = self.next_looked().await?;
            self.settle(looked, now).await?;
        }
    }

    /// Does nothing if nothing has changed.
    pub(crate) async fn commit(&mut self) -> Result<(), SourceError> {
        self.report_parked().await?;
        let safe = self.queue.oldest_fresh().or(self.heard);
        if safe == self.stored && !self.has_news() {
            return Ok(());
        }
        self.stored = safe;
        let cursor = safe.map(|position| Cursor::write(self.endpoint, position));
        self.sink.commit(Batch { cursor, ..mem::take(&mut self.pending) }).await
    }

    /// Every record comes with notes.
    fn has_news(&self) -> bool {
        !(self.pending.notes.is_empty() && self.pending.gaps.is_empty())
    }

    async fn start_lookups(&mut self, now: Timestamp, is_hurried: bool) -> Result<(), SourceError> {
        while self.lookups.len() < MOST_LOOKUPS
            && let Some(Due { mut posts, tries }) = self.queue.take_due(now, is_hurried)
        {
            // A replay groups posts anew, so it is each post that is known, and not its record.
            let key = |post: &Post| format!("{SEEN}{}", post.uri);
            let seen = self.sink.recall(posts.iter().map(key).collect()).await?;
            for post in posts.extract_if(.., |post| seen.contains_key(&key(post))) {
                self.release(&post.uri);
            }
            if !posts.is_empty() {
                let (filter, appview) = (self.filter.clone(), self.appview.clone());
                self.lookups.spawn(async move {
                    let (thread, judged) = Thread::look_up(posts, &filter, &appview).await;
                    Looked { thread, judged, tries }
                });
            }
        }
        Ok(())
    }

    fn apply(&mut self, Looked { thread, judged, tries }: Looked, now: Timestamp) {
        let (mut kept, mut parked) = (Vec::new(), Vec::new());
        for (post, verdict) in judged {
            // It is gone if it was deleted during the lookup.
            let Some(is_parked) = self.queue.is_parked(&post.uri) else { continue };
            match verdict {
                Verdict::Keep => {
                    self.release(&post.uri);
                    self.pending.notes.push(Note::new(format!("{SEEN}{}", post.uri), "", SEEN_FOR));
                    kept.push(post);
                }
                Verdict::Park if is_parked || self.try_to_park(&post) => parked.push(post.uri),
                Verdict::Park | Verdict::Reject => self.release(&post.uri),
            }
        }
        self.pending.records.extend(record::of(&kept, &thread, &self.filter));
        if !parked.is_empty() {
            self.is_stuck |= tries > 0;
            self.queue.retry(parked, tries, now);
        }
    }

    fn try_to_park(&mut self, post: &Post) -> bool {
        let has_room = self.queue.parked_posts() < MOST_PARKED;
        let was_overflowing = mem::replace(&mut self.is_overflowing, !has_room);
        if has_room {
            let key = format!("{PARKED}{}", post.uri);
            self.pending.notes.push(Note::new(key, json!(post).to_string(), PARKED_FOR));
            self.queue.park(&post.uri);
        } else if !was_overflowing {
            self.pending.gaps.push(format!(
                "{MOST_PARKED} replies wait for {} to say what thread they are in. From {:.0} until it \
                 answers, further ones are passed over; `tidings cursor set` with that time reads \
                 them again.",
                self.appview.service.host(),
                post.time
            ));
        }
        has_room
    }

    fn release(&mut self, uri: &Uri) {
        if self.queue.is_parked(uri) == Some(true) {
            self.pending.notes.push(Note::forget(format!("{PARKED}{uri}")));
        }
        self.queue.remove(uri);
    }
}

fn broken(error: JoinError) -> SourceError {
    SourceError::Retry(format!("a thread could not be looked up: {error}"))
}
