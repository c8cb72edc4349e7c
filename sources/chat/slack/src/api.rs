//! The Web API, under one token.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, de::DeserializeOwned};
use tidings_core::{Clock, Secret, SourceError};
use tidings_io::{
    http::{Client, Limits, Reply, Request, Url},
    tls::Trust,
};

const LIMITS: Limits = Limits { deadline: Duration::from_secs(20), reply_bytes: 64 << 20 };
/// When Slack throttles without saying for how long.
const USUAL_WAIT: Duration = Duration::from_mins(1);

pub(crate) struct Api {
    client: Client,
    base: Url,
    /// The token's key in the config.
    key: &'static str,
    token: Secret,
    clock: Arc<dyn Clock>,
}

/// A failed call.
pub(crate) struct Failure {
    /// Slack's word for it, if Slack refused.
    pub(crate) code: String,
    pub(crate) error: SourceError,
}

impl From<SourceError> for Failure {
    fn from(error: SourceError) -> Self {
        Self { code: String::new(), error }
    }
}

impl From<Failure> for SourceError {
    fn from(failure: Failure) -> Self {
        failure.error
    }
}

/// What every reply has.
#[derive(Deserialize)]
struct Outcome {
    ok: bool,
    error: Option<String>,
    /// The scope that is missing.
    needed: Option<String>,
}

impl Api {
    pub(crate) fn new(base: Url, key: &'static str, token: &Secret, clock: Arc<dyn Clock>) -> Self {
        let token = Secret::new(token.expose().trim());
        Self { client: Client::new(Trust::default(), LIMITS), base, key, token, clock }
    }

    pub(crate) async fn call<T: DeserializeOwned>(
        &self,
        method: &str,
        arguments: &[(&str, &str)],
    ) -> Result<T, Failure> {
        Ok(read(method, &self.send(method, arguments).await?)?)
    }

    /// A reply that says `ok`.
    pub(crate) async fn send(
        &self,
        method: &str,
        arguments: &[(&str, &str)],
    ) -> Result<Reply, Failure> {
        let mut url = self.base.clone();
        url.set_path(&format!("{}/{method}", self.base.path().trim_end_matches('/')));
        let request = Request::form(url, arguments).bearer(self.token.expose());
        let reply = self.client.send(request).await;
        let reply = reply.map_err(|error| SourceError::Retry(error.to_string()))?;
        if reply.status == 429 {
            let wait = reply.retry_after(self.clock.now()).unwrap_or(USUAL_WAIT);
            return Err(
                SourceError::Wait { cause: format!("Slack throttles {method}"), wait }.into()
            );
        }
        match read(method, &reply)? {
            Outcome { ok: true, .. } => Ok(reply),
            Outcome { error, needed, .. } => Err(self.refusal(method, error, needed)),
        }
    }

    fn refusal(&self, method: &str, code: Option<String>, needed: Option<String>) -> Failure {
        let code = code.unwrap_or_default();
        let cause = format!("Slack refused {method}: {code}");
        let remedy = match code.as_str() {
            "not_authed"
            | "invalid_auth"
            | "account_inactive"
            | "token_revoked"
            | "token_expired"
            | "not_allowed_token_type"
            | "user_removed_from_team"
            | "team_disabled"
            | "forbidden_team" => {
                Some(format!("copy {} afresh from the app's settings in Slack", self.key))
            }
            "missing_scope" => Some(format!(
                "give the app the scope {}, and reinstall it",
                needed.as_deref().unwrap_or("that it lacks")
            )),
            "not_in_channel" | "channel_not_found" | "thread_not_found" => {
                Some("check the id, and invite the bot to the channel".into())
            }
            "channel_is_limited_access"
            | "access_denied"
            | "no_permission"
            | "ekm_access_denied" => Some("ask an admin of the workspace to let the app in".into()),
            "method_not_supported_for_channel_type" => {
                Some("use an ordinary channel or a direct message".into())
            }
            "is_archived" | "restricted_action" | "restricted_action_read_only_channel" => {
                Some("use a channel in which the bot may post".into())
            }
            _ => None,
        };
        let error = match remedy {
            Some(remedy) => SourceError::Fix { cause, remedy },
            None => SourceError::Retry(cause),
        };
        Failure { code, error }
    }
}

pub(crate) fn read<T: DeserializeOwned>(method: &str, reply: &Reply) -> Result<T, SourceError> {
    serde_json::from_slice(&reply.body).map_err(|error| {
        let problem = if reply.is_cut {
            format!("over {} MiB", LIMITS.reply_bytes >> 20)
        } else if reply.is_success() {
            format!("something unreadable ({error})")
        } else {
            format!("status {}", reply.status)
        };
        SourceError::Retry(format!("Slack answered {method} with {problem}"))
    })
}
