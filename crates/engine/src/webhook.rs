//! Posts JSON, signed by the Standard Webhooks scheme.

use std::time::Duration;

use jiff::Timestamp;
use tidings_core::{Secret, text};
use tidings_io::{
    http::{Client, Limits, Request, Url, address_for_secrets},
    program::{OUTPUT_BYTES, Outcome},
    standard_webhooks::Key,
    tls::Trust,
};

/// The deadline is the job's own, which comes as `stop`.
const LIMITS: Limits = Limits { deadline: Duration::MAX, reply_bytes: OUTPUT_BYTES };

/// An address to post to. It has no `Debug`, since many such addresses are secrets themselves.
#[derive(Clone)]
pub struct Webhook {
    url: Url,
    key: Key,
    client: Client,
}

impl Webhook {
    /// Says what is wrong with the address or the secret, showing neither.
    pub fn new(url: &Secret, secret: &Secret) -> Result<Self, String> {
        let url =
            Url::parse(url.expose()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        // The key only signs, but the address may itself be the credential.
        if let Some(url) =
            url.as_ref().filter(|url| url.authority().contains('@') || url.query().is_some())
        {
            address_for_secrets("url", url.as_str(), "").map_err(|invalid| invalid.problem)?;
        }
        Ok(Self {
            url: url.ok_or("its url must start with http:// or https://")?,
            key: Key::new(secret.expose()).map_err(|problem| format!("its secret {problem}"))?,
            client: Client::new(Trust::default(), LIMITS),
        })
    }

    /// The host alone, which is safe to show.
    pub fn host(&self) -> &str {
        self.url.host_str().unwrap_or_default()
    }

    /// Any 2xx is success, and the reply's body is the output. `id` is the same on every retry.
    pub(crate) async fn post(
        &self,
        id: &str,
        now: Timestamp,
        body: String,
        stop: impl Future<Output = String>,
    ) -> Outcome {
        let timestamp = now.as_second().to_string();
        let signature = self.key.sign(id, &timestamp, body.as_bytes());
        let request = Request::post(self.url.clone(), "application/json", body)
            .header("webhook-id", id)
            .header("webhook-timestamp", timestamp)
            .header("webhook-signature", signature);
        let reply = tokio::select! {
            reply = self.client.send(request) => reply,
            reason = stop => return Outcome::failed(reason),
        };
        match reply {
            Ok(reply) if reply.is_success() => Outcome { output: reply.text(), error: None },
            Ok(reply) => {
                let said = text::one_line(&text::shorten(&reply.text(), 200));
                Outcome::failed(
                    format!("{} answered {} {said}", self.host(), reply.status).trim_end(),
                )
            }
            Err(error) => Outcome::failed(error),
        }
    }
}
