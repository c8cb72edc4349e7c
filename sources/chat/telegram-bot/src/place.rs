//! Where a message was written, and so where its answer belongs.

use std::fmt;

use serde_json::{Value, json};

use crate::wire::Message;

/// Written `CHAT`, `CHAT:TOPIC`, or `CHAT:dmTOPIC` among the direct messages of a channel.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Place {
    pub chat: i64,
    pub topic: Topic,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Topic {
    None,
    Forum(i64),
    Direct(i64),
}

impl Place {
    pub(crate) fn of(message: &Message) -> Self {
        // Outside a forum `message_thread_id` names a chain of replies, to which nothing can be sent.
        let topic = match (&message.direct_messages_topic, message.message_thread_id) {
            (Some(direct), _) => Topic::Direct(direct.topic_id),
            (None, Some(id)) if message.is_topic_message => Topic::Forum(id),
            (None, _) => Topic::None,
        };
        Self { chat: message.chat.id, topic }
    }

    pub(crate) fn parse(written: &str) -> Result<Self, String> {
        let parse = || {
            let Some((chat, topic)) = written.trim().split_once(':') else {
                return Ok(Self { chat: written.trim().parse()?, topic: Topic::None });
            };
            let topic = match topic.strip_prefix("dm") {
                Some(id) => Topic::Direct(id.parse()?),
                None => Topic::Forum(topic.parse()?),
            };
            Ok(Self { chat: chat.parse()?, topic })
        };
        parse().map_err(|_: std::num::ParseIntError| {
            format!(
                "{written:?} is no place in Telegram; write a chat's id such as -1001234567890, or -1001234567890:42 for a topic"
            )
        })
    }

    /// The parameters of `sendMessage` that name it.
    pub(crate) fn parameters(self) -> Value {
        match self.topic {
            Topic::None => json!({"chat_id": self.chat}),
            Topic::Forum(id) => json!({"chat_id": self.chat, "message_thread_id": id}),
            Topic::Direct(id) => json!({"chat_id": self.chat, "direct_messages_topic_id": id}),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.topic {
            Topic::None => write!(f, "{}", self.chat),
            Topic::Forum(id) => write!(f, "{}:{id}", self.chat),
            Topic::Direct(id) => write!(f, "{}:dm{id}", self.chat),
        }
    }
}
