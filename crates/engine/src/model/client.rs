//! What both APIs share: retrying, and telling one failure from another.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use async_trait::async_trait;
use serde_json::Value;
use tidings_core::{Clock, Secret, text, time};
use tidings_io::{
    http::{self, Limits, Reply, Request, Url},
    tls::Trust,
};
use tidings_store::Usage;

use super::question::{Answer, Model, ModelError, Question};
use crate::inbox::estimate_tokens;

/// Callers set far shorter deadlines of their own.
const LIMITS: Limits = Limits { deadline: Duration::from_hours(1), reply_bytes: 8 << 20 };
const RETRIES: u32 = 2;
const FIRST_WAIT: Duration = Duration::from_millis(500);
/// A longer one would use up the caller's deadline, and is left to the caller.
const LONGEST_WAIT: Duration = Duration::from_secs(10);
/// For a limit that names no time, and for credit.
const UNSTATED_WAIT: Duration = Duration::from_mins(2);
const REASONING_TOKENS: u32 = 16_000;
const UNPAID: [&str; 8] = [
    "billing_",
    "insufficient_quota",
    "credit balance",
    "credits",
    "insufficient balance",
    "usage limit",
    "spend limit",
    "spending limit",
];

/// What differs between the APIs.
pub(super) trait Dialect: Send + Sync {
    fn body(&self, model: &str, question: &Question) -> Value;

    fn with_headers(&self, request: Request, key: Option<&str>) -> Request;

    /// `None` if it is not an answer of this API.
    fn read(&self, reply: &Value) -> Option<Completion>;

    /// Is told that a request was not understood, and returns whether it would now ask differently.
    fn adapts_to(&self, _request: &Value, _complaint: &str) -> bool {
        false
    }
}

pub(super) struct Completion {
    pub(super) text: String,
    /// Why it ended, unless it was complete.
    pub(super) stopped_by: Option<String>,
    pub(super) usage: Usage,
}

pub(super) struct Client {
    pub(super) http: http::Client,
    pub(super) dialect: Box<dyn Dialect>,
    pub(super) url: Url,
    pub(super) key: Option<Secret>,
    pub(super) name: String,
    pub(super) clock: Arc<dyn Clock>,
    /// Whether it has spent an answer's room on reasoning.
    pub(super) reasons: AtomicBool,
}

#[async_trait]
impl Model for Client {
    async fn ask(&self, question: &Question) -> Answer {
        let mut wasted = 0;
        if !self.reasons.load(Ordering::Relaxed) {
            match self.complete(question).await {
                Ok(first) if first.ran_out_reasoning() => wasted = first.usage.output_tokens,
                outcome => return outcome.map_or_else(Answer::from, |it| self.answer(it)),
            }
            self.reasons.store(true, Ordering::Relaxed);
        }
        let roomy =
            Question { max_tokens: question.max_tokens + REASONING_TOKENS, ..question.clone() };
        let mut answer =
            self.complete(&roomy).await.map_or_else(Answer::from, |it| self.answer(it));
        answer.usage.output_tokens += wasted;
        answer
    }
}

impl Completion {
    /// Whether it reached the limit, mostly with tokens that are not in its text.
    fn ran_out_reasoning(&self) -> bool {
        let unseen = self.usage.output_tokens > 2 * estimate_tokens(&self.text) as u64 + 64;
        matches!(self.stopped_by.as_deref(), Some("length" | "max_tokens"))
            && (unseen || self.text.trim().is_empty())
    }
}

