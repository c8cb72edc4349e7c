//! How a sender proves that it knows the secret. Every comparison takes constant time.

use data_encoding::{BASE64, HEXLOWER_PERMISSIVE};
use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use sha2::Sha256;
use tidings_core::Posted;
use tidings_io::standard_webhooks::Key;

/// That of the scheme's own libraries.
const TOLERANCE_SECONDS: u64 = 300;

/// Headers are named in lower case.
pub(super) enum Signature {
    Standard(Key),
    /// HMAC-SHA256 of the body.
    Hmac {
        header: String,
        mac: Hmac<Sha256>,
    },
    /// The secret itself.
    Token {
        header: String,
        hash: blake3::Hash,
    },
}

impl Signature {
    pub(super) fn hmac(header: String, secret: &str) -> Self {
        let mac = Hmac::new_from_slice(secret.as_bytes()).expect("HMAC takes a key of any length");
        Self::Hmac { header, mac }
    }

    pub(super) fn token(header: String, secret: &str) -> Self {
        Self::Token { header, hash: blake3::hash(secret.as_bytes()) }
    }

    /// Says what is wrong in words for the sender, with nothing of the request in them.
    pub(super) fn check(&self, posted: &Posted, now: Timestamp) -> Result<(), String> {
        let given =
            |name: &str| posted.header(name).ok_or_else(|| format!("the header {name} is missing"));
        let verdict = |name: &str, is_right: bool| {
            is_right
                .then_some(())
                .ok_or_else(|| format!("the header {name} does not fit the secret"))
        };
        match self {
            Self::Standard(key) => {
                let signatures = given("webhook-signature")?;
                let (id, sent_at) = (given("webhook-id")?, given("webhook-timestamp")?);
                verdict("webhook-signature", key.verifies(id, sent_at, &posted.body, signatures))?;
                check_age(sent_at, now)
            }
            Self::Hmac { header, mac } => {
                let written = given(header)?.trim_start_matches("sha256=").as_bytes();
                let hex = HEXLOWER_PERMISSIVE.decode(written);
                let signature = hex.or_else(|_| BASE64.decode(written)).unwrap_or_default();
                let mac = mac.clone().chain_update(&posted.body);
                verdict(header, mac.verify_slice(&signature).is_ok())
            }
            Self::Token { header, hash } => {
                verdict(header, blake3::hash(&token_in(given(header)?)) == *hash)
            }
        }
    }
}

fn check_age(sent_at: &str, now: Timestamp) -> Result<(), String> {
    if sent_at.parse().is_ok_and(|at: i64| at.abs_diff(now.as_second()) <= TOLERANCE_SECONDS) {
        return Ok(());
    }
    Err(format!(
        "webhook-timestamp is not within {TOLERANCE_SECONDS} seconds of the Unix time here; \
         sign each try anew, and check both clocks"
    ))
}

/// A bearer token, the password of a basic login, or else the whole value.
fn token_in(value: &str) -> Vec<u8> {
    let (scheme, credentials) = value.split_once(' ').unwrap_or_default();
    match scheme.to_ascii_lowercase().as_str() {
        "bearer" => credentials.trim().into(),
        "basic" => {
            let login = BASE64.decode(credentials.trim().as_bytes()).unwrap_or_default();
            login.splitn(2, |&byte| byte == b':').nth(1).unwrap_or_default().into()
        }
        _ => value.into(),
    }
}
