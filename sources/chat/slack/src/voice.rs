//! Posts to a place: a conversation, or `conversation:ts` for a thread.

use std::sync::Arc;

use async_trait::async_trait;
use tidings_core::{SourceError, chat::Voice};
use tidings_hosted::Link;

use crate::{api::Api, config::is_id, mrkdwn, ts};

/// What Slack advises. It cuts at 40,000, which escaping cannot reach from here.
const MESSAGE_CHARS: usize = 4000;

pub(crate) enum Poster {
    Direct(Arc<Api>),
    Through(Box<Link>),
}

pub(crate) fn thread_place(conversation: &str, thread_ts: &str) -> String {
    format!("{conversation}:{thread_ts}")
}

/// The conversation, and the thread if there is one.
pub(crate) fn split_place(place: &str) -> (&str, Option<&str>) {
    place.split_once(':').map_or((place, None), |(conversation, ts)| (conversation, Some(ts)))
}

#[async_trait]
impl Voice for Poster {
    fn check_place(&self, place: &str) -> Result<(), String> {
        let (conversation, thread) = split_place(place);
        if is_id(conversation) && thread.is_none_or(|thread| ts::parse(thread).is_some()) {
            return Ok(());
        }
        Err(format!(
            "{place:?} is no place in Slack; write a channel or member id such as C0123ABCD, or C0123ABCD:1700000000.000100 for a thread"
        ))
    }

    fn split(&self, text: &str) -> Vec<String> {
        tidings_chat::split(text, MESSAGE_CHARS)
    }

    async fn say(&self, place: &str, piece: &str) -> Result<(), SourceError> {
        let api = match self {
            Self::Direct(api) => api,
            Self::Through(gateway) => return gateway.say(place, piece).await,
        };
        let ((conversation, thread), text) = (split_place(place), mrkdwn::escape(piece));
        let mut arguments = vec![("channel", conversation), ("text", &text), ("parse", "none")];
        arguments.extend(["mrkdwn", "unfurl_links", "unfurl_media"].map(|key| (key, "false")));
        arguments.extend(thread.map(|thread| ("thread_ts", thread)));
        api.send("chat.postMessage", &arguments).await?;
        Ok(())
    }
}
