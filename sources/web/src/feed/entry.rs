//! One entry as a record, which is news again only if its title or its text has changed.

use std::{
    sync::LazyLock,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use regex::Regex;
use serde_json::json;
use tidings_core::{Record, text::one_line};
use tidings_io::http::Url;

use super::{
    parse::{Entry, Text},
    people::name_in,
};
use crate::{digest, metadata};

const READING_TIME: Duration = Duration::from_secs(10);

/// What changes from one fetch to the next: the query of a signed link, what tracks one, and counters. A number
/// within a sentence is no counter.
static FLEETING: LazyLock<Regex> = LazyLock::new(|| {
    let signed = r"\?(?:[!-(*-~]*&)?(?:sig|signature|hmac|x-(?:amz|goog)-signature)=[!-(*-~]*";
    let tracked =
        r"[?&](?:utm_\w+|mc_[ce]id|[a-z]+clid|ref|source|token|exp|expires)=[\w%.~+/=:-]*";
    let counted = "points?|score|comments?|views?|likes?|shares?|(?:up)?votes?|replies|reactions?|reads|downloads";
    let counter = format!(
        r"(?:^|[|(\[]|[,.] |(?u:·)) *\d[\d.,]*k? (?:{counted})\b|\b(?:{counted}) ?[:(] ?\d+(?:[.,]\d+)*k?"
    );
    Regex::new(&format!("(?im-u){signed}|{tracked}|{counter}")).expect("a valid pattern")
});

/// `authors` are the feed's.
pub(super) fn record(entry: &Entry, authors: &[String]) -> Record {
    let mut reader = Reader {
        base: &entry.base,
        deadline: Instant::now() + READING_TIME,
        hidden: 0,
        problem: None,
    };
    let title = one_line(&entry.title.as_ref().map(|title| reader.read(title)).unwrap_or_default());
    let body = entry
        .texts
        .iter()
        .map(|text| reader.read(text))
        .find(|text| !text.is_empty())
        .unwrap_or_default();
    let link = entry.link.as_ref().map(Url::to_string).unwrap_or_default();
    let authors = if entry.authors.is_empty() { authors } else { &entry.authors };
    let attachments = Vec::from_iter(entry.attachments.iter().map(Url::as_str));

    let content = [&body, &title, &link]
        .into_iter()
        .find(|text| !text.is_empty())
        .cloned()
        .unwrap_or_default();
    let lasting = |text: &str| FLEETING.replace_all(text, "").into_owned();
    // A number in a title is news.
    let gist = format!("{title}\n{}", lasting(&content));
    // Without a link, only its date tells a second "All is well" from the first.
    let date = entry.date.filter(|_| link.is_empty());
    let essence = json!([gist, lasting(&link), lasting(&attachments.join(" ")), date]);
    let mut record = Record {
        record_type: "feed_entry".into(),
        summary: title.clone(),
        content,
        gist: Some(gist),
        essence: Some(digest(&essence.to_string())),
        timestamp: entry.date.and_then(|date| Timestamp::from_second(date.as_second()).ok()),
        // A feed can say any date, and often has an entry long after it.
        arrived_at: Some(Timestamp::MAX),
        metadata: metadata([
            ("title", title.into()),
            ("link", link.clone().into()),
            (
                "authors",
                authors.iter().map(|name| name_in(name)).filter(|it| !it.is_empty()).collect(),
            ),
            ("categories", entry.categories.iter().map(|name| one_line(name)).collect()),
            ("attachments", attachments.into()),
            ("problem", reader.problem.into()),
        ]),
        ..Record::default()
    };
    record.count_hidden(reader.hidden);
    record.id = [entry.id.clone(), link]
        .into_iter()
        .find(|id| !id.is_empty())
        .unwrap_or_else(|| digest_of(&record));
    record.handle = Some(record.id.clone());
    record
}

/// Names an entry by what it says. The date tells a second "All is well" from the first.
pub(super) fn digest_of(Record { summary, content, timestamp, metadata, .. }: &Record) -> String {
    digest(&json!([summary, content, timestamp, metadata.get("attachments")]).to_string())
}

/// Turns an entry's texts into what a person sees, and keeps count of the rest.
struct Reader<'a> {
    base: &'a Url,
    deadline: Instant,
    hidden: usize,
    problem: Option<String>,
}

impl Reader<'_> {
    fn read(&mut self, text: &Text) -> String {
        let html = match text {
            Text::Plain(text) => return text.trim().into(),
            Text::Html(html) => html,
        };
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
