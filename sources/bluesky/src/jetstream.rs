//! Jetstream's two wire formats: how each is asked for posts, and what it sends.

use std::{borrow::Cow, time::Duration};

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::value::RawValue;
use tidings_io::{
    http::Url,
    socket::{Limits, Socket, SocketError},
    tls::Trust,
};

use crate::{
    ids::{POSTS, Uri},
    post::Post,
};

const V1_PATH: &str = "/subscribe";
const V2_PATH: &str = "/xrpc/network.bsky.jetstream.subscribeEvents";
/// The server skips larger events. A post of twenty pictures, each fully described, is smaller.
const EVENT_BYTES: usize = 256 << 10;
/// The size is for a server that does not skip, and is above any record that a relay passes on.
const LIMITS: Limits = Limits { silence: Duration::from_secs(15), message_bytes: 8 << 20 };

#[derive(Clone)]
pub(crate) struct Endpoint {
    url: Url,
    pub(crate) version: u8,
}

/// Where an event is in a server's stream.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Position {
    pub(crate) time: Timestamp,
    /// Only in v2. Each server counts for itself.
    pub(crate) seq: Option<u64>,
}

#[expect(clippy::large_enum_variant, reason = "nearly every frame is an event")]
pub(crate) enum Frame {
    Event(Position, Change),
    /// The server has started later than it was asked to.
    Outdated,
    /// The server is ending the stream, for this reason.
    Error(String),
    Unreadable,
}

pub(crate) enum Change {
    Created(Post),
    Deleted(Uri),
    Other,
}

impl Endpoint {
    pub(crate) fn parse(written: &str) -> Result<Self, String> {
        let is_plain = |url: &Url| {
            matches!(url.scheme(), "wss" | "ws")
                && (url.username(), url.password(), url.query()) == ("", None, None)
        };
        let endpoint = written.parse().ok().filter(is_plain).and_then(|mut url| {
            let path = url.path().trim_end_matches('/').to_owned();
            let paths = [(1, V1_PATH), (2, V2_PATH)];
            let (version, _) = paths.into_iter().find(|(_, ending)| path.ends_with(ending))?;
            url.set_path(&path);
            Some(Self { url, version })
        });
        endpoint.ok_or_else(|| {
            format!("write wss://HOST{V1_PATH} or wss://HOST{V2_PATH}, with nothing after it")
        })
    }

    /// With its port, if that is not the usual one.
    pub(crate) fn host(&self) -> &str {
        self.url.authority()
    }

    pub(crate) async fn connect(
        &self,
        cursor: Option<i64>,
        trust: &Trust,
    ) -> Result<Socket, SocketError> {
        let wanted =
            if self.version == 1 { "wantedCollections" } else { "kinds=commit&collections" };
        let cursor = cursor.map(|cursor| format!("&cursor={cursor}")).unwrap_or_default();
        let mut url = self.url.clone();
        url.set_query(Some(&format!("{wanted}={POSTS}&maxMessageSizeBytes={EVENT_BYTES}{cursor}")));
        Socket::connect(&url, trust, LIMITS).await
    }

    pub(crate) fn read(&self, frame: &str) -> Frame {
        let read = if self.version == 1 { read_v1 } else { read_v2 };
        read(frame).unwrap_or(Frame::Unreadable)
    }
}

#[derive(Deserialize)]
struct V1<'a> {
    #[serde(borrow, default)]
    did: Cow<'a, str>,
    time_us: i64,
    #[serde(borrow)]
    commit: Option<Commit<'a>>,
}

#[derive(Deserialize)]
struct V2<'a> {
    #[serde(borrow)]
    payload: Option<Commit<'a>>,
    error: Option<String>,
    message: Option<String>,
}

/// A v1 `commit`, or a v2 `payload` of any kind.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Commit<'a> {
    #[serde(borrow)]
    operation: Cow<'a, str>,
    #[serde(borrow)]
    collection: Cow<'a, str>,
    #[serde(borrow)]
    rkey: Cow<'a, str>,
    #[serde(borrow)]
    record: Option<&'a RawValue>,
    #[serde(borrow)]
    did: Cow<'a, str>,
    seq: Option<u64>,
    time: Option<Timestamp>,
    name: Option<String>,
}

fn read_v1(frame: &str) -> Option<Frame> {
    let V1 { did, time_us, commit } = serde_json::from_str(frame).ok()?;
    let position = Position { time: Timestamp::from_microsecond(time_us).ok()?, seq: None };
    Some(commit.unwrap_or_default().event(&did, position))
}

fn read_v2(frame: &str) -> Option<Frame> {
    let V2 { payload, error, message } = serde_json::from_str(frame).ok()?;
    if let Some(error) = error {
        return Some(Frame::Error(format!("{error} {}", message.unwrap_or_default())));
    }
    let commit = payload?;
    if commit.name.as_deref() == Some("OutdatedCursor") {
        return Some(Frame::Outdated);
    }
    Some(commit.event(&commit.did, Position { time: commit.time?, seq: Some(commit.seq?) }))
}

impl Commit<'_> {
    fn event(&self, did: &str, position: Position) -> Frame {
        Frame::Event(position, self.change(did, position.time).unwrap_or(Change::Other))
    }

    fn change(&self, did: &str, time: Timestamp) -> Option<Change> {
        let uri = (self.collection == POSTS).then(|| Uri::of_post(did, &self.rkey))??;
        match &*self.operation {
            "create" => {
                let body = serde_json::from_str(self.record?.get())
                    .inspect_err(|error| tracing::debug!("{uri} is no post: {error}"))
                    .ok()?;
                Some(Change::Created(Post { uri, time, body }))
            }
            "delete" => Some(Change::Deleted(uri)),
            _ => None,
        }
    }
}
