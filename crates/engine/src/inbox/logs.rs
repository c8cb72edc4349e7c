//! What is stored of the caller's sources, without a budget: listings, runs and totals.

use std::collections::BTreeMap;

use jiff::Timestamp;
use tidings_core::{text, time};
use tidings_store::{Conversation, Found, Message, Run, RunKey, RunTotals, Window};

use super::Inbox;
use crate::{Error, Result, SourceSpec};

/// The sources are those that [`Inbox::select`] has picked. Any other counts as empty.
impl Inbox {
    /// The seq of the newest message ever stored, from which to follow.
    pub async fn head(&self) -> Result<i64> {
        Ok(self.engine.store.head().await?)
    }

    /// Newest first, with how many older ones there are.
    pub async fn newest(
        &self,
        sources: &[&SourceSpec],
        before_seq: i64,
        limit: usize,
    ) -> Result<(Vec<Message>, u64)> {
        let window = Window { before_seq, ..Window::newest(self.names(sources), limit) };
        let Found { messages, remaining } = self.engine.store.browse(window, |_| true).await?;
        Ok((messages, remaining))
    }

    /// By timestamp, newest first, from just before this timestamp and seq. They have no content.
    pub async fn by_time(
        &self,
        sources: &[&SourceSpec],
        before: (Timestamp, i64),
        limit: usize,
    ) -> Result<Vec<Message>> {
        Ok(self.engine.store.list_by_time(self.names(sources), before, limit).await?)
    }

    /// The newest revision of a record.
    pub async fn latest(&self, source: &str, id: &str) -> Result<Message> {
        let source = &self.select_one(source)?.name;
        let missing = || {
            Error::NotFound(format!(
                "source {source} holds no message {:?}; it may have expired",
                text::shorten(id, 80)
            ))
        };
        self.engine.store.latest(source, id).await?.ok_or_else(missing)
    }

    /// Up to `limit` messages of its conversation, itself and those before it first.
    pub async fn conversation(&self, message: &Message, limit: usize) -> Result<Conversation> {
        self.select_one(&message.source)?;
        let mut taken = 0;
        let fits = move |_: &Message| {
            taken += 1;
            taken <= limit
        };
        Ok(self.engine.store.conversation(message, false, fits).await?)
    }

    /// When it goes, unless a consumer in use has yet to read it.
    pub async fn expiry(&self, message: &Message) -> Result<Timestamp> {
        let kept_for = self.engine.store.kept_for(&message.source).await?;
        Ok(kept_for.map_or(Timestamp::MAX, |kept_for| time::after(message.created_at, kept_for)))
    }

    /// The newest runs, from just after `before` in that order.
    pub async fn runs(
        &self,
        sources: &[&SourceSpec],
        before: Option<RunKey>,
        limit: usize,
    ) -> Result<Vec<Run>> {
        Ok(self.engine.store.runs(self.names(sources), before, limit).await?)
    }

    /// The same, without those that stored nothing, dropped nothing and did not fail.
    pub async fn eventful_runs(
        &self,
        sources: &[&SourceSpec],
        before: Option<RunKey>,
        limit: usize,
    ) -> Result<Vec<Run>> {
        Ok(self.engine.store.eventful_runs(self.names(sources), before, limit).await?)
    }

    /// For each source that has run since then.
    pub async fn run_totals(&self, since: Timestamp) -> Result<BTreeMap<String, RunTotals>> {
        Ok(self.engine.store.run_totals(self.select_names(None)?, since).await?)
    }

    /// For each hour in which it ran, by the hour's number from `since`.
    pub async fn hourly_totals(
        &self,
        source: &str,
        since: Timestamp,
    ) -> Result<BTreeMap<u64, RunTotals>> {
        Ok(self.engine.store.hourly_totals(&self.select_one(source)?.name, since).await?)
    }

    /// How many records each pattern or list has dropped since then, most first.
    pub async fn drop_totals(
        &self,
        sources: &[&SourceSpec],
        since: Timestamp,
    ) -> Result<Vec<(String, String, u64)>> {
        Ok(self.engine.store.drop_totals(self.names(sources), since).await?)
    }

    fn names(&self, sources: &[&SourceSpec]) -> Vec<String> {
        let names = sources.iter().map(|source| &source.name);
        names.filter(|name| self.scope.admits(name)).cloned().collect()
    }
}
