//! Calls to the Bot API, and what each of its errors asks for.
//!
//! The token is part of every address, so no address is ever logged or put in an error.

use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tidings_chat::Downloads;
use tidings_core::{
    Files, InvalidSetting, Secret, SourceError, Unfetched,
    text::{one_line, shorten},
};
use tidings_io::{
    http::{Client, Limits, Request, Url, address_for_secrets},
    tls::Trust,
};

/// How long Telegram may hold a poll, which is the most that it will.
pub(crate) const HOLD_SECONDS: u64 = 50;
const LIMITS: Limits =
    Limits { deadline: Duration::from_secs(HOLD_SECONDS + 20), reply_bytes: 64 << 20 };

pub(crate) struct Api {
    http: Client,
    downloads: Downloads,
    base: Url,
    token: Secret,
}

#[derive(Debug)]
pub(crate) enum Failure {
    /// The group that was named has become the supergroup with this id.
    Upgraded(i64),
    /// Telegram will not do this in that chat, for the reason given.
    Refused(String),
    Other(SourceError),
}

#[derive(Deserialize)]
struct Success<T> {
    result: T,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Refusal {
    error_code: Option<u16>,
    description: String,
    parameters: Parameters,
}

#[derive(Default, Deserialize)]
struct Parameters {
    retry_after: Option<u64>,
    migrate_to_chat_id: Option<i64>,
}

impl Api {
    pub(crate) fn new(base: &str, token: &Secret) -> Result<Self, InvalidSetting> {
        let base = address_for_secrets("api_url", base, "http://127.0.0.1:8081")?;
        let token = token.expose().trim();
        let fits = |it: char| it.is_ascii_alphanumeric() || ":_-".contains(it);
        if token.is_empty() || !token.chars().all(fits) {
            let problem = "it must be the token alone, like 123456:ABC-def, as @BotFather gave it";
            return Err(InvalidSetting::new("bot_token", problem));
        }
        let downloads = Downloads::new(&base, &[]);
        Ok(Self {
            http: Client::new(Trust::default(), LIMITS),
            downloads,
            base,
            token: Secret::new(token),
        })
    }

    /// A token starts with its bot's id.
    pub(crate) fn bot_id(&self) -> Option<i64> {
        self.token.expose().split_once(':')?.0.parse().ok()
    }

    pub(crate) async fn call<T: DeserializeOwned>(
        &self,
        method: &str,
        parameters: Value,
    ) -> Result<T, Failure> {
        let retry = |cause| Failure::Other(SourceError::Retry(cause));
        let mut url = self.base.clone();
        let folder = self.base.path().trim_end_matches('/');
        url.set_path(&format!("{folder}/bot{}/{method}", self.token.expose()));
        let request = Request::post(url, "application/json", parameters.to_string());
        let reply = self.http.send(request).await.map_err(|error| retry(error.to_string()))?;
        if reply.is_cut {
            let limit = LIMITS.reply_bytes >> 20;
            return Err(retry(format!("the answer to {method} is over {limit} MiB")));
        }
        match serde_json::from_slice::<Success<T>>(&reply.body) {
            Ok(success) if reply.is_success() => Ok(success.result),
            _ => {
                let refusal = serde_json::from_slice(&reply.body).unwrap_or_default();
                Err(self.judge(method, reply.status, refusal))
            }
        }
    }

    fn judge(&self, method: &str, status: u16, refusal: Refusal) -> Failure {
        let Some(code) = refusal.error_code else {
            let cause = format!("the answer to {method} (status {status}) is not the Bot API's");
            return Failure::Other(SourceError::Retry(cause));
        };
        let said = one_line(&refusal.description).replace(self.token.expose(), "[token]");
        let cause = format!("Telegram answered {method} with {code} {}", shorten(&said, 200));
        let Parameters { retry_after, migrate_to_chat_id } = refusal.parameters;
        Failure::Other(match (code, retry_after, migrate_to_chat_id) {
            (_, Some(seconds), _) => {
                SourceError::Wait { cause, wait: Duration::from_secs(seconds) }
            }
            (_, _, Some(id)) => return Failure::Upgraded(id),
            (400 | 403, ..) => return Failure::Refused(cause),
            (401 | 404, ..) => SourceError::Fix {
                cause,
                remedy: "set bot_token to the token that @BotFather shows for the bot".into(),
            },
            (409, ..) if said.contains("webhook") => webhook_conflict(cause),
            (409, ..) => SourceError::Retry(format!(
                "{cause}; another program reads with this token, so stop it or give Tidings a bot of its own"
            )),
            _ => SourceError::Retry(cause),
        })
    }
}

#[async_trait]
impl Files for Api {
    async fn fetch(&self, file_id: &str) -> Result<Vec<u8>, Unfetched> {
        let file: Value = self.call("getFile", json!({"file_id": file_id})).await.map_err(
            |failure| match failure {
                // Such as "file is too big", past 20 MB.
                Failure::Refused(cause) => Unfetched::ForGood(cause),
                other => Unfetched::ForNow(SourceError::from(other).to_string()),
            },
        )?;
        let (mut url, path) = (self.base.clone(), file["file_path"].as_str().unwrap_or_default());
        let folder = self.base.path().trim_end_matches('/');
        url.set_path(&format!("{folder}/file/bot{}/{path}", self.token.expose()));
        Ok(self.downloads.get(url.as_str(), None).await?.body)
    }
}

/// The webhook belongs to some other program, so it is not ours to delete.
pub(crate) fn webhook_conflict(cause: String) -> SourceError {
    let remedy =
        "give Tidings a bot of its own, or call deleteWebhook if nothing needs the webhook";
    SourceError::Fix { cause, remedy: remedy.into() }
}

impl From<Failure> for SourceError {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Upgraded(id) => Self::Fix {
                cause: format!("the group has become the supergroup {id}"),
                remedy: "write that id in the config".into(),
            },
            Failure::Refused(cause) => Self::Fix {
                cause,
                remedy: "check the chat's id, and that the bot is in it and not blocked".into(),
            },
            Failure::Other(error) => error,
        }
    }
}
