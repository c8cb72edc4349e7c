//! What a reply that is no success means for the caller.

use std::{fmt::Display, time::Duration};

use jiff::Timestamp;
use serde_json::Value;
use tidings_core::{Secret, SourceError, text, time};
use tidings_io::http::{Reply, Url};

/// What GitHub asks for when a limit names no time. The engine's backoff grows from there.
const UNSTATED_WAIT: Duration = Duration::from_mins(1);

#[derive(Debug)]
pub(crate) enum Failure {
    /// This one thing is gone, forbidden or unusable, and asking again will not help.
    Refused(String),
    /// Nothing is known about the thing, so nothing may be concluded about it.
    Interrupted(SourceError),
}

impl Failure {
    pub(super) fn of(url: &Url, reply: &Reply, token: &Secret, now: Timestamp) -> Self {
        let body: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
        // A proxy may quote the request in its complaint.
        let said = body["message"].as_str().unwrap_or_default().replace(token.expose(), "[hidden]");
        let said = text::one_line(&text::shorten(&said, 200));
        let cause = format!("GitHub answered {} to {} {said}", reply.status, url.path());
        let cause = cause.trim_end().to_owned();
        match (reply.status, asked_wait(reply, &said, now)) {
            (403 | 429 | 500.., Some(wait)) => SourceError::Wait { cause, wait }.into(),
            (401, _) => {
                let remedy = "renew the token in `token` or GH_TOKEN, or run `gh auth login`";
                SourceError::Fix { cause, remedy: remedy.into() }.into()
            }
            (403 | 404 | 406 | 409 | 410 | 422 | 451, _) => match body["message"].is_string() {
                true => Self::Refused(cause),
                // GitHub always says why. A proxy's page tells nothing about the thing asked for.
                false => {
                    let doubt = "but not in its own words: check `api_url` and any proxy";
                    SourceError::Retry(format!("{cause}, {doubt}")).into()
                }
            },
            _ => SourceError::Retry(cause).into(),
        }
    }

    pub(super) fn unusable(url: &Url, problem: impl Display) -> Self {
        Self::Refused(format!("cannot use GitHub's reply to {}: {problem}", url.path()))
    }

    /// For what a source cannot do without: then a refusal is for a person to put right.
    pub(crate) fn or_fix(self, remedy: impl Into<String>) -> SourceError {
        match self {
            Self::Refused(cause) => SourceError::Fix { cause, remedy: remedy.into() },
            Self::Interrupted(error) => error,
        }
    }

    /// For what a record can do without: then a refusal is only noted in `missing`.
    pub(crate) fn tolerate<T>(
        outcome: Result<T, Self>,
        missing: &mut Vec<String>,
    ) -> Result<Option<T>, SourceError> {
        match outcome {
            Ok(found) => Ok(Some(found)),
            Err(Self::Refused(cause)) => {
                missing.push(cause);
                Ok(None)
            }
            Err(Self::Interrupted(error)) => Err(error),
        }
    }
}

impl From<SourceError> for Failure {
    fn from(error: SourceError) -> Self {
        Self::Interrupted(error)
    }
}

/// The primary limit says when it resets. A secondary one may say so only in words, and a 403
/// with neither is about permissions.
fn asked_wait(reply: &Reply, said: &str, now: Timestamp) -> Option<Duration> {
    let is_spent = reply.header("x-ratelimit-remaining") == Some("0");
    let until_reset = || {
        let reset = reply.header("x-ratelimit-reset").filter(|_| is_spent)?.parse().ok()?;
        Some(time::between(now, Timestamp::from_second(reset).ok()?) + Duration::from_secs(1))
    };
    let is_limit = is_spent || reply.status == 429 || said.to_lowercase().contains("rate limit");
    reply.retry_after(now).or_else(until_reset).or(is_limit.then_some(UNSTATED_WAIT))
}
