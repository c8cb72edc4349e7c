//! What happens to every record, whatever its source, before the guardrail and the store.

use std::borrow::Cow;

use serde_json::Value;
use tidings_core::{
    Metadata, Part, Record, THREAD_KEY, chat::PLACE_KEY, guardrail::SENDERS_KEY, limits, text,
};

/// How much of the content's first line stands in for a missing summary.
const DERIVED_SUMMARY_CHARS: usize = 120;
const HASH_BYTES: usize = 16;

/// Removes what a person would not see, so that neither rules nor agents see it, and fills in
/// what is missing.
pub(crate) fn make_visible(record: &mut Record) {
    let mut hidden = 0;
    if let (Cow::Owned(visible), removed) = text::visible(&record.content) {
        let original = std::mem::replace(&mut record.content, visible);
        if removed > 0 {
            record.raw.get_or_insert_with(|| original.into_bytes());
        }
        hidden += removed;
    }
    hidden += strip(&mut record.summary) + strip_map(&mut record.metadata);
    strip_map(&mut record.in_full);
    for Part { name, media_type, text, problem, .. } in &mut record.parts {
        hidden += strip(text);
        for line in [name, media_type].into_iter().chain(problem) {
            *line = text::one_line(line);
        }
    }
    record.count_hidden(hidden);
    record.thread = record
        .thread
        .take()
        .or_else(|| thread_in(&record.metadata))
        .map(|thread| text::one_line(&thread))
        .filter(|thread| !thread.is_empty());

    record.summary = text::one_line(&record.summary);
    if record.summary.is_empty() {
        record.summary = summary_of(&record.content);
    }
    record.record_type = text::one_line(&record.record_type);
    if record.record_type.is_empty() {
        record.record_type = "message".into();
    }
    if record.id.is_empty() {
        // Ordered by time, so that new ids land together in the index.
        record.id = uuid::Uuid::now_v7().simple().to_string();
    } else if text::visible(&record.id).0 != record.id || record.id.contains('\n') {
        // Escaped rather than stripped, so that two ids do not become one.
        record.id = record.id.escape_default().to_string();
    }
}

/// Each address, login or id by which a record names its sender, in lower case.
pub(crate) fn senders(metadata: &Metadata) -> impl Iterator<Item = String> {
    let keys = [
        "from_address",
        SENDERS_KEY,
        "from",
        "sender_id",
        "sender",
        "author",
        "author_handle",
        "author_did",
    ];
    let values = keys.into_iter().filter_map(|key| metadata.get(key));
    let each = values
        .flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
    each.map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_lowercase))
}

/// For a record that names its conversation only there, as a pushed or imported one may.
fn thread_in(metadata: &Metadata) -> Option<String> {
    [THREAD_KEY, PLACE_KEY].into_iter().find_map(|key| match metadata.get(key)? {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    })
}

pub(super) fn summary_of(content: &str) -> String {
    let first_line = content.trim_start().lines().next().unwrap_or_default();
    text::one_line(&text::shorten(first_line, DERIVED_SUMMARY_CHARS))
}

fn strip(text: &mut String) -> usize {
    let (visible, removed) = text::visible(text);
    if let Cow::Owned(visible) = visible {
        *text = visible;
    }
    removed
}

fn strip_map(map: &mut Metadata) -> usize {
    let mut removed = 0;
    if map.keys().any(|key| text::visible(key).0 != *key) {
        // A key that only turns into another once it is stripped must not replace that one.
        let (plain, odd): (Metadata, Metadata) =
            std::mem::take(map).into_iter().partition(|(key, _)| text::visible(key).0 == *key);
        *map = plain;
        for (mut key, value) in odd {
            removed += strip(&mut key);
            map.entry(key).or_insert(value);
        }
    }
    removed + map.values_mut().map(strip_value).sum::<usize>()
}

fn strip_value(value: &mut Value) -> usize {
    match value {
        Value::String(text) => strip(text),
        Value::Array(items) => items.iter_mut().map(strip_value).sum(),
        Value::Object(map) => strip_map(map),
        _ => 0,
    }
}

/// Cuts what is over a limit and marks the cut. It comes after the guardrail, so that padding a
/// record cannot push a denied value out of the rules' sight.
pub(crate) fn fit_limits(record: &mut Record) {
    if let Cow::Owned(short) = text::shorten(&record.summary, limits::SUMMARY_CHARS) {
        record.summary = short;
    }
    if record.content.len() > limits::CONTENT_BYTES {
        let kept = &record.content[..record.content.floor_char_boundary(limits::CONTENT_BYTES)];
        let cut = format!("{kept}\n[cut here: the whole is {} bytes]", record.content.len());
        let whole = std::mem::replace(&mut record.content, cut);
        record.raw.get_or_insert_with(|| whole.into_bytes());
        record.metadata.insert("content_cut".into(), true.into());
    }
    // A push is refused for these. A source cannot be asked to send a record again in better shape.
    record.handle.take_if(|handle| handle.len() > limits::HANDLE_BYTES);
    record.parts.truncate(limits::PARTS);
    for Part { name, media_type, .. } in &mut record.parts {
        for line in [name, media_type] {
            *line = text::shorten(line, limits::SUMMARY_CHARS).into_owned();
        }
    }
    for name in [&mut record.id, &mut record.record_type]
        .into_iter()
        .chain(&mut record.version)
        .chain(&mut record.thread)
    {
        if name.len() > limits::NAME_BYTES {
            *name = blake3::hash(name.as_bytes()).to_string();
        }
    }
    if let Err(problem) = record.check_limits() {
        record.metadata = Metadata::from_iter([("metadata_cut".into(), problem.into())]);
        record.blocks.clear();
    }
}

/// A hash of all that makes a record news. It is stored, so it must never change.
pub(super) fn fingerprint(record: &Record) -> Vec<u8> {
    if let Some(gist) = &record.gist {
        // Shorter, so that the store can tell the two kinds apart.
        return blake3::hash(gist.as_bytes()).as_bytes()[..HASH_BYTES - 1].to_vec();
    }
    if record.immutable {
        return Vec::new();
    }
    let mut metadata = Value::Object(record.metadata.clone());
    metadata.sort_all_objects();
    // The summary is one line and the metadata is JSON, so the parts cannot run into each other.
    let text = format!("{}\n{metadata}\n{}", record.summary, record.content);
    blake3::hash(text.as_bytes()).as_bytes()[..HASH_BYTES].to_vec()
}
