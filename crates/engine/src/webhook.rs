//! Posts JSON, signed by the Standard Webhooks scheme.

use std::time::Duration;

use base64::{Engine as _, engine::general_purpose::STANDARD};
use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use sha2::Sha256;
use tidings_core::{Secret, text};
use tidings_net::{
    http::{Client, Limits, Request, Url},
    tls::Trust,
};

use tidings_program::{OUTPUT_BYTES, Outcome};

/// The deadline is the job's own, which comes as `stop`.
const LIMITS: Limits = Limits { deadline: Duration::MAX, reply_bytes: OUTPUT_BYTES };

/// An address to post to. It has no `Debug`, since many such addresses are secrets themselves.
#[derive(Clone)]
pub struct Webhook {
    url: Url,
    signer: Hmac<Sha256>,
    client: Client,
}

impl Webhook {
    /// Says what is wrong with the address or the secret, showing neither.
    pub fn new(url: &Secret, secret: &Secret) -> Result<Self, String> {
        let url =
            Url::parse(url.expose()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let key = STANDARD
            .decode(secret.expose().trim_start_matches("whsec_"))
            .ok()
            .filter(|key| key.len() >= 24);
        let signer = key.and_then(|key| Hmac::new_from_slice(&key).ok());
        Ok(Self {
            url: url.ok_or("its url must start with http:// or https://")?,
            signer: signer.ok_or(
                "its secret must be whsec_ and 24 or more bytes in base64; \
                 make one with: echo whsec_$(openssl rand -base64 32)",
            )?,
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
        let signature = self.sign(id, &timestamp, &body);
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

    fn sign(&self, id: &str, timestamp: &str, body: &str) -> String {
        let signer =
            self.signer.clone().chain_update(format!("{id}.{timestamp}.")).chain_update(body);
        format!("v1,{}", STANDARD.encode(signer.finalize().into_bytes()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected value comes from the scheme's own Python library.
    #[test]
    fn signs_as_the_reference_library_does() {
        let secret =
            Secret::new(format!("whsec_{}", STANDARD.encode("inbox-test-key-0123456789abcdef!")));
        let webhook = Webhook::new(&Secret::new("http://127.0.0.1/"), &secret).unwrap();
        let signature = webhook.sign("msg_1", "1700000000", r#"{"type":"ping"}"#);
        assert_eq!(signature, "v1,tevMLk2LsFAqpuqQ52Fici5RGIAAQ/tlpineQZRccH0=");
    }
}
