//! What is remembered of a feed between runs.

use std::{fmt, time::Duration};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tidings_core::{Record, time};
use tidings_io::http::Url;

use super::listing::RECENT;
use super::{download::Validators, listing::Listing};
use crate::digest;

/// The inbox forgets an id 90 days after it last saw it. A feed that had been still for so long
/// would bring all its old entries back with its next new one.
const RELIST_AFTER: Duration = Duration::from_hours(30 * 24);

const RECENT_UNDATED: usize = 10;

const CUT: &str = "The feed breaks off within an entry. That one and any below it are missing until it is mended.";
const GAP: &str = "None of the entries that the feed had before is left in it, so others may have \
    come and gone unseen. If it moves fast, give it a shorter schedule.";

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Cursor {
    /// The digest of the configured address. The rest holds for that address alone.
    url: String,
    pub moved_to: Option<String>,
    pub validators: Validators,
    /// The digest of the listing that was last handed over, and when that began.
    listing: String,
    listed_at: Timestamp,
    /// How many entries at the end of that listing are still to be handed over.
    pub waiting: usize,
    /// On a first run, how many of those are news. The others count as read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recent: Option<usize>,
    /// The digest of the essence or the id of the newest entry so far, and its date.
    newest: Option<(String, Option<Timestamp>)>,
    /// Whether that listing had nothing in common with the one before.
    was_replaced: bool,
}

impl Cursor {
    /// Starts afresh unless the text is a cursor for this address. That can only cause repeats.
    pub(super) fn read(text: Option<&str>, url: &Url) -> Self {
        let url = digest(url.as_str());
        let stored = text.and_then(|text| serde_json::from_str::<Self>(text).ok());
        stored.filter(|cursor| cursor.url == url).unwrap_or(Self {
            url,
            recent: text.is_none().then_some(0),
            ..Self::default()
        })
    }

    pub(super) fn is_within(&self, listing: &Listing) -> bool {
        self.waiting > 0 && self.listing == listing.digest
    }

    pub(super) fn is_due_for_relisting(&self, now: Timestamp) -> bool {
        time::between(self.listed_at, now) >= RELIST_AFTER
    }

    /// Goes to the start of a listing that needs handing over, and returns any gap before it.
    pub(super) fn move_to(&mut self, listing: &Listing, now: Timestamp) -> Option<&'static str> {
        if self.listing == listing.digest && !self.is_due_for_relisting(now) {
            return None;
        }
        (self.listing, self.listed_at) = (listing.digest.clone(), now);
        self.waiting = listing.records.len();
        let is_recent = |&(age, record): &(usize, &Record)| {
            record.timestamp.map_or(age < RECENT_UNDATED, |date| time::between(date, now) <= RECENT)
        };
        let oldest = || listing.records.iter().rev().enumerate().rfind(is_recent);
        self.recent = self.recent.map(|_| oldest().map_or(0, |(age, _)| age + 1));

        if listing.is_cut {
            return Some(CUT);
        }
        let last = listing.records.last()?;
        let (id, date) = self
            .newest
            .replace((digest(last.essence.as_ref().unwrap_or(&last.id)), last.timestamp))?;
        let is_later = |record: &Record| {
            record.timestamp > date
                && record.essence.iter().chain([&record.id]).all(|it| digest(it) != id)
        };
        let is_replaced = listing.records.iter().all(is_later);
        // Some feeds are replaced whole every day. Their owners are told once.
        let was_replaced = std::mem::replace(&mut self.was_replaced, is_replaced);
        (is_replaced && !was_replaced).then_some(GAP)
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}
