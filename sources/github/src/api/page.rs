//! Replies as values. One odd item in a list does not spoil the others.

use std::{collections::BTreeSet, sync::Arc};

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::value::RawValue;
use tidings_core::{SourceError, text};
use tidings_io::http::{Reply, Url};

use super::{Failure, LIMITS};

const MISFIT: &str = "does not have the documented shape";

/// One or more pages of a list.
pub(crate) struct Page<T> {
    pub(crate) items: Vec<T>,
    pub(crate) next: Option<Url>,
    /// The ids of the items that are not what the API describes.
    unreadable: BTreeSet<String>,
    first: Arc<Reply>,
}

/// The lists that come inside an object.
#[derive(Deserialize)]
struct Wrapped {
    #[serde(alias = "check_runs", alias = "statuses", alias = "workflow_runs")]
    items: Vec<Box<RawValue>>,
}

impl<T: DeserializeOwned> Page<T> {
    pub(super) fn read(url: Url, reply: Arc<Reply>) -> Result<Self, Failure> {
        let raw_items = match reply.body.trim_ascii_start().first() {
            _ if reply.status == 304 => Vec::new(),
            Some(b'{') => parse::<Wrapped>(&url, &reply)?.items,
            _ => parse(&url, &reply)?,
        };
        let next = reply.header("link").and_then(|links| next_page(url, links));
        let mut page = Self { items: Vec::new(), unreadable: BTreeSet::new(), next, first: reply };
        for raw in raw_items {
            match serde_json::from_str(raw.get()) {
                Ok(item) => page.items.push(item),
                Err(error) => {
                    log_misfit(&error);
                    page.unreadable.insert(id_of(&raw));
                }
            }
        }
        Ok(page)
    }

    pub(super) fn append(&mut self, more: Self) {
        self.items.extend(more.items);
        self.unreadable.extend(more.unreadable);
        self.next = more.next;
    }

    /// A sentence for each unreadable item that is not yet in `reported`, which is updated.
    pub(crate) fn passed_over(&self, reported: &mut BTreeSet<String>) -> Vec<String> {
        let before = std::mem::replace(reported, self.unreadable.clone());
        let sentence =
            |id| format!("GitHub listed an item (id {id}) that {MISFIT}. It was passed over.");
        self.unreadable.difference(&before).map(sentence).collect()
    }

    pub(crate) fn is_unchanged(&self) -> bool {
        self.first.status == 304
    }

    /// A header of the first page.
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.first.header(name)
    }
}

fn id_of(raw: &RawValue) -> String {
    let item: serde_json::Value = serde_json::from_str(raw.get()).unwrap_or_default();
    text::shorten(item["id"].to_string().trim_matches('"'), 40).into_owned()
}

/// JSON of the wrong shape will be the same next time. What is not JSON at all is more likely a
/// proxy's page or a broken transfer.
pub(super) fn parse<T: DeserializeOwned>(url: &Url, reply: &Reply) -> Result<T, Failure> {
    if reply.is_cut {
        return Err(Failure::unusable(url, format!("it is over {} MiB", LIMITS.reply_bytes >> 20)));
    }
    serde_json::from_slice(&reply.body).map_err(|error| {
        log_misfit(&error);
        match error.is_data() {
            true => Failure::unusable(url, format!("it {MISFIT}")),
            false => SourceError::Retry(format!("the reply to {} is not JSON", url.path())).into(),
        }
    })
}

/// The parser's own words would quote the item, past every rule, so they go only to the log.
fn log_misfit(error: &serde_json::Error) {
    tracing::warn!("cannot read a reply of GitHub: {:?}", text::shorten(&error.to_string(), 200));
}

/// Our own address, with the query of the `next` link.
fn next_page(mut url: Url, links: &str) -> Option<Url> {
    let mut links = links.split('<').filter_map(|link| link.split_once('>'));
    let (target, _) = links.find(|(_, parameters)| parameters.contains(r#"rel="next""#))?;
    let target = url.join(target).ok()?;
    url.set_query(target.query());
    Some(url)
}
