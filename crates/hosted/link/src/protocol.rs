//! What an agent and a gateway say to each other, as JSON in the text frames of a WebSocket.
//!
//! Each request goes to `/gateway/v1/PROVIDER` with the agent's token as a bearer, and another version gets 400.
//! A plain `GET` gives the status, and a `POST` posts to a chat. A refusal's body is a [`SourceError`].
//!
//! An agent's frames are at most 8 MiB. A newer stream replaces an older one, and one delivery is under way at a
//! time. An agent commits each receipt with its records, and publishes the last one when it connects. So a delivery
//! is taken once, whichever side dies and whenever.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tidings_core::{Beyond, Metadata, Part, Priority, Record, SourceError, chat::Channel};

use crate::Subscription;

/// The second part of every path: `/gateway/v1/PROVIDER`.
pub const VERSION: &str = "v1";

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum FromAgent {
    /// The first frame of every stream.
    Publish(Publication),
    /// A delivery has been committed.
    Acknowledge { receipt: String },
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Publication {
    /// `None` subscribes to nothing.
    pub subscription: Option<Subscription>,
    /// Of the last delivery that was committed, whose acknowledgement may have been lost.
    pub receipt: Option<String>,
    /// The agent's own cursor, if it has been collecting by itself.
    pub resume: Option<String>,
    /// Otherwise the last position that it was given, for a gateway that has none.
    pub position: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum FromGateway {
    /// Answers a publication once that is durable, and is sent again when it changes.
    Status(Beyond),
    Delivery(Delivery),
    /// The last frame of a stream. With no failure, the agent connects again at once.
    End {
        failure: Option<SourceError>,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Delivery {
    pub parcels: Vec<Parcel>,
    pub receipt: String,
    /// The gateway's cursor, once the agent has all that lies before it.
    pub position: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Parcel {
    Record {
        #[serde(with = "Whole")]
        record: Record,
        routes: Routes,
    },
    Dropped {
        #[serde(with = "Whole")]
        record: Record,
        field: String,
    },
    /// A loss, as a sentence.
    Gap { text: String },
    /// The id of a record that its author has deleted.
    Deleted { id: String },
}

/// Which routes have taken a record. Only a chat has a live one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Routes {
    pub observed: bool,
    pub live: bool,
}

/// The body of `POST /gateway/v1/PROVIDER`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Utterance {
    pub place: String,
    pub text: String,
}

/// No source that can be hosted has raw bytes or blocks.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Record")]
struct Whole {
    id: String,
    record_type: String,
    summary: String,
    content: String,
    #[serde(skip)]
    raw: Option<Vec<u8>>,
    timestamp: Option<Timestamp>,
    #[serde(skip)]
    arrived_at: Option<Timestamp>,
    metadata: Metadata,
    #[serde(skip)]
    in_full: Metadata,
    #[serde(skip)]
    essence: Option<String>,
    #[serde(skip)]
    gist: Option<String>,
    #[serde(skip)]
    written_to: Vec<String>,
    #[serde(skip)]
    withheld: Vec<String>,
    thread: Option<String>,
    handle: Option<String>,
    #[serde(skip)]
    known_as: Vec<String>,
    #[serde(skip)]
    follows: Vec<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_overheard: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    parts: Vec<Part>,
    /// A parcel's routes say that.
    #[serde(skip)]
    channel: Channel,
    priority: Option<Priority>,
    version: Option<String>,
    #[serde(skip)]
    blocks: Vec<tidings_core::block::AttachedBlock>,
    immutable: bool,
    quiet: bool,
}
