//! What a chat source has besides its stream: a live route, and a voice.

use std::sync::Arc;

use async_trait::async_trait;

use crate::SourceError;

/// The metadata key of the place where a message was written, and where an answer belongs: its
/// conversation and, in a thread, that too. The value is at most 200 bytes on one line.
pub const PLACE_KEY: &str = "channel_key";
/// The metadata key of the name that a message's sender goes by.
pub const SENDER_KEY: &str = "sender_name";

/// Which of a chat's two sources a record is for. Every other source has only the first.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize,
)]
pub enum Channel {
    /// What was collected. It alone passes the adapter's own rules.
    #[default]
    Observed,
    /// What the live route has accepted, and may be answered.
    Live,
}

impl Channel {
    /// The name of this channel's source, for a chat that the config calls `entry`.
    pub fn source_name(self, entry: &str) -> String {
        match self {
            Self::Observed => format!("{entry}:observed"),
            Self::Live => format!("{entry}:live"),
        }
    }
}

/// It makes an entry of the config into two sources, one for each [`Channel`].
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
