//! Learns the agent's DID by logging in. The session is not kept: all that is read is public.

use std::time::Duration;

use serde::Deserialize;
use serde_json::json;
use tidings_core::{Secret, SourceError, text};
use tidings_io::http::Request;
use tokio::sync::OnceCell;

use crate::{ids::is_did, xrpc::Service};

const WAIT_WHEN_LIMITED: Duration = Duration::from_mins(5);

pub(crate) struct Login {
    pds: Service,
    handle: String,
    password: Secret,
    /// Servers allow few logins a day, so a reconnection must not cost one.
    did: OnceCell<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Answer {
    did: String,
    message: String,
}

impl Login {
    pub(crate) fn new(pds: Service, handle: &str, password: Secret) -> Self {
        let handle = handle.trim().trim_start_matches('@').to_owned();
        Self { pds, handle, password, did: OnceCell::new() }
    }

    pub(crate) async fn did(&self) -> Result<String, SourceError> {
        self.did.get_or_try_init(|| self.log_in()).await.cloned()
    }

    async fn log_in(&self) -> Result<String, SourceError> {
        let body = json!({"identifier": self.handle, "password": self.password.expose().trim()});
        let url = self.pds.url("com.atproto.server.createSession");
        let sent = self.pds.client.send(Request::post(url, "application/json", body.to_string()));
        let reply = sent.await.map_err(|silence| SourceError::Retry(silence.to_string()))?;
        let Answer { did, message } = serde_json::from_slice(&reply.body).unwrap_or_default();
        let (host, status, message) = (self.pds.host(), reply.status, text::shorten(&message, 200));
        let cause = format!("{host} did not log {} in: {status} {message}", self.handle);
        match status {
            200 if is_did(&did) => Ok(did),
            429 => Err(SourceError::Wait { cause, wait: WAIT_WHEN_LIMITED }),
            500.. => Err(SourceError::Retry(cause)),
            _ => Err(SourceError::Fix {
                cause,
                remedy: "check handle, app_password and pds_url, or give agent_did instead".into(),
            }),
        }
    }
}
