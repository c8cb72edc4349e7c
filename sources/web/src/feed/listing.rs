//! A downloaded feed as records, oldest first.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use serde_json::json;
use tidings_core::{Record, SourceError, time};

use super::{
    download::{Download, FOR_THE_PUBLISHER, unusable},
    entry,
    parse::parse,
};
use crate::digest;

/// On a first run, older entries are no news.
pub(super) const RECENT: Duration = Duration::from_hours(7 * 24);
const READING_TIME: Duration = Duration::from_mins(1);
/// A short feed can make a great deal of text out of the authors that its entries inherit.
const MOST_BYTES: usize = 128 << 20;

pub(super) struct Listing {
    pub records: Vec<Record>,
    /// The same for two downloads whose entries are, whatever else has changed.
    pub digest: String,
    pub is_cut: bool,
}

impl Listing {
    pub(super) async fn read(download: Download, now: Timestamp) -> Result<Self, SourceError> {
        let url = download.url.clone();
        let read = tokio::task::spawn_blocking(move || Self::of(&download, now)).await;
        read.map_err(|_| unusable(&url, "made the feed parser crash", "report this to Tidings"))?
    }

    fn of(download: &Download, now: Timestamp) -> Result<Self, SourceError> {
        let deadline = Instant::now() + READING_TIME;
        let (feed, base) = (parse(download, deadline)?, download.base());
        let (mut records, mut bytes) = (Vec::with_capacity(feed.entries.len()), 0);
        let heirs = feed.entries.iter().filter(|entry| entry.authors.is_empty()).count();
        let inherited = heirs.saturating_mul(feed.authors.iter().map(String::len).sum());
        // By custom the newest entry comes first.
        for entry in feed.entries.iter().rev() {
            if Instant::now() > deadline {
                return Err(unusable(&base, "takes too long to read", FOR_THE_PUBLISHER));
            }
            let record = entry::record(entry, &feed.authors);
            bytes += record.content.len() + json!(record.metadata).to_string().len();
            if bytes.max(inherited) > MOST_BYTES {
                let problem =
                    format!("comes to over {} MiB with what its entries inherit", MOST_BYTES >> 20);
                return Err(unusable(&base, &problem, FOR_THE_PUBLISHER));
            }
            records.push(record);
        }
        if records.iter().all(|record| record.timestamp.is_some()) {
            records.sort_by_key(|record| record.timestamp);
        } else {
            records.sort_by_key(|record| {
                record.timestamp.is_none_or(|date| time::between(date, now) <= RECENT)
            });
        }
        tell_apart(&mut records);

        let digests = records.iter().map(|Record { id, content, metadata, .. }| {
            digest(&json!([id, content, metadata]).to_string())
        });
        Ok(Self { digest: digest(&digests.collect::<String>()), records, is_cut: feed.is_cut })
    }
}

/// Entries that share an id, or only have one link between them, would else pass for revisions of
/// each other at every change of the feed. And two that are listed together are no copies of each other.
fn tell_apart(records: &mut [Record]) {
    let (mut ids, mut essences) =
        (HashMap::<String, usize>::new(), HashMap::<Option<String>, usize>::new());
    for record in records.iter() {
        *ids.entry(record.id.clone()).or_default() += 1;
        *essences.entry(record.essence.clone()).or_default() += 1;
    }
    for record in records {
        if ids[&record.id] > 1 {
            record.id = format!("{}#{}", record.id, entry::digest_of(record));
        }
        if essences[&record.essence] > 1 {
            record.essence = None;
        }
    }
}

#[cfg(test)]
mod tests {
    use tidings_io::http::Reply;

    use super::*;

    const RSS: &str = r#"<?xml version="1.0" encoding="utf-8"?><rss version="2.0"
        xmlns:media="http://search.yahoo.com/mrss/" xmlns:itunes="http://www.itunes.com/dtds/podcast-1.0.dtd">
        <channel xml:base="/a/"><managingEditor>ed@example.net (Éd)</managingEditor>
        <itunes:owner><itunes:name>A &lt;a&#64;b.c&gt;</itunes:name></itunes:owner><ttl>60</ttl>
        <item><guid>1</guid><author><![CDATA[（ada@example.net）]]></author><link>b</link>
        <description>a <b>c</b><br/></description><pubDate>Sat, 14 Mar 2026 09:00:00 GMT</pubDate>
        <itunes:duration>1:02:03</itunes:duration><enclosure url="c" length="1" type="audio/mpeg"/>
        <media:group><media:content url="d" duration="5"/><media:text start="0:01">e</media:text></media:group>
        </item></channel></rss>"#;
    const ATOM: &str = r#"<feed xmlns="http://www.w3.org/2005/Atom"><entry><id>1</id>
        <author><name>Ada</name><email>a@b.c</email></author><updated>2026-03-14T09:00:00+01:00</updated>
        <link rel="alternate" href="../a"/><title type="html">&lt;i&gt;a</title><category term="b"/>
        <content type="xhtml"><div xmlns="http://www.w3.org/1999/xhtml"><p>c</p></div></content></entry></feed>"#;
    const JSON: &str = r#"{"version": "https://jsonfeed.org/version/1.1", "title": "a",
        "authors": [{"name": "Ada <a@b.c>"}], "items": [{"id": 1, "content_html": "<p>b",
        "date_published": "2026-03-14T09:00:00Z", "attachments": [{"url": "c", "mime_type": "a/b"}]}]}"#;

    /// `read` would hide a panic, so this goes past it.
    #[test]
    fn no_mangled_feed_panics() {
        let read = |body: &[u8]| {
            let mut reply = Reply::default();
            reply.body = body.to_vec();
            let url = "https://example.net/feed".parse().unwrap();
            Listing::of(&Download { reply, url, moved_to: None }, Timestamp::UNIX_EPOCH)
        };
        let samples = [RSS, ATOM, JSON];
        assert_eq!(samples.map(|feed| read(feed.as_bytes()).unwrap().records.len()), [1; 3]);
        tidings_testkit::fuzz(&samples, 2000, |feed| drop(read(feed)));
    }
}
