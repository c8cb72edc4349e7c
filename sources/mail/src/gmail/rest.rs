//! Gmail by its REST API.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use tidings_core::actions::{Threshold, Undone};
use tidings_core::{Clock, Login, Person, Secret, SourceError};
use tidings_io::{
    http::{Client, Limits, Reply, Request, Url},
    tls::Trust,
};

use super::{
    mailbox::{
        DEADLINE, Format, Labels, LabelsReply, Listed, Mailbox, Message, PUT_AWAY, Page,
        RATE_LIMIT_WAIT, REPLY_BYTES, SearchReply, number, parse,
    },
    quota::{Quota, cost},
};
use crate::{excerpt, oauth::OAuth};

/// The largest page that Gmail gives.
const PAGE_SIZE: (&str, &str) = ("maxResults", "500");
const DAILY_LIMIT_WAIT: Duration = Duration::from_hours(1);

pub(super) struct Rest {
    account: String,
    base: Url,
    http: Client,
    oauth: Arc<OAuth>,
    quota: Quota,
    clock: Arc<dyn Clock>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Profile {
    email_address: String,
    #[serde(deserialize_with = "number")]
    history_id: Option<u64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct HistoryReply {
    #[serde(default)]
    history: Vec<Change>,
    #[serde(deserialize_with = "number")]
    history_id: Option<u64>,
    next_page_token: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Change {
    messages_added: Vec<Changed>,
    messages_deleted: Vec<Changed>,
    labels_added: Vec<Changed>,
    labels_removed: Vec<Changed>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Changed {
    message: Listed,
    #[serde(default)]
    label_ids: Vec<String>,
}

#[derive(Default, Deserialize)]
struct ErrorReply {
    error: Problem,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Problem {
    message: String,
    errors: Vec<Reason>,
}

#[derive(Deserialize)]
struct Reason {
    reason: String,
}

impl Change {
    fn relabelled(&self) -> impl Iterator<Item = String> {
        [&self.labels_added, &self.labels_removed, &self.messages_deleted]
            .into_iter()
            .flatten()
            .map(|changed| changed.message.id.clone())
    }

    /// Spam and trash are passed over when they come, so mail that is taken out of them counts as new.
    fn arrivals(self) -> impl Iterator<Item = String> {
        let was_put_away =
            |changed: &Changed| changed.label_ids.iter().any(|it| PUT_AWAY.contains(&&**it));
        let rescued = self.labels_removed.into_iter().filter(was_put_away);
        self.messages_added.into_iter().chain(rescued).map(|changed| changed.message.id)
    }
}

#[async_trait]
impl Mailbox for Rest {
    async fn history_id(&self) -> Result<Option<u64>, SourceError> {
        let profile = self.get(self.url(&["profile"], &[], None), cost::PROFILE).await?;
        Ok(self.own(profile)?.history_id)
    }

    async fn history(&self, after: u64, page: Option<&str>) -> Result<Option<Page>, SourceError> {
        let query = [
            ("startHistoryId", &*after.to_string()),
            ("historyTypes", "messageAdded"),
            ("historyTypes", "messageDeleted"),
            ("historyTypes", "labelAdded"),
            ("historyTypes", "labelRemoved"),
            PAGE_SIZE,
        ];
        let reply = self.find(self.url(&["history"], &query, page), cost::HISTORY).await?;
        Ok(reply.map(|HistoryReply { history, history_id, next_page_token }| Page {
            relabelled: history.iter().flat_map(Change::relabelled).collect(),
            ids: history.into_iter().flat_map(Change::arrivals).collect(),
            next: next_page_token,
            history_id,
        }))
    }

    async fn search(&self, query: &str, page: Option<&str>) -> Result<Page, SourceError> {
        let url = self.url(&["messages"], &[("q", query), PAGE_SIZE], page);
        self.get::<SearchReply>(url, cost::SEARCH).await.map(Page::from)
    }

    async fn labels(&self) -> Result<Labels, SourceError> {
        let url = self.url(&["labels"], &[], None);
        self.get::<LabelsReply>(url, cost::LABELS).await.map(Labels::from)
    }

    async fn message(&self, id: &str, format: Format) -> Result<Option<Message>, SourceError> {
        let url = self.url(&["messages", id], &[("format", format.as_str())], None);
        self.find(url, cost::MESSAGE).await
    }

    async fn check(&self) -> Result<(), SourceError> {
        self.history_id().await.map(drop)
    }
}

#[async_trait]
impl Login for Rest {
    async fn log_in(&self, person: &dyn Person) -> Result<(), SourceError> {
        let login = self.oauth.authorize(person).await?;
        let reply =
            self.send(Request::get(self.url(&["profile"], &[], None)), &login.token()).await?;
        self.own(self.read(&reply)?)?;
        self.oauth.keep(login).await
    }
}

impl Rest {
    pub(super) fn new(
        account: String,
        base: Url,
        oauth: Arc<OAuth>,
        quota: Quota,
        clock: Arc<dyn Clock>,
    ) -> Self {
        let limits = Limits { deadline: DEADLINE, reply_bytes: REPLY_BYTES };
        Self { account, base, http: Client::new(Trust::default(), limits), oauth, quota, clock }
    }

    fn url(&self, path: &[&str], query: &[(&str, &str)], page: Option<&str>) -> Url {
        let mut url = self.base.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(["gmail", "v1", "users", "me"]).extend(path);
        }
        for (name, value) in query.iter().copied().chain(page.map(|page| ("pageToken", page))) {
            url.query_pairs_mut().append_pair(name, value);
        }
        url
    }

    async fn get<T: DeserializeOwned>(&self, url: Url, cost: u32) -> Result<T, SourceError> {
        self.read(&self.ask(url, cost).await?)
    }

    /// As `get`, for something that may be gone.
    async fn find<T: DeserializeOwned>(
        &self,
        url: Url,
        cost: u32,
    ) -> Result<Option<T>, SourceError> {
        let reply = self.ask(url, cost).await?;
        (reply.status != 404).then(|| self.read(&reply)).transpose()
    }

    /// It crosses the threshold once it has a token. What Gmail will not do is refused for good.
    pub(super) async fn post(
        &self,
        path: &[&str],
        body: Value,
        cost: u32,
        threshold: &dyn Threshold,
    ) -> Result<(), Undone> {
        self.quota.spend(cost).await;
        self.oauth.token(None).await?;
        threshold.cross().await?;
        let reply = self
            .authorized(Request::post(
                self.url(path, &[], None),
                "application/json",
                body.to_string(),
            ))
            .await?;
        match (reply.status, self.refusal(&reply)) {
            (200..300, _) => Ok(()),
            (400 | 404, SourceError::Retry(cause) | SourceError::Fix { cause, .. }) => {
                Err(Undone::Refused(cause))
            }
            (_, error) => Err(error.into()),
        }
    }

    async fn ask(&self, url: Url, cost: u32) -> Result<Reply, SourceError> {
        self.quota.spend(cost).await;
        self.authorized(Request::get(url)).await
    }

    /// A token can be withdrawn before it expires, so a refused one is renewed once.
    async fn authorized(&self, request: Request) -> Result<Reply, SourceError> {
        let token = self.oauth.token(None).await?;
        let reply = self.send(request.clone(), &token).await?;
        if reply.status != 401 {
            return Ok(reply);
        }
        self.send(request, &self.oauth.token(Some(&token)).await?).await
    }

    async fn send(&self, request: Request, token: &Secret) -> Result<Reply, SourceError> {
        let reply = self.http.send(request.bearer(token.expose())).await;
        reply.map_err(|error| SourceError::Retry(error.to_string()))
    }

    fn read<T: DeserializeOwned>(&self, reply: &Reply) -> Result<T, SourceError> {
        if reply.is_success() { parse(&reply.body, "Gmail") } else { Err(self.refusal(reply)) }
    }

    fn refusal(&self, reply: &Reply) -> SourceError {
        // A proxy's error page is not JSON, and its status then has to do.
        let ErrorReply { error } = serde_json::from_slice(&reply.body).unwrap_or_default();
        let reason = error.errors.first().map_or("", |first| &first.reason);
        let said = excerpt(&format!("{} {reason} {}", reply.status, error.message));
        let cause = format!("Gmail answered for {}: {said}", self.account);
        let named = error
            .message
            .split_once("Retry after ")
            .and_then(|(_, rest)| rest.split(' ').next()?.trim_end_matches('.').parse().ok());
        let now = self.clock.now();
        let asked =
            reply.retry_after(now).or(named.map(|until| tidings_core::time::between(now, until)));
        let remedy = match (reply.status, reason) {
            (403, "dailyLimitExceeded") => {
                return SourceError::Wait { cause, wait: asked.unwrap_or(DAILY_LIMIT_WAIT) };
            }
            (429, _) | (403, "rateLimitExceeded" | "userRateLimitExceeded") => {
                return SourceError::Wait { cause, wait: asked.unwrap_or(RATE_LIMIT_WAIT) };
            }
            (401, _) => self.oauth.log_in_again.clone(),
            (403, "insufficientPermissions") => {
                format!("{}, and allow all that it asks for", self.oauth.log_in_again)
            }
            (403, "accessNotConfigured") => "enable the Gmail API in the client's project".into(),
            (403, _) => "ask the account's administrator to allow the OAuth client".into(),
            (300..=399 | 404, _) => "check `api_url`".into(),
            _ => return SourceError::Retry(cause),
        };
        SourceError::Fix { cause, remedy }
    }

    /// A browser that is signed in to several accounts makes it easy to pick the wrong one.
    fn own(&self, profile: Profile) -> Result<Profile, SourceError> {
        if profile.email_address.eq_ignore_ascii_case(&self.account) {
            return Ok(profile);
        }
        let found = excerpt(&profile.email_address);
        Err(SourceError::Fix {
            cause: format!("the login is for {found}, not {}", self.account),
            remedy: format!("sign in as {}, or set `account` to {found}", self.account),
        })
    }
}
