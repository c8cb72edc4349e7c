//! Discord's REST API.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use jiff::Timestamp;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json, value::RawValue};
use tidings_chat::Downloads;
use tidings_core::{Clock, Files, Secret, SourceError, Unfetched, time};
use tidings_io::{
    http::{Client, Limits, Reply, Request, Url},
    tls::Trust,
};

use crate::wire::{Channel, Id, Object, Role};

/// The most that Discord gives at once.
pub(crate) const PAGE: usize = 100;

const LIMITS: Limits = Limits { deadline: Duration::from_secs(30), reply_bytes: 32 << 20 };
/// Discord turns away a bot whose agent has another form.
const USER_AGENT: &str = concat!("DiscordBot (tidings, ", env!("CARGO_PKG_VERSION"), ")");
/// Reading history meets a rate limit every few pages, so one this short is no failure.
const SHORT_WAIT: Duration = Duration::from_secs(10);
const SHORT_WAITS: usize = 3;

pub(crate) struct Api {
    client: Client,
    downloads: Downloads,
    base: Url,
    token: Secret,
    clock: Arc<dyn Clock>,
}

/// Discord's reason why an object is gone, or closed to the bot. Asking again would not help.
pub(crate) struct Denied(pub(crate) String);

pub(crate) type Answer<T> = Result<Result<T, Denied>, SourceError>;

#[derive(Deserialize)]
pub(crate) struct Gateway {
    pub(crate) url: String,
    pub(crate) session_start_limit: StartLimit,
}

#[derive(Deserialize)]
pub(crate) struct StartLimit {
    pub(crate) remaining: u64,
    /// In milliseconds.
    pub(crate) reset_after: u64,
}

#[derive(Deserialize)]
pub(crate) struct Application {
    pub(crate) id: Id,
    #[serde(default)]
    pub(crate) flags: u64,
}

#[derive(Deserialize)]
pub(crate) struct Threads {
    pub(crate) threads: Vec<Channel>,
    pub(crate) has_more: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Complaint {
    code: u32,
    message: String,
    /// In seconds.
    retry_after: Option<f64>,
}

impl Api {
    pub(crate) fn new(base: Url, token: Secret, clock: Arc<dyn Clock>) -> Self {
        let downloads = Downloads::new(&base, &["cdn.discordapp.com", "media.discordapp.net"]);
        Self { client: Client::new(Trust::default(), LIMITS), downloads, base, token, clock }
    }

    pub(crate) fn token(&self) -> &Secret {
        &self.token
    }

    /// Makes an address that Discord gave into one to dial, if it is as safe as the API's own.
    pub(crate) fn socket_url(&self, given: &str) -> Result<Url, SourceError> {
        let is_safe = |url: &Url| url.scheme() == "wss" || self.base.scheme() == "http";
        let mut url = given.parse().ok().filter(is_safe).ok_or_else(|| {
            SourceError::Retry(format!("Discord's gateway is no wss:// address: {given:?}"))
        })?;
        url.set_query(Some("v=10&encoding=json"));
        Ok(url)
    }

    pub(crate) async fn gateway(&self) -> Result<Gateway, SourceError> {
        self.get_own("gateway/bot").await
    }

    pub(crate) async fn application(&self) -> Result<Application, SourceError> {
        self.get_own("applications/@me").await
    }

    pub(crate) async fn guilds(&self) -> Result<Vec<Object>, SourceError> {
        self.get_own("users/@me/guilds").await
    }

    pub(crate) async fn roles(&self, guild: Id) -> Answer<Vec<Role>> {
        self.get(&format!("guilds/{guild}/roles"), None).await
    }

    pub(crate) async fn channel(&self, id: Id) -> Answer<Channel> {
        self.get(&format!("channels/{id}"), None).await
    }

    /// The only way to find a DM, since a bot cannot list them. The user is not notified.
    pub(crate) async fn direct_channel(&self, user: Id) -> Answer<Channel> {
        self.post("users/@me/channels", &json!({"recipient_id": user})).await
    }

