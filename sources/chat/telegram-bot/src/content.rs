//! What a message says: its text with the targets of its links, and the names of its attachments.

use serde_json::Value;
use tidings_chat::{
    Attachment,
    pieces::{items, lines},
};
use tidings_core::{Part, text::with_links};

use crate::wire::Message;

/// Attachments that are named by their kind alone. An animation is also sent as a document and a
/// venue as a location, so the first match counts.
const KINDS: [(&str, &str); 13] = [
    ("animation", "Video"),
    ("video", "Video"),
    ("video_note", "Video"),
    ("voice", "Voice message"),
    ("paid_media", "Paid media"),
    ("location", "Location"),
    ("contact", "Contact"),
    ("poll", "Poll"),
    ("checklist", "Checklist"),
    ("dice", "Dice"),
    ("game", "Game"),
    ("story", "Story"),
    ("invoice", "Invoice"),
];
/// Where an attachment has its words.
const WORDS: [&str; 9] = [
    "/poll/question",
    "/checklist/title",
    "/venue/title",
    "/venue/address",
    "/contact/first_name",
    "/contact/last_name",
    "/contact/phone_number",
    "/game/title",
    "/invoice/title",
];
/// Fields that come with a message of any kind.
const TRIMMINGS: [&str; 6] = [
    "reply_markup",
    "link_preview_options",
    "reply_to_story",
    "sender_business_bot",
    "suggested_post_info",
    "rich_message",
];
/// How the fields that mark an event start or end. Each version of the API adds some.
const EVENTS: [&str; 25] = [
    "new_chat_",
    "left_chat_",
    "delete_chat_",
    "chat_",
    "pinned_",
    "forum_",
    "general_forum_",
    "video_chat_",
    "giveaway",
    "suggested_post_",
    "poll_option_",
    "checklist_tasks_",
    "gift",
    "_gift",
    "_created",
    "_changed",
    "_added",
    "_shared",
    "_payment",
    "_allowed",
    "_triggered",
    "_data",
    "connected_",
    "voice_chat_",
    "migrate_",
];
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
    let at = |pointer: &str| {
        let (field, rest) = pointer[1..].split_at(pointer[1..].find('/')?);
        message.others.get(field)?.pointer(rest)
    };
    let listed = |pointer| at(pointer).into_iter().flat_map(items);
    let options = listed("/poll/options").map(|option| format!("- {}", words(option)));
    let tasks = listed("/checklist/tasks").map(|task| {
        let is_done = task["completion_date"].as_i64() > Some(0);
        format!("[{}] {}", if is_done { 'x' } else { ' ' }, words(task))
    });
    let buttons = listed("/reply_markup/inline_keyboard")
        .flat_map(items)
        .map(|it| format!("[Button: {}]", words(it)));
    let headings = WORDS.into_iter().filter_map(at).map(words);
    lines(headings.chain(options).chain(tasks).chain([written]).chain(buttons))
}

/// A join, a pin, a new title and the like.
pub(crate) fn is_event(message: &Message) -> bool {
    let marks_one =
        |field: &str| EVENTS.iter().any(|it| field.starts_with(it) || field.ends_with(it));
    message.text.is_none()
        && (message.upgrade().is_some()
            || message.others.keys().any(|it| !TRIMMINGS.contains(&&**it) && marks_one(it)))
}

pub(crate) fn attachment(message: &Message) -> Option<Attachment> {
    let field = |name: &str| message.others.get(name);
    let kind = KINDS.iter().find(|(name, _)| field(name).is_some());
    let place = field("location").map(|it| format!(": {}, {}", it["latitude"], it["longitude"]));
    kind.map(|&(_, kind)| Attachment::Other(kind.to_owned() + &place.unwrap_or_default()))
        .or_else(|| field("photo").or(field("live_photo")).map(|_| Attachment::Photo))
        .or_else(|| field("sticker").map(|sticker| Attachment::Sticker(words(&sticker["emoji"]))))
        .or_else(|| {
            let file = field("document").or(field("audio"))?;
            Some(Attachment::File(words(&file["file_name"])))
        })
        .or_else(|| {
            let mut fields = message.others.iter().filter(|_| message.text.is_none());
            let (name, _) =
                fields.find(|(name, value)| value.is_object() && !TRIMMINGS.contains(&&***name))?;
            Some(Attachment::Other(format!("Not understood: {name}")))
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
