//! The record that a message becomes.

use grammers_tl_types::{
    enums::{MessageFwdHeader, MessageReplyHeader},
    types,
};
use jiff::Timestamp;
use serde_json::{Value, json};
use tidings_chat::{Message, Party};
use tidings_core::Record;

use crate::{
    content,
    peers::{Directory, id_of, is_channel},
};

pub(crate) fn record(message: types::Message, directory: &Directory, own_id: i64) -> Record {
    let chat_id = id_of(&message.peer_id);
    let implied_sender = if message.out && !message.post { own_id } else { chat_id };
    let sender_id = message.from_id.as_ref().map_or(implied_sender, id_of);
    let name = |id| Some(directory.peer(id).name).filter(|name| !name.is_empty());
    let [chat_title, sender_name] =
        [chat_id, sender_id].map(|id| name(id).unwrap_or_else(|| id.to_string()));
    let is_own = message.out || sender_id == own_id;
    let forwarded_from = message.fwd_from.as_ref().map(|MessageFwdHeader::Header(origin)| {
        let known = origin.from_id.as_ref().and_then(|peer| name(id_of(peer)));
        known.or_else(|| origin.from_name.clone()).unwrap_or_else(|| "someone".into())
    });
    let (reply_to, topic) = reply_and_topic(&message);
    let metadata = [
        ("chat_id", json!(chat_id)),
        ("chat_title", json!(chat_title)),
        ("sender_id", json!(sender_id)),
        ("sender_name", json!(sender_name)),
        ("message_id", json!(message.id)),
        ("reply_to_message_id", json!(reply_to)),
        ("message_thread_id", json!(topic)),
        ("forwarded_from", json!(forwarded_from)),
        ("outgoing", json!(is_own.then_some(true))),
    ];
    let given = metadata.into_iter().filter(|(_, value)| *value != Value::Null);

    let essence = (!is_channel(chat_id)).then(|| essence(own_id, message.id));
    let (attachment, text) = content::of(&message);
    let message = Message {
        id: message.id.to_string(),
        conversation: Party::calling_itself(chat_id, [chat_title]),
        sender: Party::calling_itself(sender_id, [sender_name]),
        place: topic.map_or_else(|| chat_id.to_string(), |topic| format!("{chat_id}/{topic}")),
        text,
        attachments: attachment.into_iter().collect(),
        is_direct: chat_id > 0,
        written_at: time(message.date),
        edited_at: message.edit_date.map(time),
        ..Message::default()
    };
    Record {
        metadata: given.map(|(key, value)| (key.to_owned(), value)).collect(),
        quiet: is_own,
        essence,
        ..message.into_record("telegram_message")
    }
}

/// Outside channels, an account numbers all its messages together, and a deletion names no chat.
pub(crate) fn essence(own_id: i64, message: i32) -> String {
    format!("message {message} of {own_id}")
}

/// In a forum, a message that answers nobody is sent as a reply to its topic's first.
fn reply_and_topic(message: &types::Message) -> (Option<i32>, Option<i32>) {
    let Some(MessageReplyHeader::Header(reply)) = &message.reply_to else { return (None, None) };
    let parent = reply.reply_to_msg_id.filter(|_| reply.reply_to_peer_id.is_none());
    match (reply.forum_topic, reply.reply_to_top_id) {
        (false, _) => (parent, None),
        (true, None) => (None, parent),
        (true, topic) => (parent, topic),
    }
}

pub(crate) fn time(seconds: i32) -> Timestamp {
    Timestamp::from_second(seconds.into()).unwrap_or_default()
}
