//! Posts as the bot. A place is the id of a channel, a thread or a DM.

use async_trait::async_trait;
use serde::de::IgnoredAny;
use serde_json::json;
use tidings_core::{SourceError, chat::Voice};

use crate::{
    api::{Api, Denied},
    wire::Id,
};

const MESSAGE_CHARS: usize = 2000;
const SUPPRESS_EMBEDS: u64 = 1 << 2;
const WHERE_IDS_ARE: &str = "right-click the channel in developer mode, and choose Copy Channel ID";

#[async_trait]
impl Voice for Api {
    fn check_place(&self, place: &str) -> Result<(), String> {
        let id = Id::written(place);
        id.map(drop).ok_or_else(|| format!("{place:?} is no channel's id; {WHERE_IDS_ARE}"))
    }

    fn split(&self, text: &str) -> Vec<String> {
        tidings_chat::split(text, MESSAGE_CHARS)
    }

    async fn say(&self, place: &str, piece: &str) -> Result<(), SourceError> {
        let fix = |why: &str, remedy: &str| SourceError::Fix {
            cause: format!("cannot post to Discord channel {place}: {why}"),
            remedy: remedy.into(),
        };
        let channel = Id::written(place).ok_or_else(|| fix("that is no id", WHERE_IDS_ARE))?;
        let message =
            json!({"content": piece, "allowed_mentions": {"parse": []}, "flags": SUPPRESS_EMBEDS});
        match self.post(&format!("channels/{channel}/messages"), &message).await? {
            Ok(IgnoredAny) => Ok(()),
            Err(Denied(why)) => Err(fix(
                &why,
                "give the bot View Channel, Send Messages and Send Messages in Threads there",
            )),
        }
    }
}
