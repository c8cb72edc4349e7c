//! A downloaded feed as records, oldest first.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use serde_json::json;
use tidings_core::{Record, SourceError};

use super::{
    defuse::check_size,
    download::{Download, FOR_THE_PUBLISHER, unusable},
    entry,
    parse::parse,
};
use crate::digest;

const READING_TIME: Duration = Duration::from_mins(1);

pub(super) struct Listing {
    pub records: Vec<Record>,
    /// The same for two downloads whose entries are, whatever else has changed.
    pub digest: String,
}

impl Listing {
    pub(super) async fn read(download: Download) -> Result<Self, SourceError> {
        let url = download.url.clone();
        let read = tokio::task::spawn_blocking(move || Self::of(&download)).await;
        read.map_err(|_| unusable(&url, "made the feed parser crash", "report this to Tidings"))?
    }

    fn of(download: &Download) -> Result<Self, SourceError> {
        let deadline = Instant::now() + READING_TIME;
        let (feed, base) = (parse(download)?, download.base());
        let (mut records, mut bytes) = (Vec::with_capacity(feed.entries.len()), 0);
        // By custom the newest entry comes first.
        for entry in feed.entries.iter().rev() {
            if Instant::now() > deadline {
                return Err(unusable(&base, "takes too long to read", FOR_THE_PUBLISHER));
            }
            let record = entry::record(entry, &feed, &base);
            bytes += record.content.len() + json!(record.metadata).to_string().len();
            check_size(bytes).map_err(|problem| unusable(&base, &problem, FOR_THE_PUBLISHER))?;
            records.push(record);
        }
        if records.iter().all(|record| record.timestamp.is_some()) {
            records.sort_by_key(|record| record.timestamp);
        }
        tell_apart(&mut records);

        let digests = records.iter().map(|Record { id, content, metadata, .. }| {
            digest(&json!([id, content, metadata]).to_string())
        });
        Ok(Self { digest: digest(&digests.collect::<String>()), records })
    }
}

/// Entries that share an id, or only have one link between them, would else pass for revisions of
/// each other at every change of the feed.
fn tell_apart(records: &mut [Record]) {
    let mut uses = HashMap::<String, usize>::new();
    for record in records.iter() {
        *uses.entry(record.id.clone()).or_default() += 1;
    }
    for record in records.iter_mut().filter(|record| uses[&record.id] > 1) {
        record.id = format!("{}#{}", record.id, entry::digest_of(record));
    }
}
