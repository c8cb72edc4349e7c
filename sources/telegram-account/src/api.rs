//! Typed calls with a deadline, and what each of Telegram's errors asks for.

use std::time::Duration;

use grammers_mtsender::{InvocationError, RpcError};
use grammers_tl_types::{Deserializable, RemoteCall};
use tidings_core::SourceError;
use tokio::time::{sleep, timeout};

use crate::{
    network::{AuthKey, Line},
    source::Settings,
};

const DEADLINE: Duration = Duration::from_mins(1);
/// A flood wait up to this is sat out once, so that a listing of many pages can reach its end.
const SHORT_WAIT: Duration = Duration::from_mins(1);
/// Where a new device starts. Telegram sends it on to the account's own.
const FIRST_DATA_CENTRE: i32 = 2;

pub(crate) struct Api {
    line: Box<dyn Line>,
    pub data_centre: i32,
    how_to_log_in: String,
}

#[derive(Debug)]
pub(crate) struct Failure {
    /// Telegram's own words, if it answered.
    pub refusal: Option<RpcError>,
    pub error: SourceError,
}

impl Api {
    pub(crate) fn open(settings: &Settings, key: Option<AuthKey>) -> Self {
        Self {
            line: settings.network.open(key),
            data_centre: key.map_or(FIRST_DATA_CENTRE, |key| key.data_centre),
            how_to_log_in: settings.how_to_log_in(),
        }
    }

    pub(crate) fn key(&self) -> Option<AuthKey> {
        self.line.key(self.data_centre)
    }

    pub(crate) async fn call<R: RemoteCall>(&self, request: R) -> Result<R::Return, Failure> {
        let request = request.to_bytes();
        let reply = match self.exchange(request.clone()).await {
            Err(Failure { error: SourceError::Wait { wait, .. }, .. }) if wait <= SHORT_WAIT => {
                sleep(wait).await;
                self.exchange(request).await
            }
            reply => reply,
        };
        R::Return::from_bytes(&reply?)
            .map_err(|error| Failure::retry(format!("cannot read Telegram's answer: {error}")))
    }

    async fn exchange(&self, request: Vec<u8>) -> Result<Vec<u8>, Failure> {
        let reply = timeout(DEADLINE, self.line.call(self.data_centre, request)).await;
        let late = |_| Failure::retry(format!("no answer from Telegram in {DEADLINE:?}"));
        reply.map_err(late)?.map_err(|error| match error {
            InvocationError::Rpc(refusal) => {
                Failure { error: self.judge(&refusal), refusal: Some(refusal) }
            }
            other => Failure::retry(format!("no answer from Telegram: {other}")),
        })
    }

    fn judge(&self, refusal: &RpcError) -> SourceError {
        let cause = format!("Telegram answered {} {}", refusal.code, refusal.name);
        let remedy = match (refusal.code, refusal.name.as_str(), refusal.value) {
            (420, _, Some(seconds)) => {
                return SourceError::Wait { cause, wait: Duration::from_secs(seconds.into()) };
            }
            (_, "AUTH_KEY_DUPLICATED", _) => format!(
                "it ends a login that is used in two places, so remove any copy and {}",
                self.how_to_log_in
            ),
            (303 | 401, ..) => self.how_to_log_in.clone(),
            (_, name, _) if name.contains("API_ID") => {
                "check api_id and api_hash against https://my.telegram.org/apps".into()
            }
            _ => return SourceError::Retry(cause),
        };
        SourceError::Fix { cause, remedy }
    }
}

impl Failure {
    fn retry(cause: String) -> Self {
        Self { refusal: None, error: SourceError::Retry(cause) }
    }

    /// Whether Telegram gave this name to it. A `*` at either end stands for anything.
    pub(crate) fn is(&self, name: &str) -> bool {
        self.refusal.as_ref().is_some_and(|refusal| refusal.is(name))
    }

    /// Whether Telegram no longer knows the position that it was asked to go on from.
    pub(crate) fn is_lost_position(&self) -> bool {
        self.is("PERSISTENT_TIMESTAMP_INVALID") || self.is("PERSISTENT_TIMESTAMP_EMPTY")
    }

    /// Whether the chat that was asked about is closed to the account.
    pub(crate) fn is_closed_chat(&self) -> bool {
        ["CHANNEL_*", "PEER_ID_INVALID", "USER_BANNED_IN_CHANNEL"].iter().any(|name| self.is(name))
    }

    /// Whether this one request failed, while others may well work.
    pub(crate) fn is_isolated(&self) -> bool {
        self.refusal.is_some() && matches!(self.error, SourceError::Retry(_))
    }
}

impl From<Failure> for SourceError {
    fn from(failure: Failure) -> Self {
        failure.error
    }
}
