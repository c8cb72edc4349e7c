//! One event, and how a body of no particular shape becomes one.

use serde_json::Value;
use tidings_core::{
    Posted, Record,
    text::{count, without_byte_order_mark},
};

use super::{form, json::Json};
use crate::metadata;

pub(super) const MOST_IN_A_BATCH: usize = 10_000;

pub(super) struct Event {
    /// What it is without any pointers.
    pub record: Record,
    /// What pointers point into.
    pub json: Json,
    /// The original, for the operator.
    pub sent: Vec<u8>,
}

impl Event {
    /// JSON is known by its looks, since `curl -d` and many devices call it something else.
    pub(super) fn plain(sent: &[u8], media_type: &str) -> Result<Self, String> {
        let body = without_byte_order_mark(sent).trim_ascii();
        let (json, content) = match Json::read(body) {
            Ok(json) if json.as_str().starts_with(['{', '[', '"']) => {
                let content = json.text("").unwrap_or_default();
                (json, content)
            }
            _ if body.is_empty() => (Json::default(), "[The event has no data.]".into()),
            Err(error) if media_type.ends_with("json") => {
                return Err(format!("the body is not the JSON that it is said to be: {error}"));
            }
            _ if media_type == "application/x-www-form-urlencoded"
                && form::looks_urlencoded(body) =>
            {
                return Ok(Self::of_form(form::urlencoded(body), sent));
            }
            _ if media_type.starts_with("text/") || str::from_utf8(body).is_ok() => {
                (Json::default(), String::from_utf8_lossy(body).into_owned())
            }
            _ => {
                let size = count(sent.len() as u64, "byte");
                (Json::default(), format!("[The event has {size} of data that is not UTF-8 text.]"))
            }
        };
        Ok(Self::new(json, content, sent))
    }

    pub(super) fn of_form(fields: Value, sent: &[u8]) -> Self {
        let json = Json::from(fields);
        let content = json.as_str().to_owned();
        Self::new(json, content, sent)
    }

    fn new(json: Json, content: String, sent: &[u8]) -> Self {
        let kind = json.string("/type").or_else(|| json.string("/event/event_type"));
        let metadata = metadata([("event", kind.into())]);
        let record = Record { content, metadata, ..Record::default() };
        Self { record, json, sent: sent.to_vec() }
    }

    /// One for each line, if the body is said to be JSON lines, or is several objects on a line each.
    pub(super) fn lines(sent: &[u8], media_type: &str) -> Result<Option<Vec<Self>>, String> {
        let lines = || {
            let lines = without_byte_order_mark(sent).split(|&byte| byte == b'\n');
            lines.map(<[u8]>::trim_ascii).filter(|line| !line.is_empty())
        };
        let is_said =
            ["ndjson", "jsonl", "jsonlines"].iter().any(|name| media_type.ends_with(name));
        let is_object = |line: &[u8]| line.starts_with(b"{") && Json::read(line).is_ok();
        if !(is_said || lines().nth(1).is_some() && lines().all(is_object)) {
            return Ok(None);
        }
        if lines().count() > MOST_IN_A_BATCH {
            return Err(format!("the body has over {MOST_IN_A_BATCH} lines; send it in parts"));
        }
        let event = |(line, number)| {
            Self::plain(line, "application/json").map_err(|why| format!("in line {number}, {why}"))
        };
        lines().zip(1..).map(event).collect::<Result<_, _>>().map(Some)
    }
}

/// In lower case, and without its parameters.
pub(super) fn bare(media_type: &str) -> String {
    media_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

pub(super) fn media_type(posted: &Posted) -> String {
    bare(posted.header("content-type").unwrap_or_default())
}
