//! Reads a Bot API message as one that can be routed.

use jiff::Timestamp;
use tidings_chat::{Citation, Kind, Message, Party};

use crate::{
    content,
    place::{Place, Topic},
    wire::{self, ExternalReply, Origin, Profile},
};

/// `former_id` is the id that its chat had before it became a supergroup.
pub(crate) fn read(wire: &wire::Message, bot_id: Option<i64>, former_id: Option<i64>) -> Message {
    let party = |profile: &Profile, signature: Option<String>| {
        let other_ids = former_id.filter(|_| profile.id == wire.chat.id);
        Party {
            other_ids: other_ids.iter().map(i64::to_string).collect(),
            ..party(profile, signature)
        }
    };
    let (sender, mut text, attachment) =
        (wire.sender(), content::text(wire), content::attachment(wire));
    let kind = match sender {
        _ if wire.from.as_ref().is_some_and(|from| Some(from.id) == bot_id) => Kind::Own,
        _ if content::is_event(wire) => Kind::Service,
        _ if is_pairing(&text) => Kind::Pairing,
        Some(sender) if sender.is_bot => Kind::Bot,
        _ => Kind::Person,
    };
    let forward = wire.forward_origin.as_ref().map(|origin| Citation {
        conversation: origin.chat.as_ref().filter(|it| it.id < 0).map(|it| party(it, None)),
        ..Citation::forward(author(origin), std::mem::take(&mut text))
    });
    let inline = |bot| Citation::forward(party(bot, None), std::mem::take(&mut text));
    let forward = forward.or_else(|| wire.via_bot.as_ref().map(inline));
    let is_shared = matches!(wire.chat.kind.as_str(), "group" | "supergroup" | "channel");
    let is_direct = !is_shared || wire.chat.is_direct_messages;
    let mut conversation = party(&wire.chat, None);
    let opening =
        wire.reply_to_message.as_ref().and_then(|it| it.others.get("forum_topic_created"));
    if let Some(topic) = opening.and_then(|it| it["name"].as_str()) {
        conversation.title = format!("{} / {topic}", conversation.title);
    }
    let place = Place::of(wire);
    let time = |seconds| Timestamp::from_second(seconds).unwrap_or_default();
    Message {
        kind,
        // 0 marks a message that has not been sent yet.
        id: if wire.message_id > 0 { wire.message_id.to_string() } else { String::new() },
        conversation,
        sender: sender.map(|it| party(it, wire.author_signature.clone())).unwrap_or_default(),
        is_direct,
        // In a group that hangs on the messages around it too, so the stream decides.
        is_addressed: is_direct,
        cited: forward.into_iter().chain(parent(wire)).collect(),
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

fn party(profile: &Profile, signature: Option<String>) -> Party {
    let names = [Some(profile.name()), profile.username.clone(), signature];
    Party::calling_itself(profile.id, names.into_iter().flatten())
}

fn author(origin: &Origin) -> Party {
    let hidden = || Party::calling_itself("", origin.sender_user_name.clone());
    origin.chat.as_ref().map_or_else(hidden, |profile| party(profile, None))
}

/// What it answers, or the part of that which it quotes.
fn parent(wire: &wire::Message) -> Option<Citation> {
    let quote = wire.quote.as_ref().map(|quote| quote.text.clone());
    if let Some(ExternalReply { origin, chat }) = &wire.external_reply {
        let conversation = chat.as_ref().map(|chat| party(chat, None));
        return Some(Citation { conversation, ..Citation::parent(author(origin), quote) });
    }
    if wire.others.contains_key("reply_to_story") {
        return Some(Citation::parent(Party::default(), Some("[Story]".into())));
    }
    let parent = wire.parent()?;
    let whole = || {
        let attachment = content::attachment(parent).map(|it| format!("{it}\n"));
        attachment.unwrap_or_default() + &content::text(parent)
    };
    let sender = parent.sender().map(|sender| party(sender, None));
    let text = Some(quote.unwrap_or_else(whole)).filter(|text| !is_pairing(text));
    Some(Citation {
        origin: parent.forward_origin.as_ref().map(author),
        ..Citation::parent(sender.unwrap_or_default(), text)
    })
}

fn metadata(wire: &wire::Message, place: Place) -> tidings_core::Metadata {
    let topic = if let Topic::Forum(id) = place.topic { Some(id) } else { None };
    let parent = wire.parent().map(|it| it.message_id);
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
