//! One entry as a record. It holds nothing of the feed as a whole but its default authors, and no
//! date of change, so only an edit of the entry itself makes a revision.

use std::time::{Duration, Instant};

use feed_rs::model::{Entry, Feed, FeedType, Link};
use jiff::Timestamp;
use tidings_core::{Record, text::one_line};
use tidings_io::http::Url;

use super::defuse::name_in;
use crate::{digest, metadata};

const READING_TIME: Duration = Duration::from_secs(10);

pub(super) fn record(entry: &Entry, feed: &Feed, address: &Url) -> Record {
    let resolve = |href: &str| address.join(href).ok().filter(|_| !href.is_empty());
    let link = entry.links.iter().find(|link| is_page(link)).and_then(|link| resolve(&link.href));
    let base = entry.base.as_deref().and_then(resolve).or(link.clone());
    let mut reader = Reader {
        is_rss: !matches!(feed.feed_type, FeedType::Atom | FeedType::JSON),
        base: base.as_ref().unwrap_or(address),
        deadline: Instant::now() + READING_TIME,
        hidden: 0,
        problem: None,
    };
    let (title, body) = (reader.title(entry), reader.body(entry));
    let link = link.map(String::from).unwrap_or_default();

    let authors = if entry.authors.is_empty() { &feed.authors } else { &entry.authors };
    let authors = authors.iter().filter_map(|who| who.name.as_ref().or(who.email.as_ref()));
    let categories = entry.categories.iter().map(|tag| tag.label.as_ref().unwrap_or(&tag.term));
    let enclosed = entry.links.iter().filter(|link| is_attachment(link));
    let media = entry.media.iter().flat_map(|media| &media.content);
    let attachments = enclosed
        .filter_map(|link| resolve(&link.href))
        .chain(media.filter_map(|content| content.url.clone()));
    let date = entry.published.or(entry.updated);

    let content = [&body, &title, &link].into_iter().find(|text| !text.is_empty());
    let mut record = Record {
        record_type: "feed_entry".into(),
        summary: title.clone(),
        content: content.cloned().unwrap_or_default(),
        timestamp: date.and_then(|date| Timestamp::from_second(date.timestamp()).ok()),
        // A feed can say any date, and often has an entry long after it.
        arrived_at: Some(Timestamp::MAX),
        metadata: metadata([
            ("title", title.into()),
            ("link", link.clone().into()),
            ("authors", authors.map(|name| name_in(name)).collect()),
            ("categories", categories.map(|name| one_line(name)).collect()),
            ("attachments", attachments.map(String::from).collect()),
            ("problem", reader.problem.into()),
        ]),
        ..Record::default()
    };
    record.count_hidden(reader.hidden);
    record.id = match (entry.id.trim(), link) {
        ("", link) if link.is_empty() => digest_of(&record),
        ("", link) => link,
        (id, _) => id.to_owned(),
    };
    record.handle = Some(record.id.clone());
    record
}

/// Names an entry by what it says. The date tells a second "All is well" from the first.
pub(super) fn digest_of(Record { summary, content, timestamp, metadata, .. }: &Record) -> String {
    digest(
        &serde_json::json!([summary, content, timestamp, metadata.get("attachments")]).to_string(),
    )
}

fn is_page(link: &Link) -> bool {
    let is_alternate = link.rel.as_deref().is_none_or(|rel| rel == "alternate");
    is_alternate && link.target.is_none() && !is_attachment(link)
}

/// Those of JSON Feed come with a type and no relation.
fn is_attachment(link: &Link) -> bool {
    link.rel.as_deref().map_or(link.media_type.is_some(), |rel| rel == "enclosure")
}

/// Turns an entry's texts into what a person sees, and keeps count of the rest.
struct Reader<'a> {
    /// RSS does not say which of its texts are HTML. By custom all are, but for the title.
    is_rss: bool,
    base: &'a Url,
    deadline: Instant,
    hidden: usize,
    problem: Option<String>,
}

impl Reader<'_> {
    fn title(&mut self, entry: &Entry) -> String {
        let Some(title) = &entry.title else { return String::new() };
        one_line(&if self.is_rss {
            // It often has character references, but the brackets of `Vec<T>` are no tag.
            self.html(&title.content.replace('<', "&lt;"))
        } else {
            self.text(&title.content, title.content_type.as_str())
        })
    }

    /// The fullest text that says anything.
    fn body(&mut self, entry: &Entry) -> String {
        let content = entry
            .content
            .iter()
            .filter_map(|content| Some((content.body.as_deref()?, content.content_type.as_str())));
        let descriptions = entry.media.iter().filter_map(|media| media.description.as_ref());
        let summaries = entry.summary.iter().chain(descriptions);
        content
            .chain(summaries.map(|text| (text.content.as_str(), text.content_type.as_str())))
            .map(|(text, media_type)| self.text(text, media_type))
            .find(|text| !text.is_empty())
            .unwrap_or_default()
    }

    fn text(&mut self, text: &str, media_type: &str) -> String {
        if self.is_rss || media_type.contains("html") || media_type.contains("xml") {
            self.html(text)
        } else if media_type.starts_with("text/") {
            text.trim().to_owned()
        } else {
            // Atom can carry any file, in base64.
            String::new()
        }
    }

    fn html(&mut self, html: &str) -> String {
        match tidings_content::html::render(html, Some(self.base), self.deadline) {
            Ok(rendered) => {
                self.hidden += rendered.hidden;
                self.problem = self.problem.take().or(rendered.problem.map(Into::into));
                rendered.text
            }
            Err(why) => {
                self.problem = Some(why.to_string());
                format!("[This entry could not be read: {why}.]")
            }
        }
    }
}
