//! What both APIs share: retrying, and telling one failure from another.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use serde_json::Value;
use tidings_core::{Clock, Secret, text, time};
use tidings_io::{
    http::{self, Limits, Reply, Request, Url},
    tls::Trust,
};
use tidings_store::Usage;

use super::question::{Answer, Model, ModelError, Question};

/// Callers set far shorter deadlines of their own.
const LIMITS: Limits = Limits { deadline: Duration::from_hours(1), reply_bytes: 8 << 20 };
const RETRIES: u32 = 2;
const FIRST_WAIT: Duration = Duration::from_millis(500);
/// A service that asks for a longer wait is not waited for.
const LONGEST_WAIT: Duration = Duration::from_mins(1);

/// What differs between the APIs.
pub(super) trait Dialect: Send + Sync {
    fn body(&self, model: &str, question: &Question) -> Value;

    fn with_headers(&self, request: Request, key: Option<&str>) -> Request;

    /// `None` if it is not an answer of this API.
    fn read(&self, reply: &Value) -> Option<Completion>;

    /// Is told of a 400, and returns whether it would now ask differently.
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
}

#[async_trait]
impl Model for Client {
    async fn ask(&self, question: &Question) -> Answer {
        let mut retries = 0;
        loop {
            let body = self.dialect.body(question.model.as_ref().unwrap_or(&self.name), question);
            let request = Request::post(self.url.clone(), "application/json", body.to_string());
            let request = self.dialect.with_headers(request, self.key());
            let backoff = FIRST_WAIT * 2u32.pow(retries);
            let (error, wait) = match self.http.send(request).await {
                Ok(reply) if reply.is_success() => return self.answer(&reply),
                Ok(reply)
                    if reply.status == 400 && self.dialect.adapts_to(&body, &reply.text()) =>
                {
                    continue;
                }
                Ok(reply) => {
                    let error = self.failure(&reply);
                    let wait = is_worth_retrying(&reply, &error)
                        .then(|| self.asked_wait(&reply).unwrap_or(backoff));
                    (error, wait)
                }
                Err(silence) => (ModelError::Unavailable(silence.to_string()), Some(backoff)),
            };
            match wait.filter(|&wait| wait <= LONGEST_WAIT && retries < RETRIES) {
                Some(wait) => self.clock.sleep_until(time::after(self.clock.now(), wait)).await,
                None => return error.into(),
            }
            retries += 1;
        }
    }
}

impl Client {
    pub(super) fn http(trust: Trust) -> http::Client {
        http::Client::new(trust, LIMITS)
    }

    fn key(&self) -> Option<&str> {
        self.key.as_ref().map(|key| key.expose().trim())
    }

    fn answer(&self, reply: &Reply) -> Answer {
        let body = serde_json::from_slice(&reply.body).ok();
        let Some(Completion { text, stopped_by, usage }) =
            body.and_then(|body| self.dialect.read(&body))
        else {
            let problem = "the model's server sent something that is not an answer; check model.api and model.base_url";
            return ModelError::Unavailable(problem.into()).into();
        };
        let text = match stopped_by {
            Some(reason) => Err(format!("the model did not finish: {}", self.quote(&reason))),
            None if text.trim().is_empty() => Err("the model's answer is empty".into()),
            None => Ok(text),
        };
        Answer { text: text.map_err(ModelError::Unanswerable), usage }
    }

    fn failure(&self, reply: &Reply) -> ModelError {
        let body: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
        let error = &body["error"];
        let said =
            error["message"].as_str().or(error.as_str()).map_or_else(|| reply.text(), Into::into);
        let cause = format!("the model's server answered {}: {}", reply.status, self.quote(&said));
        let is_unpaid = error["type"] == "billing_error" || error["code"] == "insufficient_quota";
        let remedy = match reply.status {
            status if is_unpaid || status == 402 => "check the account's billing",
            401 | 403 => "check model.api_key",
            300..=399 | 404 | 405 => "check model.name and model.base_url",
            408 | 409 | 429 | 500.. => return ModelError::Unavailable(cause),
            _ => return ModelError::Unanswerable(cause),
        };
        ModelError::Fix { cause, remedy: remedy.into() }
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

fn is_worth_retrying(reply: &Reply, error: &ModelError) -> bool {
    let advice = reply.header("x-should-retry").and_then(|advice| advice.parse().ok());
    advice.unwrap_or(matches!(error, ModelError::Unavailable(_)))
}

/// A count that is missing or absurd is taken as none.
pub(super) fn tokens(count: &Value) -> u64 {
    count.as_u64().filter(|&count| count <= u32::MAX.into()).unwrap_or(0)
}