    /// The oldest messages after one, newest first. They are left unread, since one may be odd.
    pub(crate) async fn history(&self, channel: Id, after: Id) -> Answer<Vec<Box<RawValue>>> {
        let query = format!("limit={PAGE}&after={after}");
        self.get(&format!("channels/{channel}/messages"), Some(&query)).await
    }

    /// Public threads, of which the last to be archived comes first.
    pub(crate) async fn archived(&self, channel: Id, before: Option<Timestamp>) -> Answer<Threads> {
        let before = before.map(|time| format!("&before={time}")).unwrap_or_default();
        let query = format!("limit={PAGE}{before}");
        self.get(&format!("channels/{channel}/threads/archived/public"), Some(&query)).await
    }

    pub(crate) async fn post<T: DeserializeOwned>(&self, path: &str, body: &Value) -> Answer<T> {
        let request = Request::post(self.url(path, None), "application/json", body.to_string());
        self.send(path, request).await
    }

    async fn get<T: DeserializeOwned>(&self, path: &str, query: Option<&str>) -> Answer<T> {
        self.send(path, Request::get(self.url(path, query))).await
    }

    /// Gets what every bot may have.
    async fn get_own<T: DeserializeOwned>(&self, path: &str) -> Result<T, SourceError> {
        let answer = self.get(path, None).await?;
        answer.map_err(|Denied(why)| bad_token(format!("Discord refused {path}: {why}")))
    }

    fn url(&self, path: &str, query: Option<&str>) -> Url {
        let mut url = self.base.clone();
        url.set_path(&format!("{}/v10/{path}", self.base.path().trim_end_matches('/')));
        url.set_query(query);
        url
    }

    async fn send<T: DeserializeOwned>(&self, path: &str, request: Request) -> Answer<T> {
        let request = request
            .header("authorization", format!("Bot {}", self.token.expose()))
            .header("user-agent", USER_AGENT);
        let mut waits = 0;
        loop {
            let reply = self.client.send(request.clone()).await;
            let reply = reply.map_err(|error| SourceError::Retry(error.to_string()))?;
            match read(path, &reply, self.clock.now()) {
                Err(SourceError::Wait { wait, .. })
                    if wait <= SHORT_WAIT && waits < SHORT_WAITS =>
                {
                    waits += 1;
                    self.clock.sleep_until(time::after(self.clock.now(), wait)).await;
                }
                answer => return answer,
            }
        }
    }
}

/// A file's address is signed, so it takes no token.
#[async_trait]
impl Files for Api {
    async fn fetch(&self, address: &str) -> Result<Vec<u8>, Unfetched> {
        Ok(self.downloads.get(address, None).await?.body)
    }
}

fn read<T: DeserializeOwned>(path: &str, reply: &Reply, now: Timestamp) -> Answer<T> {
    let retry = |what| Err(SourceError::Retry(format!("Discord's answer to {path} {what}")));
    if reply.is_cut {
        return retry(format!("is over {} MiB", LIMITS.reply_bytes >> 20));
    }
    if reply.is_success() {
        let read = serde_json::from_slice(&reply.body).map(Ok);
        return read.or_else(|error| retry(format!("cannot be read: {error}")));
    }
    // A proxy in front of Discord complains in HTML, which leaves only the status.
    let Complaint { code, message, retry_after } =
        serde_json::from_slice(&reply.body).unwrap_or_default();
    match (reply.status, code) {
        (401, _) => Err(bad_token("Discord refused the token".into())),
        (429, _) => {
            let exact = retry_after.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
            let wait = exact.or(reply.retry_after(now)).unwrap_or(Duration::from_mins(1));
            Err(SourceError::Wait { cause: format!("Discord limits the rate of {path}"), wait })
        }
        // Codes from 40000 to 49999 are about the request or the moment, and not about the object.
        (400 | 403 | 404, 10_000..40_000 | 50_000..) => Ok(Err(Denied(message))),
        (status, _) => retry(format!("is status {status} {message}").trim_end().to_owned()),
    }
}

pub(crate) fn bad_token(cause: String) -> SourceError {
    let remedy = "press Reset Token on the Bot page of the developer portal, and set bot_token";
    SourceError::Fix { cause, remedy: remedy.into() }
}
