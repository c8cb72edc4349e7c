//! What a chat source has besides its stream: a live route, and a voice.

use std::sync::Arc;

use async_trait::async_trait;

use crate::SourceError;

/// The metadata key of the place where a message was written, and where an answer belongs: its
/// conversation and, in a thread, that too. The value is at most 200 bytes on one line.
pub const PLACE_KEY: &str = "channel_key";
/// The metadata key of the name that a message's sender goes by.
pub const SENDER_KEY: &str = "sender_name";

/// It makes a source `NAME` into two: `NAME:observed` for [`Batch::records`](crate::Batch::records),
/// which alone pass the adapter's own rules, and `NAME:live`.
#[derive(Clone)]
pub struct Chat {
    pub voice: Arc<dyn Voice>,
    /// When more messages than this wait that nobody has read, the oldest are removed.
    pub max_unread: u64,
}

/// Posts to a chat.
#[async_trait]
pub trait Voice: Send + Sync {
    /// Says what is wrong with a place that a person wrote in the config.
    fn check_place(&self, place: &str) -> Result<(), String>;

    /// Cuts a text into pieces that each fit one message. The same text gives the same pieces.
    fn split(&self, text: &str) -> Vec<String>;

    /// Posts one piece as inert text: it mentions nobody, and no link in it is fetched.
    async fn say(&self, place: &str, piece: &str) -> Result<(), SourceError>;
}
