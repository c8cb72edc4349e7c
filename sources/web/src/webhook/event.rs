//! One event, and how a body of no particular shape becomes one.

use serde_json::Value;
use tidings_core::{Posted, Record, text::count};

use crate::{metadata, read_json, without_byte_order_mark};

pub(super) struct Event {
    /// What it is without any pointers.
    pub record: Record,
    /// What pointers point into. Null if it is not JSON.
    pub json: Value,
    /// The original, for the operator.
    pub sent: Vec<u8>,
}

impl Event {
    /// JSON is known by its looks, since `curl -d` and many devices call it something else.
    pub(super) fn plain(sent: &[u8], media_type: &str) -> Result<Self, String> {
        let body = without_byte_order_mark(sent).trim_ascii();
        let (json, content) = match read_json(body) {
            // Written anew, without indentation and without escapes that hide characters.
            Ok(json @ (Value::Object(_) | Value::Array(_) | Value::String(_))) => {
                let content = as_text(&json);
                (json, content)
            }
            _ if body.is_empty() => (Value::Null, "[The event has no data.]".into()),
            Err(error) if media_type.ends_with("json") => {
                return Err(format!("the body is not the JSON that it is said to be: {error}"));
            }
            _ if media_type.starts_with("text/") || str::from_utf8(body).is_ok() => {
                (Value::Null, String::from_utf8_lossy(body).into_owned())
            }
            _ => {
                let size = count(sent.len() as u64, "byte");
                (Value::Null, format!("[The event has {size} of data that is not UTF-8 text.]"))
            }
        };
        let metadata = metadata([("event", json["type"].as_str().into())]);
        let record = Record { content, metadata, ..Record::default() };
        Ok(Self { record, json, sent: sent.to_vec() })
    }
}

/// A string as it is, and anything else as JSON.
pub(super) fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

/// In lower case, and without its parameters.
pub(super) fn bare(media_type: &str) -> String {
    media_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

pub(super) fn media_type(posted: &Posted) -> String {
    bare(posted.header("content-type").unwrap_or_default())
}
