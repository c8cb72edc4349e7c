//! Calls a service that may be down, and leaves it alone while it is.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tidings_core::{Clock, text, time};
use tidings_io::{
    http::{Client, Limits, Request, Url},
    tls::Trust,
};
use tokio::sync::Mutex;

const LIMITS: Limits = Limits { deadline: Duration::from_secs(10), reply_bytes: 8 << 20 };
/// One failure may be the fault of one thread.
const FAILURES_TO_REST: u32 = 3;
const REST: Duration = Duration::from_secs(15);
const LONGEST_REST: Duration = Duration::from_mins(15);

/// Why a service gave no usable answer. It may well give one later.
pub(crate) struct Unavailable(pub(crate) String);

pub(crate) struct Service {
    base: Url,
    pub(crate) client: Client,
    clock: Arc<dyn Clock>,
    trouble: Mutex<Trouble>,
}

/// Without rests, a service that hangs would cost every batch a whole deadline.
#[derive(Default)]
struct Trouble {
    failures: u32,
    rests_until: Timestamp,
}

impl Service {
    pub(crate) fn new(base: Url, trust: &Trust, clock: Arc<dyn Clock>) -> Self {
        Self { base, client: Client::new(trust.clone(), LIMITS), clock, trouble: Mutex::default() }
    }

    pub(crate) fn host(&self) -> &str {
        self.base.authority()
    }

    pub(crate) fn url(&self, method: &str) -> Url {
        let mut url = self.base.clone();
        url.set_path(&format!("{}/xrpc/{method}", self.base.path().trim_end_matches('/')));
        url
    }

    /// `None` is a 400 of the service's own, by which it says that there is no such thing. That of a
    /// proxy is a failure, or else every reply would pass for one with nothing above it.
    pub(crate) async fn get<T: DeserializeOwned>(
        &self,
        method: &str,
        query: &[(&str, &str)],
    ) -> Result<Option<T>, Unavailable> {
        if self.clock.now() < self.trouble.lock().await.rests_until {
            return Err(Unavailable(format!("{} has just failed", self.host())));
        }
        let mut url = self.url(method);
        url.query_pairs_mut().extend_pairs(query);
        let reply = match self.client.send(Request::get(url)).await {
            Ok(reply) => reply,
            Err(silence) => return Err(self.failed(silence.to_string(), None).await),
        };
        let answer = match reply.status {
            200 => serde_json::from_slice(&reply.body).map(Some).map_err(|error| error.to_string()),
            400 if names_an_error(&reply.body) => Ok(None),
            status => Err(format!("status {status}")),
        };
        match answer {
            Ok(answer) => {
                self.trouble.lock().await.failures = 0;
                Ok(answer)
            }
            Err(problem) => {
                let problem = text::one_line(&text::shorten(&problem, 200));
                let asked = (reply.status == 429)
                    .then(|| reply.retry_after(self.clock.now()).unwrap_or(REST));
                Err(self.failed(format!("{} failed {method}: {problem}", self.host()), asked).await)
            }
        }
    }

    async fn failed(&self, cause: String, asked_to_wait: Option<Duration>) -> Unavailable {
        let mut trouble = self.trouble.lock().await;
        trouble.failures = trouble.failures.saturating_add(1);
        if trouble.failures == 1 {
            tracing::warn!("{cause}; Bluesky posts will lack context, or wait for it");
        }
        if let Some(rest) = asked_to_wait.or((trouble.failures >= FAILURES_TO_REST).then_some(REST))
        {
            trouble.rests_until = time::after(self.clock.now(), rest.min(LONGEST_REST));
        }
        Unavailable(cause)
    }
}

fn names_an_error(body: &[u8]) -> bool {
    serde_json::from_slice::<Value>(body).is_ok_and(|body| body["error"].is_string())
}
