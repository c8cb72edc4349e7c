//! What a message says: its text with the targets of its links, and the names of its attachments.

use serde_json::Value;
use tidings_chat::Attachment;
use tidings_core::{Part, text::with_links};

use crate::wire::Message;

/// Attachments that are named by their kind alone. An animation is also sent as a document and a
/// venue as a location, so the first match counts.
const KINDS: [(&str, &str); 9] = [
    ("animation", "Video"),
    ("video", "Video"),
    ("video_note", "Video"),
    ("voice", "Voice message"),
    ("paid_media", "Paid media"),
    ("location", "Location"),
    ("contact", "Contact"),
    ("poll", "Poll"),
    ("checklist", "Checklist"),
];
/// The words that are part of an attachment.
const HEADINGS: [(&str, &str); 4] =
    [("poll", "question"), ("checklist", "title"), ("venue", "title"), ("venue", "address")];
/// The fields of a rich message's blocks that hold words or other blocks, in reading order.
const NESTED: [&str; 8] =
    ["summary", "blocks", "text", "expression", "items", "cells", "caption", "credit"];

pub(crate) fn text(message: &Message) -> String {
    let links = message.entities.iter().filter_map(|entity| {
        Some((entity.offset.checked_add(entity.length)?, entity.url.as_deref()?))
    });
    let written = match message.others.get("rich_message") {
        Some(rich) => block(rich),
        None => with_links(message.text.as_deref().unwrap_or_default(), links),
    };
    let headings =
        HEADINGS.iter().filter_map(|(kind, field)| message.others.get(*kind)?.get(field));
    lines(headings.map(words).chain([written]))
}

pub(crate) fn attachment(message: &Message) -> Option<Attachment> {
    let field = |name: &str| message.others.get(name);
    let kind = KINDS.iter().find(|(name, _)| field(name).is_some());
    kind.map(|&(_, kind)| Attachment::Other(kind.into()))
        .or_else(|| field("photo").or(field("live_photo")).map(|_| Attachment::Photo))
        .or_else(|| field("sticker").map(|sticker| Attachment::Sticker(words(&sticker["emoji"]))))
        .or_else(|| {
            let file = field("document").or(field("audio"))?;
            Some(Attachment::File(words(&file["file_name"])))
        })
}

/// Its document or, in the largest size, its photo.
pub(crate) fn part(message: &Message) -> Option<Part> {
    let (file, name, media_type) = match attachment(message)? {
        Attachment::File(name) => {
            let file = message.others.get("document")?;
            (file, name, file["mime_type"].as_str())
        }
        Attachment::Photo => {
            (items(message.others.get("photo")?).last()?, "photo.jpg".into(), Some("image/jpeg"))
        }
        _ => return None,
    };
    Some(Part::upstream(
        &name,
        media_type,
        file["file_size"].as_u64().unwrap_or(0),
        file["file_id"].as_str()?,
    ))
}

fn lines(parts: impl IntoIterator<Item = String>) -> String {
    parts.into_iter().filter(|part| !part.trim().is_empty()).collect::<Vec<_>>().join("\n")
}

/// A block of a rich message, or a list of them.
fn block(value: &Value) -> String {
    if let Value::Array(blocks) = value {
        return lines(blocks.iter().map(block));
    }
    let kinds = [("photo", "Photo"), ("audio", "File"), ("voice_note", "Voice message")];
    let kind = kinds.iter().chain(&KINDS).find(|(name, _)| value.get(name).is_some());
    let parts = NESTED.iter().map(|&field| match field {
        "blocks" | "items" => value.get(field).map(block).unwrap_or_default(),
        "cells" => lines(items(&value[field]).map(row)),
        _ => words(&value[field]),
    });
    lines(kind.map(|(_, kind)| format!("[{kind}]")).into_iter().chain(parts))
}

fn row(cells: &Value) -> String {
    items(cells).map(words).collect::<Vec<_>>().join(" | ")
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Rich text is a string, a list of rich texts, or a style around one.
fn words(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(parts) => parts.iter().map(words).collect(),
        Value::Object(style) => {
            let fields = ["text", "alternative_text", "expression"];
            let inner: String = fields.iter().filter_map(|it| style.get(*it)).map(words).collect();
            match style.get("url").and_then(Value::as_str) {
                Some(target) => format!("{inner} ({target})"),
                None => inner,
            }
        }
        _ => String::new(),
    }
}
