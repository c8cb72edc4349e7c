//! Reads a Bot API message as one that can be routed.

use jiff::Timestamp;
use tidings_chat::{Kind, Message, Party};

use crate::{
    content,
    place::{Place, Topic},
    wire::{self, Profile},
};

/// What a person can send that has no words and is no upload.
const WORDLESS: [&str; 3] = ["dice", "game", "story"];

/// `former_id` is the id that its chat had before it became a supergroup.
pub(crate) fn read(wire: &wire::Message, bot_id: Option<i64>, former_id: Option<i64>) -> Message {
    let party = |profile: &Profile, signature: Option<String>| {
        let names = [Some(profile.name()), profile.username.clone(), signature];
        let other_ids = former_id.filter(|_| profile.id == wire.chat.id);
        Party {
            other_ids: other_ids.iter().map(i64::to_string).collect(),
            ..Party::calling_itself(profile.id, names.into_iter().flatten())
        }
    };
    // Beside `sender_chat`, `from` is a stand-in, which for an anonymous admin looks like a bot.
    let is_post = wire.chat.kind == "channel";
    let sender = wire.sender_chat.as_ref().or(wire.from.as_ref()).or(is_post.then_some(&wire.chat));
    let (text, attachment) = (content::text(wire), content::attachment(wire));
    // Events have dozens of markers, and more with each version. What they share is no content.
    let is_event = text.is_empty()
        && attachment.is_none()
        && (wire.upgrade().is_some() || !wire.others.is_empty())
        && !WORDLESS.iter().any(|field| wire.others.contains_key(*field));
    let kind = match sender {
        _ if wire.from.as_ref().is_some_and(|from| Some(from.id) == bot_id) => Kind::Own,
        Some(sender) if sender.is_bot => Kind::Bot,
        _ if is_event => Kind::Service,
        _ if is_pairing(&text) => Kind::Pairing,
        _ => Kind::Person,
    };
    let is_shared = matches!(wire.chat.kind.as_str(), "group" | "supergroup" | "channel");
    let place = Place::of(wire);
    let time = |seconds| Timestamp::from_second(seconds).unwrap_or_default();
    Message {
        kind,
        // 0 marks a message that has not been sent yet.
        id: if wire.message_id > 0 { wire.message_id.to_string() } else { String::new() },
        conversation: party(&wire.chat, None),
        sender: sender.map(|it| party(it, wire.author_signature.clone())).unwrap_or_default(),
        is_direct: !is_shared || wire.chat.is_direct_messages,
        // Telegram has no test of that: who wrote it decides alone.
        is_addressed: true,
        place: place.to_string(),
        text,
        attachments: attachment.into_iter().collect(),
        parts: content::part(wire).into_iter().collect(),
        written_at: time(wire.date),
        edited_at: wire.edit_date.map(time),
        metadata: metadata(wire, place),
        ..Message::default()
    }
}

fn metadata(wire: &wire::Message, place: Place) -> tidings_core::Metadata {
    let topic = if let Topic::Forum(id) = place.topic { Some(id) } else { None };
    // In a forum, a message that answers nobody is sent as a reply to its topic's first.
    let parent =
        wire.reply_to_message.as_ref().map(|it| it.message_id).filter(|&id| Some(id) != topic);
    let origin = wire.forward_origin.as_ref().map(|origin| {
        let name = origin.chat.as_ref().map(Profile::name).or(origin.sender_user_name.clone());
        name.unwrap_or_else(|| "someone".into())
    });
    let keys = [
        ("reply_to_message_id", parent.map(|id| id.to_string())),
        ("message_thread_id", topic.map(|id| id.to_string())),
        ("forwarded_from", origin),
    ];
    keys.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?.into()))).collect()
}

/// `/pair CODE` or `/pair@some_bot CODE`.
fn is_pairing(text: &str) -> bool {
    let command = text.trim_start().split(|it: char| it == '@' || it.is_whitespace()).next();
    command.is_some_and(|command| command.eq_ignore_ascii_case("/pair"))
}

#[cfg(test)]
mod specimens;
