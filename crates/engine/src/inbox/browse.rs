//! Reading and searching, which move nobody's position.

use std::time::Duration;

use crate::access::Caller;
use schemars::JsonSchema;
use serde::Deserialize;
use tidings_core::{text::count, time};
use tidings_store::{Found, Message, Query, Window};

use super::{Budget, Inbox, Page};
use crate::{Error, Result};

/// How long a search lets the index catch up.
const CATCH_UP: Duration = Duration::from_secs(2);
const QUERY_BYTES: usize = 1000;

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Read {
    /// A name, family or glob. Default all.
    pub source: Option<String>,
    /// Default 20.
    #[schemars(range(min = 1, max = 1000))]
    pub limit: Option<i64>,
    /// Page back from here.
    pub before_seq: Option<i64>,
    /// Page forward from here, oldest first.
    pub after_seq: Option<i64>,
    /// Arrived from: a time, today, monday, 6h, 2d.
    pub since: Option<String>,
    /// Arrived before this.
    pub until: Option<String>,
    /// No contents.
    pub summaries_only: Option<bool>,
    /// Default 8000.
    #[schemars(range(min = 1, max = 1_000_000))]
    pub max_tokens: Option<i64>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Search {
    /// Words, "phrases", prefixes*, OR.
    pub query: String,
    /// A name, family or glob. Default all.
    pub source: Option<String>,
    /// Default 20.
    #[schemars(range(min = 1, max = 1000))]
    pub limit: Option<i64>,
    /// Page back from here.
    pub before_seq: Option<i64>,
    /// Arrived from: a time, today, monday, 6h, 2d.
    pub since: Option<String>,
    /// Arrived before this.
    pub until: Option<String>,
    /// No contents.
    pub summaries_only: Option<bool>,
    /// Default 8000.
    #[schemars(range(min = 1, max = 1_000_000))]
    pub max_tokens: Option<i64>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetMessage {
    pub seq: i64,
    /// An attachment, from 1.
    pub part: Option<u32>,
    /// The character to start at.
    pub offset: Option<usize>,
    /// The cleaned text as it was stored, never a condensed one.
    pub original: Option<bool>,
    /// Default 8000.
    #[schemars(range(min = 1, max = 1_000_000))]
    pub max_tokens: Option<i64>,
}

impl Inbox {
    /// Newest first, or oldest first after `after_seq`.
    pub async fn read(&self, read: Read) -> Result<Page> {
        let window = self.window(&read)?;
        let notices = self.bring_up_to_date(&window).await?;
        let budget = self.budget(&read, &window, notices).await?;
        let Found { messages, remaining } = self.engine.store.browse(window, budget.fits()).await?;
        Ok(budget.page(messages, 0, remaining))
    }

    /// Newest first.
    pub async fn search(&self, search: Search) -> Result<Page> {
        let Search { query, source, limit, before_seq, since, until, summaries_only, max_tokens } =
            search;
        if query.len() > QUERY_BYTES {
            return Err(Error::Invalid(format!(
                "the query is over {QUERY_BYTES} bytes; shorten it"
            )));
        }
        let query = Query::parse(&query)
            .ok_or_else(|| Error::Invalid("the query has no word in it to search for".into()))?;
        let read = Read {
            source,
            limit,
            before_seq,
            after_seq: None,
            since,
            until,
            summaries_only,
            max_tokens,
        };
        let window = self.window(&read)?;

        let (store, clock) = (&self.engine.store, &self.engine.clock);
        let mut notices = self.bring_up_to_date(&window).await?;
        let deadline = time::after(clock.now(), CATCH_UP);
        let catch_up = async {
            while store.index_some().await? > 0 {}
            Ok::<_, Error>(())
        };
        tokio::select! {
            caught_up = catch_up => caught_up?,
            () = clock.sleep_until(deadline) => {}
        }
        let unindexed = store.unindexed(window.sources.clone()).await?;
        let notice = (unindexed > 0).then(|| {
            format!(
                "Not indexed yet, so not searched: the newest {}. Search again to include more.",
                count(unindexed, "message")
            )
        });
        notices.extend(notice);
        let budget = self.budget(&read, &window, notices).await?;
        let Found { messages, remaining } = store.search(query, window, budget.fits()).await?;
        Ok(budget.page(messages, 0, remaining))
    }

    /// One message, or one page of a long one.
    pub async fn get_message(&self, get: GetMessage) -> Result<Page> {
        let budget = Budget::new(get.max_tokens, Vec::new(), false, self.engine.clock.now())?
            .within_lines(self.most_lines);
        let (mut message, offset) = (self.with_parts(get.seq).await?, get.offset.unwrap_or(0));
        if let Some(part) = get.part.filter(|&part| part > 0) {
            return self.part_page(message, part, offset, budget).await;
        }
        // A reader may have begun on the original before there was a condensed text.
        message
            .condensed
            .take_if(|text| get.original == Some(true) || offset > text.chars().count());
        let length = message.condensed.as_ref().unwrap_or(&message.content).chars().count();
        if offset > length {
            return Err(Error::Invalid(format!(
                "offset is {offset}, but message {} has {length} characters",
                get.seq
            )));
        }
        Ok(budget.page(vec![message], offset, 0))
    }

    /// One message, however long. It is for a person, who has no budget.
    pub async fn whole_message(&self, seq: i64) -> Result<Page> {
        let message = self.with_parts(seq).await?.original();
        Ok(Budget::unlimited(self.engine.clock.now()).page(vec![message], 0, 0))
    }

    /// A whole message, if it is in a source that the caller may see.
    pub async fn message(&self, seq: i64) -> Result<Message> {
        let message = self.engine.store.message(seq).await?;
        message
            .filter(|message| self.visible().any(|source| source.name == message.source))
            .ok_or_else(|| {
                Error::NotFound(format!("there is no message with seq {seq}; it may have expired"))
            })
    }

    /// The next whole messages after `seq`, oldest first, as soon as there are any.
    pub async fn next_after(&self, source: Option<&str>, seq: i64) -> Result<Vec<Message>> {
        let store = &self.engine.store;
        let window = Window {
            after_seq: seq,
            oldest_first: true,
            ..Window::newest(self.select_names(source)?, 25)
        };
        let mut watch = store.watch(window.sources.iter().map(String::as_str));
        loop {
            // Only what was stored before the wait for images has been waited for.
            let before_seq = store.head().await? + 1;
            self.engine.await_tasks(&window.sources).await?;
            let Found { messages, .. } =
                store.browse(Window { before_seq, ..window.clone() }, |_| true).await?;
            if !messages.is_empty() {
                return Ok(messages);
            }
            watch.changed().await;
        }
    }

    fn window(&self, read: &Read) -> Result<Window> {
        let seq = |name: &str, given: Option<i64>| match given {
            Some(seq @ ..0) => {
                Err(Error::Invalid(format!("{name} is {seq}; a seq is never negative")))
            }
            given => Ok(given.filter(|&seq| seq != 0)),
        };
        let before = seq("before_seq", read.before_seq)?;
        let after = seq("after_seq", read.after_seq)?.filter(|_| before.is_none());
        let (now, zone) = (self.engine.clock.now(), &self.engine.settings.zone);
        let since =
            read.since.as_deref().map(|since| time::parse_since(since, now, zone)).transpose()?;
        let until = read
            .until
            .as_deref()
            .map(|until| time::parse_until(until, since, now, zone))
            .transpose()?;
        if let Some((since, until)) = since.zip(until).filter(|(since, until)| until < since) {
            return Err(Error::Invalid(format!(
                "until is {until:.0}, which is before since, {since:.0}; give dates"
            )));
        }
        Ok(Window {
            sources: self.select_names(read.source.as_deref())?,
            after_seq: after.unwrap_or(0),
            before_seq: before.unwrap_or(i64::MAX),
            since,
            until,
            oldest_first: after.is_some(),
            limit: super::limit(read.limit, 20)?,
        })
    }

    /// Returns notices. An agent has no `tidings sync` to run first, so its sources are run for it.
    async fn bring_up_to_date(&self, window: &Window) -> Result<Vec<String>> {
        let notices = match self.scope.caller {
            Caller::Owner => Vec::new(),
            Caller::Agent | Caller::Token => {
                self.collect_what_is_due(&window.sources).await?.notices
            }
        };
        self.engine.await_tasks(&window.sources).await?;
        Ok(notices)
    }

    async fn budget(&self, read: &Read, window: &Window, notices: Vec<String>) -> Result<Budget> {
        let notices = notices.into_iter().chain(self.engine.health_notices(&window.sources).await?);
        Budget::new(
            read.max_tokens,
            notices.collect(),
            read.summaries_only == Some(true),
            self.engine.clock.now(),
        )
        .map(|budget| budget.within_lines(self.most_lines))
    }
}
