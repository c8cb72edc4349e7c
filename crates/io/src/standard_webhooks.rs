//! The symmetric signatures of Standard Webhooks, for what Tidings posts and what it is posted.

use base64::{
    Engine as _,
    engine::general_purpose::{STANDARD, STANDARD_NO_PAD},
};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

const LEAST_KEY_BYTES: usize = 24;

#[derive(Clone)]
pub struct Key(Hmac<Sha256>);

/// Reads on from the name of the setting.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error(
    "must be whsec_ and {LEAST_KEY_BYTES} or more bytes in base64; \
     make one with: echo whsec_$(openssl rand -base64 32)"
)]
pub struct BadSecret;

impl Key {
    pub fn new(secret: &str) -> Result<Self, BadSecret> {
        let encoded = secret.trim().trim_start_matches("whsec_").trim_end_matches('=');
        let key = STANDARD_NO_PAD.decode(encoded).ok().filter(|key| key.len() >= LEAST_KEY_BYTES);
        key.and_then(|key| Hmac::new_from_slice(&key).ok()).map(Self).ok_or(BadSecret)
    }

    /// The value of `webhook-signature`, given those of `webhook-id` and `webhook-timestamp`.
    pub fn sign(&self, id: &str, timestamp: &str, body: &[u8]) -> String {
        format!("v1,{}", STANDARD.encode(self.mac(id, timestamp, body).finalize().into_bytes()))
    }

    /// Whether any signature in the list is this key's. A sender that changes keys lists two.
    pub fn verifies(&self, id: &str, timestamp: &str, body: &[u8], signatures: &str) -> bool {
        let mac = self.mac(id, timestamp, body);
        signatures
            .split(' ')
            .filter_map(|signature| STANDARD.decode(signature.strip_prefix("v1,")?).ok())
            .any(|signature| mac.clone().verify_slice(&signature).is_ok())
    }

    fn mac(&self, id: &str, timestamp: &str, body: &[u8]) -> Hmac<Sha256> {
        self.0.clone().chain_update(format!("{id}.{timestamp}.")).chain_update(body)
    }
}
