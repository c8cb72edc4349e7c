//! The settings of the `bluesky` source type.

use std::{collections::HashSet, path::PathBuf, sync::Arc, time::Duration};

use schemars::JsonSchema;
use serde::Deserialize;
use tidings_core::{
    Adapter, Fields, InvalidSetting, OneOrMany, Secret, Setup, SourceConfig, limits,
};
use tidings_io::{
    http::{Url, address_for_secrets},
    tls::Trust,
};

use crate::{
    appview::AppView,
    filter::Filter,
    hosts::Hosts,
    ids::is_did,
    jetstream::Endpoint,
    keywords::{KeywordMatch, Keywords},
    login::Login,
    stream::Bluesky,
    xrpc::Service,
};

const JETSTREAMS: [&str; 4] = [
    "wss://jetstream.us-east.bsky.network/subscribe",
    "wss://jetstream.us-west.bsky.network/subscribe",
    "wss://jetstream1.us-east.bsky.network/subscribe",
    "wss://jetstream2.us-west.bsky.network/subscribe",
];
const APPVIEW: &str = "https://public.api.bsky.app";
const CONSTELLATION: &str = "https://constellation.microcosm.blue";
const PDS: &str = "https://bsky.social";
const BATCH_SECONDS: u64 = 20;
/// An open batch holds the cursor back, and that must stay well within what a server replays.
const MOST_BATCH_SECONDS: u64 = 3600;

/// Posts on Bluesky as they are written, by keyword, author or mention.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct BlueskyConfig {
    /// Only posts with one of these words or phrases.
    #[schemars(extend("x-offered" = true))]
    pub keywords: OneOrMany<String>,
    /// How keywords and exclude_keywords match: word unless set, or substring.
    pub keyword_match: KeywordMatch,
    /// Only posts in these languages, such as en, which covers en-US.
    pub languages: OneOrMany<String>,
    /// The DIDs of accounts whose posts are kept whatever they are about.
    pub friends: OneOrMany<String>,
    /// Only posts by these DIDs.
    pub dids: OneOrMany<String>,
    /// Only posts that mention one of these DIDs.
    pub mentions: OneOrMany<String>,
    /// No post by these DIDs, and no reply below one.
    pub exclude_dids: OneOrMany<String>,
    /// No post with these words or phrases, and no reply below one.
    pub exclude_keywords: OneOrMany<String>,
    /// Whether mentions count from accounts that are in neither friends nor dids.
    pub allow_any_mentions: bool,
    /// Whether to keep only threads that the agent or a friend takes part in. It needs agent_did or
    /// handle.
    pub require_agent_participation: bool,
    /// The DID of the agent's own account.
    pub agent_did: Option<String>,
    /// The agent's handle, in place of agent_did. It logs in at each start, only to learn the DID.
    pub handle: Option<String>,
    /// An app password for that handle.
    pub app_password: Option<Secret>,
    /// How long the posts of one thread are collected: 20 unless set, and at most 3,600.
    pub batch_seconds: Option<u64>,
    /// A Jetstream address, or several to fail over between: Bluesky's own unless set. The path is
    /// /subscribe for v1, or /xrpc/network.bsky.jetstream.subscribeEvents for v2.
    pub jetstream_endpoint: OneOrMany<String>,
    /// Where threads and profiles come from: https://public.api.bsky.app unless set.
    pub appview_url: Option<String>,
    /// An independent index, asked only for require_agent_participation:
    /// https://constellation.microcosm.blue unless set.
    pub constellation_url: Option<String>,
    /// Where to log in: https://bsky.social unless set.
    pub pds_url: Option<String>,
    /// A PEM file of authorities to trust besides the platform's.
    pub ca_file: Option<PathBuf>,
}

impl SourceConfig for BlueskyConfig {
    const TYPE: &'static str = "bluesky";
    const KEPT_DAYS: u64 = limits::BRIEFLY_KEPT_DAYS;

    fn build(self, setup: &Setup) -> Result<Adapter, InvalidSetting> {
        let trust = match &self.ca_file {
            Some(path) => Trust::ca_file(&setup.path(path))
                .map_err(|error| InvalidSetting::new("ca_file", error))?,
            None => Trust::default(),
        };
        let service = |key, written: &Option<String>, default| {
            let base = address(key, written.as_deref(), default)?;
            if key == "pds_url" && self.app_password.is_some() {
                address_for_secrets(key, base.as_str(), default)?;
            }
            Ok(Service::new(base, &trust, setup.clock.clone()))
        };
        let appview = AppView {
            service: service("appview_url", &self.appview_url, APPVIEW)?,
            constellation: service("constellation_url", &self.constellation_url, CONSTELLATION)?,
        };
        let login = self.login(service("pds_url", &self.pds_url, PDS)?)?;
        let seconds = self.batch_seconds.unwrap_or(BATCH_SECONDS);
        if seconds > MOST_BATCH_SECONDS {
            let problem = format!("it must be {MOST_BATCH_SECONDS} or less");
            return Err(InvalidSetting::new("batch_seconds", problem));
        }
        let stream = Bluesky {
            hosts: Hosts::new(self.endpoints()?),
            filter: self.filter()?,
            login,
            appview: Arc::new(appview),
            window: Duration::from_secs(seconds),
            trust,
            clock: setup.clock.clone(),
        };
        Ok(Adapter {
            stream: Some(Arc::new(stream)),
            fields: Fields::only(&[
                "uris",
                "thread",
                "url",
                "authors",
                "sole_author",
                "participants",
                "handles",
            ])
            .and(&["languages", "mentions", "links", "tags", "context"])
            .of_types(&["bluesky_posts"]),
            warnings: self.doubts(),
            ..Adapter::default()
        })
    }
}

