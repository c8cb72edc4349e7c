//! RSS, Atom and JSON Feed.
//!
//! A feed is a window on recent entries, with no position of its own. So whenever it changes, all
//! of it is handed over, and the inbox skips the entries that it knows.

mod config;
mod cursor;
mod dates;
mod download;
mod entry;
mod json;
mod listing;
mod markup;
mod parse;
mod people;
mod xml;

use std::sync::Arc;

use async_trait::async_trait;
use tidings_core::{Batch, Clock, Record, Source, SourceError};
use tidings_io::http::{Client, Url};
use tokio::sync::Mutex;

pub use self::config::FeedConfig;
use self::{
    cursor::Cursor,
    download::{Download, Validators},
    listing::Listing,
};

struct Feed {
    url: Url,
    client: Client,
    clock: Arc<dyn Clock>,
    /// Kept between the batches of a run, so that a long feed is downloaded once.
    open: Mutex<Option<Listing>>,
}

#[async_trait]
impl Source for Feed {
    async fn fetch(&self, cursor: Option<&str>, limit: usize) -> Result<Batch, SourceError> {
        let mut cursor = Cursor::read(cursor, &self.url);
        let mut open = self.open.lock().await;
        let mut gaps = Vec::new();
        let listing = match open.take().filter(|listing| cursor.is_within(listing)) {
            Some(listing) => listing,
            None => {
                let Some(listing) = self.read(&mut cursor, &mut gaps).await? else {
                    return Ok(Batch::default());
                };
                listing
            }
        };
        let waiting = &listing.records[listing.records.len().saturating_sub(cursor.waiting)..];
        let old = cursor.recent.map_or(0, |recent| waiting.len().saturating_sub(recent));
        let records = waiting[..limit.min(if old > 0 { old } else { waiting.len() })].to_vec();
        cursor.waiting = waiting.len() - records.len();
        cursor.recent.take_if(|&mut recent| cursor.waiting <= recent);
        *open = Some(listing);
        Ok(Batch {
            records,
            gaps,
            is_history: old > 0,
            has_more: cursor.waiting > 0,
            remaining: Some(cursor.waiting as u64),
            cursor: Some(cursor.to_string()),
            ..Batch::default()
        })
    }

    async fn fetch_again(&self, handle: &str) -> Result<Option<Record>, SourceError> {
        let listing = self.read(&mut Cursor::read(None, &self.url), &mut Vec::new()).await?;
        let mut records = listing.into_iter().flat_map(|listing| listing.records);
        Ok(records.find(|record| record.handle.as_deref() == Some(handle)))
    }

    async fn close(&self) {
        *self.open.lock().await = None;
    }

    fn validate_cursor(&self, cursor: &str) -> Result<(), String> {
        serde_json::from_str::<Cursor>(cursor).map(drop).map_err(|_| {
            "a feed's cursor cannot be written by hand; set it to \"\" to read the feed afresh"
                .into()
        })
    }
}

impl Feed {
    /// Downloads the feed and moves the cursor on to it, unless the server says it is unchanged.
    async fn read(
        &self,
        cursor: &mut Cursor,
        gaps: &mut Vec<String>,
    ) -> Result<Option<Listing>, SourceError> {
        let now = self.clock.now();
        let url = cursor.moved_to.as_ref().and_then(|url| url.parse().ok());
        let url = url.unwrap_or_else(|| self.url.clone());
        let needs_body = cursor.waiting > 0 || cursor.is_due_for_relisting(now);
        let known = if needs_body { &Validators::default() } else { &cursor.validators };
        let Some(download) = Download::get(&self.client, url, known, now).await? else {
            return Ok(None);
        };

        cursor.validators = download.validators();
        // Agents can read a cursor, and such an address may hold a password or a token.
        let is_public = |url: &Url| url.query().is_none() && !download::has_login(url);
        if let Some(moved_to) = download.moved_to.as_ref().filter(|_| is_public(&self.url)) {
            cursor.moved_to = Some(moved_to.to_string());
        }
        let listing = Listing::read(download, now).await?;
        gaps.extend(cursor.move_to(&listing, now).map(Into::into));
        Ok(Some(listing))
    }
}
