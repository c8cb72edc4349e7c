//! The `github_events` source: what one user has done.
//!
//! GitHub keeps a window of the latest events, in which they show up hours late and in no order of
//! id or time. So the whole window is read, and compared with the ids that have been seen.

mod record;

use std::{collections::BTreeSet, time::Duration};

use async_trait::async_trait;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tidings_core::{Batch, Record, Source, SourceError, time};
use tokio::sync::Mutex;

use crate::{
    api::{Api, Failure, Pace, Page},
    cursor::{self, Memory},
    github::account,
};

/// The window holds this many pages of 100, and asking for another is an error.
const WINDOW_PAGES: usize = 3;
const WINDOW_AGE: Duration = Duration::from_hours(31 * 24);
/// GitHub says that an event may be six hours late.
const LATENESS: Duration = Duration::from_hours(24);

pub(crate) struct Events {
    api: Api,
    username: Option<String>,
    pace: Mutex<Pace>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Cursor {
    /// Kept so that a poll need not ask whose token it is.
    user: String,
    etag: Option<String>,
    read: Memory,
    unreadable: BTreeSet<String>,
}

#[derive(Deserialize)]
struct Event {
    id: String,
    #[serde(rename = "type")]
    kind: Option<String>,
    repo: Repo,
    #[serde(default)]
    payload: Value,
    created_at: Timestamp,
}

#[derive(Deserialize)]
struct Repo {
    name: String,
}

impl Events {
    pub(crate) fn new(api: Api, username: Option<String>) -> Self {
        Self { api, username, pace: Mutex::default() }
    }

    async fn window(&self, Cursor { user, etag, .. }: &Cursor) -> Result<Page<Event>, Failure> {
        let url = self.api.url(&["users", user, "events"], &[("per_page", "100")]);
        let mut window = self.api.page(url, etag.as_deref().map(|e| ("if-none-match", e))).await?;
        self.api.read_on(&mut window, WINDOW_PAGES, |_| true).await?;
        window.items.reverse();
        window.items.sort_by_key(|event: &Event| event.created_at);
        Ok(window)
    }
}

#[async_trait]
impl Source for Events {
    async fn fetch(&self, cursor: Option<&str>, limit: usize) -> Result<Batch, SourceError> {
        let mut pace = self.pace.lock().await;
        if !pace.allows_a_poll(self.api.clock()).await {
            return Ok(Batch::default());
        }
        let stored: Option<Cursor> =
            cursor.map(cursor::parse).transpose().map_err(cursor::unusable)?;
        let user = match (&self.username, &stored) {
            (Some(username), _) => username.clone(),
            (None, Some(stored)) if !stored.user.is_empty() => stored.user.clone(),
            (None, _) => account(&self.api).await?,
        };
        // A cursor that names nobody was set by hand.
        let stored = stored.filter(|c| c.user.is_empty() || c.user.eq_ignore_ascii_case(&user));
        let is_baseline = stored.is_none();
        let mut cursor = Cursor { user, ..stored.unwrap_or_default() };

        let polled_at = self.api.clock().now();
        let window = self.window(&cursor).await.map_err(|error| {
            error.or_fix("check `api_url` and `username`; after a renaming, reset the cursor")
        })?;
        let mut batch = Batch::default();
        let is_new = |event: &&Event| cursor.read.is_new(&event.id, event.created_at);
        let mut new: Vec<&Event> = window.items.iter().filter(is_new).collect();
        let oldest_if_full = window.items.first().map(|event| event.created_at);
        let oldest_if_full = oldest_if_full.filter(|_| window.items.len() >= WINDOW_PAGES * 100);
        if !is_baseline && !new.is_empty() {
            batch.gaps.extend(oldest_if_full.filter(|_| new.len() == window.items.len()).map(
                |at| {
                    format!(
                        "GitHub keeps only 300 events. Some from before {at} may have been missed."
                    )
                },
            ));
            let later = new.split_off(limit.min(new.len()));
            (batch.has_more, batch.remaining) = (!later.is_empty(), Some(later.len() as u64));
            let is_own = cursor.user.eq_ignore_ascii_case(&account(&self.api).await?);
            let to_record = |event: &&Event| {
                record::of(event, &cursor.user, &self.api.web_url(&event.repo.name), is_own)
            };
            batch.records = new.iter().map(to_record).collect();
        }
        new.iter().for_each(|event| cursor.read.note(event.id.clone(), event.created_at));

        if batch.has_more {
            cursor.etag = None;
        } else {
            *pace = Pace::after(polled_at, window.header("x-poll-interval"));
        }
        if !batch.has_more && !window.is_unchanged() {
            batch.gaps.extend(window.passed_over(&mut cursor.unreadable));
            cursor.etag = window.header("etag").map(str::to_owned);
            cursor.read.settle(WINDOW_AGE);
            if let Some(oldest) = oldest_if_full {
                cursor.read.forget_before(time::before(oldest, LATENESS));
            }
        }
        Ok(Batch { cursor: Some(cursor::write(&cursor)?), ..batch })
    }

    async fn fetch_again(&self, handle: &str) -> Result<Option<Record>, SourceError> {
        let Some((user, id)) =
            handle.strip_prefix("users/").and_then(|it| it.split_once("/events#"))
        else {
            return Ok(None);
        };
        let window = self.window(&Cursor { user: user.into(), ..Cursor::default() }).await;
        let window = window.map_err(|error| error.or_fix("check `api_url` and `username`"))?;
        let is_own = user.eq_ignore_ascii_case(&account(&self.api).await?);
        let event = window.items.iter().find(|event| event.id == id);
        Ok(event.map(|event| record::of(event, user, &self.api.web_url(&event.repo.name), is_own)))
    }

    async fn close(&self) {
        self.api.close().await;
    }

    fn validate_cursor(&self, cursor: &str) -> Result<(), String> {
        cursor::parse::<Cursor>(cursor).map(drop)
    }
}
