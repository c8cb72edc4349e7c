//! Searching, which moves nobody's position.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use tidings_core::{text::count, time};
use tidings_store::{Found, Query, StoreError, Window};

use super::{Inbox, Page, Read, Shown};
use crate::{Error, Result};

/// How long a search lets the index catch up.
const CATCH_UP: Duration = Duration::from_secs(2);
const QUERY_BYTES: usize = 1000;
/// Of one message.
const PARTS_LOOKED_THROUGH: usize = 30;

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Search {
    /// Words, "phrases", prefix*, OR, -word, from: to: subject: filename: has:attachment after: before: or a metadata key:value.
    pub query: String,
    pub source: Option<String>,
    #[schemars(range(min = 1, max = 1000), extend("default" = 20))]
    pub limit: Option<i64>,
    pub before_seq: Option<i64>,
    /// As in read_source.
    pub since: Option<String>,
    pub until: Option<String>,
    pub summaries_only: Option<bool>,
    #[schemars(range(min = 1, max = 1_000_000), extend("default" = 8000))]
    pub max_tokens: Option<i64>,
}

pub fn parse_query(text: &str) -> Result<Query> {
    if text.len() > QUERY_BYTES {
        return Err(Error::Invalid(format!("the query is over {QUERY_BYTES} bytes; shorten it")));
    }
    Query::parse(text)
        .ok_or_else(|| Error::Invalid("the query has no word in it to search for".into()))
}

impl Inbox {
    /// Newest first.
    pub async fn search(&self, search: Search) -> Result<Page> {
        parse_query(&search.query)?;
        let sources = self.select_names(search.source.as_deref())?;
        let notices = self.bring_up_to_date(&sources).await?;
        self.search_among(sources, search, notices).await
    }

    /// In every source that it selects, or with none in the built-in one too. It tells nothing of their health.
    pub async fn search_for_a_person(&self, search: Search) -> Result<Page> {
        let sources = match &search.source {
            Some(selector) => self.select_names(Some(selector))?,
            None => self.visible().map(|source| source.name.clone()).collect(),
        };
        self.search_among(sources, search, Vec::new()).await
    }

    async fn search_among(
        &self,
        sources: Vec<String>,
        search: Search,
        notices: Vec<String>,
    ) -> Result<Page> {
        match self.ask_the_index(sources.clone(), search.clone(), notices.clone()).await {
            Err(Error::Store(StoreError::IndexLost)) => {
                self.ask_the_index(sources, search, notices).await
            }
            found => found,
        }
    }

    async fn ask_the_index(
        &self,
        sources: Vec<String>,
        search: Search,
        mut notices: Vec<String>,
    ) -> Result<Page> {
        let Search { query, limit, before_seq, since, until, summaries_only, max_tokens, .. } =
            search;
        let mut query = parse_query(&query)?;
        let mut window = Window {
            sources,
            ..self.window(&Read { limit, before_seq, since, until, ..Read::default() })?
        };
        self.narrow(&mut window, &query)?;
        let store = &self.engine.store;
        if !query.is_only_a_period() {
            notices.splice(..0, self.let_index_catch_up(&window.sources).await?);
        }
        for key in query.keys() {
            if !store.has_key(window.sources.clone(), &key).await? {
                query.take_as_text(&key);
                notices.insert(0, format!("No message has the metadata key {key}, so \"{key}:…\" was searched for as text."));
            }
        }
        let budget =
            self.budget(max_tokens, notices)?.summaries_if(summaries_only).searching(query.clone());
        let Found { messages, remaining } = match query.is_only_a_period() {
            true => store.browse(window, budget.fits()).await?,
            false => store.search(query.clone(), window, budget.fits()).await?,
        };
        let names =
            Vec::from_iter(messages.iter().map(|it| {
                Vec::from_iter(it.parts.iter().map(|part| (part.part, part.name.clone())))
            }));
        let mut page = Page { is_newest_first: true, ..budget.page(messages, 0, remaining) };
        for (message, parts) in page.messages.iter_mut().zip(names) {
            self.find_in_parts(message, &parts, &query).await?;
        }
        Ok(page)
    }

    fn narrow(&self, window: &mut Window, query: &Query) -> Result<()> {
        let start_of = |written: &Option<String>| {
            written
                .as_deref()
                .map(|day| time::parse_since(day, self.clock().now(), self.zone()))
                .transpose()
        };
        window.since = window.since.max(start_of(&query.after)?);
        window.until = window.until.into_iter().chain(start_of(&query.before)?).min();
        Ok(())
    }

    /// Returns a notice if it is still behind.
    async fn let_index_catch_up(&self, sources: &[String]) -> Result<Option<String>> {
        let (store, clock) = (&self.engine.store, &self.engine.clock);
        let catch_up = async {
            while store.index_some().await? > 0 {}
            Ok::<_, Error>(())
        };
        tokio::select! {
            caught_up = catch_up => caught_up?,
            () = clock.sleep_until(time::after(clock.now(), CATCH_UP)) => {}
        }
        let unindexed = store.unindexed(sources.to_vec()).await?;
        let notice = || {
            format!(
                "Not indexed yet, so not searched: the newest {}. Search again to include more.",
                count(unindexed, "message")
            )
        };
        Ok((unindexed > 0).then(notice))
    }

    /// Names the part that matches better than the message's own text, if one does.
    async fn find_in_parts(
        &self,
        message: &mut Shown,
        parts: &[(u32, String)],
        query: &Query,
    ) -> Result<()> {
        let own = message.snippet.as_deref().and_then(|snippet| query.passage(snippet));
        let mut most = own.map_or(0, |passage| passage.matches);
        for (part, _) in parts.iter().take(PARTS_LOOKED_THROUGH) {
            let (text, query) =
                (self.engine.store.part_text(message.seq, *part).await?, query.clone());
            let passage = tokio::task::spawn_blocking(move || query.passage(&text)).await?;
            if let Some(passage) = passage.filter(|passage| passage.matches > most) {
                (most, message.snippet, message.matched_part) =
                    (passage.matches, Some(passage.text), Some(*part));
            }
        }
        if let Some((part, name)) =
            parts.iter().find(|(_, name)| query.names(name)).filter(|_| most == 0)
        {
            (message.snippet, message.matched_part) = (Some(name.clone()), Some(*part));
        }
        Ok(())
    }
}
