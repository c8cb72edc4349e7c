//! Bluesky on loopback: any number of Jetstream servers, an AppView, a PDS and Constellation, all
//! showing one network. A request that the real service would not understand fails the test.
#![allow(clippy::unwrap_used)]

mod jetstream;
mod xrpc;

use std::{collections::BTreeMap, path::Path, sync::Arc};

use serde_json::{Value, json};
use tidings_core::Clock;
use tidings_testkit::fake_http::FakeHttp;
use tokio::sync::watch;

pub use self::jetstream::{FakeJetstream, Mood, v1_frame, v2_frame};

pub const AGENT: &str = "did:plc:agent";
pub const APP_PASSWORD: &str = "abcd-efgh-ijkl-mnop";
const POSTS: &str = "app.bsky.feed.post";
const CID: &str = "bafyreidk3axrlqsitchiztws5vvels6zunnbink252qxilhyp5tuzpty5m";

/// The account `did:plc:NAME` has the handle `NAME.test` until it is given another profile.
pub struct FakeBluesky {
    /// It is also the PDS.
    pub appview: FakeHttp,
    pub constellation: FakeHttp,
    network: watch::Sender<Network>,
    clock: Arc<dyn Clock>,
}

/// How an HTTP service is doing.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Service {
    #[default]
    Up,
    Failing(u16),
    Stalled,
}

#[derive(Default)]
struct Network {
    /// As v1 sends them. A string is sent as it is, to whoever is at that point.
    events: Vec<Value>,
    /// How many of them are too old to be replayed.
    expired: usize,
    latest_time: i64,
    /// The records that the AppView has, by URI.
    posts: BTreeMap<String, Value>,
    profiles: BTreeMap<String, Value>,
    appview: Service,
    constellation: Service,
}

impl FakeBluesky {
    pub async fn start(clock: Arc<dyn Clock>) -> Self {
        let network = watch::Sender::<Network>::default();
        let [one, other] = [network.subscribe(), network.subscribe()];
        Self {
            appview: FakeHttp::start(move |request| xrpc::appview(&one.borrow(), request)).await,
            constellation: FakeHttp::start(move |request| {
                xrpc::backlinks(&other.borrow(), request)
            })
            .await,
            network,
            clock,
        }
    }

    /// Starts a server, which numbers the events from `first_seq`.
    pub async fn jetstream(&self, first_seq: u64) -> FakeJetstream {
        FakeJetstream::start(self.network.clone(), first_seq).await
    }

    /// The settings that point a source at the fake, with `more` laid over them.
    pub fn settings(&self, endpoint: impl Into<Value>, more: &Value) -> Value {
        let mut settings = json!({
            "jetstream_endpoint": endpoint.into(),
            "appview_url": self.appview.url(),
            "constellation_url": self.constellation.url(),
        });
        settings.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        settings
    }

    /// Returns the URI of the post. `record` is its text, or its fields.
    pub fn post(&self, did: &str, record: impl Into<Value>) -> String {
        let key = format!("3k{:011}", self.network.borrow().events.len());
        let mut record = fields(record.into());
        record["$type"] = POSTS.into();
        record["createdAt"] = record.get("createdAt").cloned().unwrap_or(json!(self.clock.now()));
        let uri = format!("at://{did}/{POSTS}/{key}");
        self.index(&uri, record.clone());
        self.commit(did, json!({"operation": "create", "rkey": key, "record": record, "cid": CID}));
        uri
    }

    pub fn reply(&self, did: &str, parent: &str, record: impl Into<Value>) -> String {
        let root = self.network.borrow().posts[parent].pointer("/reply/root").cloned();
        let (mut record, parent) = (fields(record.into()), json!({"uri": parent, "cid": CID}));
        record["reply"] = json!({"root": root.unwrap_or(parent.clone()), "parent": parent});
        self.post(did, record)
    }

    pub fn delete(&self, uri: &str) {
        self.network.send_modify(|network| drop(network.posts.remove(uri)));
        self.commit(author(uri), json!({"operation": "delete", "rkey": uri.rsplit('/').next()}));
    }

    /// Gives the AppView a post that Jetstream does not send.
    pub fn index(&self, uri: &str, record: Value) {
        self.network.send_modify(|network| drop(network.posts.insert(uri.into(), record)));
    }

    pub fn set_profile(&self, did: &str, profile: Value) {
        self.network.send_modify(|network| drop(network.profiles.insert(did.into(), profile)));
    }

    pub fn send_junk(&self, frame: &str) {
        self.network.send_modify(|network| network.events.push(frame.into()));
    }

    /// Sends a capture of v1 events, one a line, in the order of their times.
    pub fn replay(&self, capture: &Path) {
        let lines = std::fs::read_to_string(capture).unwrap();
        let mut events: Vec<Value> = lines.lines().map(|line| line.parse().unwrap()).collect();
        events.sort_by_key(|event| event["time_us"].as_i64());
        self.network.send_modify(|network| {
            network.latest_time = events.last().unwrap()["time_us"].as_i64().unwrap();
            network.events.extend(events);
        });
    }

    /// Puts every event so far outside the window that is replayed.
    pub fn expire_events(&self) {
        self.network.send_modify(|network| network.expired = network.events.len());
    }

    pub fn set_appview(&self, service: Service) {
        self.network.send_modify(|network| network.appview = service);
    }

    pub fn set_constellation(&self, service: Service) {
        self.network.send_modify(|network| network.constellation = service);
    }

    fn commit(&self, did: &str, mut commit: Value) {
        (commit["rev"], commit["collection"]) = ("3mpt2rahfwwcf".into(), POSTS.into());
        self.network.send_modify(|network| {
            let time = self.clock.now().as_microsecond().max(network.latest_time + 1);
            network.latest_time = time;
            let event = json!({"did": did, "time_us": time, "kind": "commit", "commit": commit});
            network.events.push(event);
        });
    }
}

/// The fields of a post that starts with a mention of an account.
pub fn mentioning(did: &str, text: &str) -> Value {
    let handle = format!("@{}", handle(did));
    let feature = json!({"$type": "app.bsky.richtext.facet#mention", "did": did});
    let facet = json!({"index": {"byteStart": 0, "byteEnd": handle.len()}, "features": [feature]});
    json!({"text": format!("{handle} {text}"), "facets": [facet]})
}

fn fields(record: Value) -> Value {
    if record.is_string() { json!({"text": record}) } else { record }
}

fn author(uri: &str) -> &str {
    uri.split('/').nth(2).unwrap()
}

fn handle(did: &str) -> String {
    format!("{}.test", did.rsplit(':').next().unwrap())
}