impl BlueskyConfig {
    fn endpoints(&self) -> Result<Vec<Endpoint>, InvalidSetting> {
        let written: Vec<&str> = self.jetstream_endpoint.0.iter().map(String::as_str).collect();
        let addresses = if written.is_empty() { JETSTREAMS.into() } else { written };
        let endpoints: Result<_, _> = addresses.into_iter().map(Endpoint::parse).collect();
        endpoints.map_err(|problem| InvalidSetting::new("jetstream_endpoint", problem))
    }

    fn login(&self, pds: Service) -> Result<Option<Login>, InvalidSetting> {
        let (key, problem) = match (&self.agent_did, &self.handle, &self.app_password) {
            (None, Some(handle), Some(password)) => {
                return Ok(Some(Login::new(pds, handle, password.clone())));
            }
            (None, None, None) if self.require_agent_participation => (
                "require_agent_participation",
                "it needs to know the agent; set agent_did, or handle and app_password",
            ),
            (_, None, None) => return Ok(None),
            (Some(_), ..) => ("agent_did", "a login only serves to find this; keep one of the two"),
            (None, Some(_), None) => ("handle", "it needs app_password, or set agent_did instead"),
            (None, None, Some(_)) => ("app_password", "it needs handle"),
        };
        Err(InvalidSetting::new(key, problem))
    }

    fn filter(&self) -> Result<Filter, InvalidSetting> {
        let dids = |key, written: &OneOrMany<String>| -> Result<HashSet<String>, _> {
            written.0.iter().map(|written| did(key, written)).collect()
        };
        let keywords = |key, written: &OneOrMany<String>| {
            Keywords::new(&written.0, self.keyword_match).map_err(|e| InvalidSetting::new(key, e))
        };
        Ok(Filter {
            agent: self.agent_did.as_ref().map(|written| did("agent_did", written)).transpose()?,
            exclude_dids: dids("exclude_dids", &self.exclude_dids)?,
            exclude_keywords: keywords("exclude_keywords", &self.exclude_keywords)?,
            friends: dids("friends", &self.friends)?,
            dids: dids("dids", &self.dids)?,
            mentions: dids("mentions", &self.mentions)?,
            keywords: keywords("keywords", &self.keywords)?,
            languages: self
                .languages
                .0
                .iter()
                .map(|tag| language(tag))
                .collect::<Result<_, _>>()?,
            allow_any_mentions: self.allow_any_mentions,
            require_agent_participation: self.require_agent_participation,
        })
    }

    fn doubts(&self) -> Vec<String> {
        let [keywords, dids, mentions] =
            [&self.keywords, &self.dids, &self.mentions].map(|list| !list.0.is_empty());
        let knows_agent = self.agent_did.is_some() || self.handle.is_some();
        let doubts = [
            (
                !(keywords || dids || mentions),
                "without keywords, dids or mentions, all of Bluesky matches: millions of posts a day",
            ),
            (
                mentions && !(dids || self.allow_any_mentions),
                "only friends will be heard, since others may not mention; set allow_any_mentions or dids",
            ),
            (
                self.allow_any_mentions && !(knows_agent || mentions),
                "allow_any_mentions has no account to go by; set agent_did or mentions",
            ),
        ];
        doubts.into_iter().filter(|(holds, _)| *holds).map(|(_, doubt)| doubt.into()).collect()
    }
}

fn address(key: &'static str, written: Option<&str>, default: &str) -> Result<Url, InvalidSetting> {
    let url = written.unwrap_or(default).parse::<Url>().ok();
    url.filter(|url| matches!(url.scheme(), "https" | "http") && !url.authority().contains('@'))
        .ok_or_else(|| InvalidSetting::new(key, format!("it must be an address like {default}")))
}

/// Both kinds of DID that Bluesky uses are in lower case.
fn did(key: &'static str, written: &str) -> Result<String, InvalidSetting> {
    let (written, lower) = (written.trim(), written.trim().to_ascii_lowercase());
    let is_caseless = ["did:plc:", "did:web:"].iter().any(|method| lower.starts_with(method));
    let did = if is_caseless { lower.replace("%3a", "%3A") } else { written.to_owned() };
    if is_did(&did) {
        return Ok(did);
    }
    let problem = format!(
        "{written:?} is not a DID, such as did:plc:…; to find a handle's, open \
         {APPVIEW}/xrpc/com.atproto.identity.resolveHandle?handle=HANDLE"
    );
    Err(InvalidSetting::new(key, problem))
}

fn language(written: &str) -> Result<String, InvalidSetting> {
    let tag = written.trim().to_ascii_lowercase().replace('_', "-");
    let is_subtag = |part: &str| {
        (1..=8).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_alphanumeric())
    };
    let first = tag.split('-').next().unwrap_or_default();
    let is_code = first.len() <= 3 && first.bytes().all(|byte| byte.is_ascii_lowercase());
    if is_code && tag.len() > 1 && tag.split('-').all(is_subtag) {
        return Ok(tag);
    }
    let problem = format!("{written:?} is not a language tag, such as en or pt-BR");
    Err(InvalidSetting::new("languages", problem))
}