impl Client {
    async fn complete(&self, question: &Question) -> Result<Completion, ModelError> {
        let (mut retries, mut has_adapted) = (0, false);
        loop {
            let body = self.dialect.body(question.model.as_ref().unwrap_or(&self.name), question);
            let request = Request::post(self.url.clone(), "application/json", body.to_string());
            let request = self.dialect.with_headers(request, self.key());
            let backoff = FIRST_WAIT * 2u32.pow(retries);
            let (error, wait) = match self.http.send(request).await {
                Ok(reply) if reply.is_success() => return self.completion(&reply),
                Ok(reply)
                    if matches!(reply.status, 400 | 422)
                        && !has_adapted
                        && self.dialect.adapts_to(&body, &reply.text()) =>
                {
                    has_adapted = true;
                    continue;
                }
                Ok(reply) => {
                    let (error, is_passing) = self.failure(&reply);
                    let advice =
                        reply.header("x-should-retry").and_then(|advice| advice.parse().ok());
                    (
                        error,
                        advice
                            .unwrap_or(is_passing)
                            .then(|| self.asked_wait(&reply).unwrap_or(backoff)),
                    )
                }
                Err(silence) => (ModelError::Unavailable(silence.to_string()), Some(backoff)),
            };
            match wait.filter(|&wait| wait <= LONGEST_WAIT && retries < RETRIES) {
                Some(wait) => self.clock.sleep_until(time::after(self.clock.now(), wait)).await,
                None => return Err(error),
            }
            retries += 1;
        }
    }

    pub(super) fn http(trust: Trust) -> http::Client {
        http::Client::new(trust, LIMITS)
    }

    fn key(&self) -> Option<&str> {
        self.key.as_ref().map(|key| key.expose().trim())
    }

    fn completion(&self, reply: &Reply) -> Result<Completion, ModelError> {
        let problem = "the model's server sent something that is not an answer; check model.api and model.base_url";
        let body = serde_json::from_slice(&reply.body).ok();
        body.and_then(|body| self.dialect.read(&body))
            .ok_or_else(|| ModelError::Unavailable(problem.into()))
    }

    fn answer(&self, Completion { text, stopped_by, usage }: Completion) -> Answer {
        let text = match stopped_by {
            Some(reason) => Err(format!("the model did not finish: {}", self.quote(&reason))),
            None if text.trim().is_empty() => Err("the model's answer is empty".into()),
            None => Ok(text),
        };
        Answer { text: text.map_err(ModelError::Unanswerable), usage }
    }

    /// With whether it is worth asking again at once.
    fn failure(&self, reply: &Reply) -> (ModelError, bool) {
        let body: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
        let error = &body["error"];
        let said =
            error["message"].as_str().or(error.as_str()).map_or_else(|| reply.text(), Into::into);
        let cause = format!("the model's server answered {}: {}", reply.status, self.quote(&said));
        // Anthropic tells of credit only in words, with the status of a bad request.
        let words = format!("{said} {} {}", error["type"], error["code"]).to_lowercase();
        let is_unpaid = reply.status == 402
            || reply.status < 500 && UNPAID.iter().any(|cue| words.contains(cue));
        let asked = self.asked_wait(reply).filter(|&wait| wait > LONGEST_WAIT);
        let wait = asked.unwrap_or(UNSTATED_WAIT);
        let remedy = match (reply.status, asked) {
            _ if is_unpaid => {
                return (
                    ModelError::Wait {
                        cause: format!("{cause}; check the account's billing"),
                        wait,
                    },
                    false,
                );
            }
            (401 | 403, _) => "check model.api_key",
            (300..=399 | 404 | 405, _) => "check model.name and model.base_url",
            (429, _) | (408 | 409 | 500.., Some(_)) => {
                return (ModelError::Wait { cause, wait }, true);
            }
            (408 | 409 | 500.., None) => return (ModelError::Unavailable(cause), true),
            _ => return (ModelError::Unanswerable(cause), false),
        };
        (ModelError::Fix { cause, remedy: remedy.into() }, false)
    }

    fn asked_wait(&self, reply: &Reply) -> Option<Duration> {
        let milliseconds = reply.header("retry-after-ms").and_then(|text| text.parse::<f64>().ok());
        milliseconds
            .and_then(|milliseconds| Duration::try_from_secs_f64(milliseconds / 1000.0).ok())
            .or_else(|| reply.retry_after(self.clock.now()))
    }

    /// Some servers repeat the key that they refuse.
    fn quote(&self, said: &str) -> String {
        let said = self.key().map_or_else(|| said.to_owned(), |key| said.replace(key, "[key]"));
        text::one_line(&text::shorten(&said, 300))
    }
}

/// A count that is missing or absurd is taken as none.
pub(super) fn tokens(count: &Value) -> u64 {
    count.as_u64().filter(|&count| count <= u32::MAX.into()).unwrap_or(0)
}
