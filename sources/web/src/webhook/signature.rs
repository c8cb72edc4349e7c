//! How a sender proves that it knows the secret. Every comparison takes constant time.

use std::borrow::Cow;

use data_encoding::{BASE64, HEXLOWER_PERMISSIVE};
use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use percent_encoding::percent_decode_str;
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
    /// `t=TIME,v1=HEX`, over the time and the body.
    Stripe(Hmac<Sha256>),
    /// `v1=HEX` for each secret in use, over the body.
    PagerDuty(Hmac<Sha256>),
    /// The secret itself, as `?secret=` in the address.
    Address(blake3::Hash),
}

/// The header by which each kind of sender gives itself away, and the setting that it takes.
const SCHEMES: [(&str, &str); 5] = [
    ("webhook-signature", "standard"),
    ("svix-signature", "standard"),
    ("x-hub-signature-256", "github"),
    ("stripe-signature", "stripe"),
    ("x-pagerduty-signature", "pagerduty"),
];

pub(super) fn mac(secret: &str) -> Hmac<Sha256> {
    Hmac::new_from_slice(secret.as_bytes()).expect("HMAC takes a key of any length")
}

impl Signature {
    pub(super) fn hmac(header: String, secret: &str) -> Self {
        Self::Hmac { header, mac: mac(secret) }
    }

    pub(super) fn token(header: String, secret: &str) -> Self {
        Self::Token { header, hash: blake3::hash(secret.as_bytes()) }
    }

    /// Says what is wrong in words for the sender, with nothing of the request in them.
    pub(super) fn check(&self, posted: &Posted, now: Timestamp) -> Result<(), String> {
        let given = |name: &str| posted.header(name).ok_or_else(|| self.lacks(name, posted));
        let verdict = |name: &str, is_right: bool| {
            is_right
                .then_some(())
                .ok_or_else(|| format!("the header {name} does not fit the secret"))
        };
        match self {
            Self::Standard(key) => {
                let brand =
                    if posted.header("svix-signature").is_some() { "svix" } else { "webhook" };
                let [name, id, time] =
                    ["signature", "id", "timestamp"].map(|it| format!("{brand}-{it}"));
                let (signatures, id, sent_at) = (given(&name)?, given(&id)?, given(&time)?);
                verdict(&name, key.verifies(id, sent_at, &posted.body, signatures))?;
                check_age(&time, sent_at, now)
            }
            Self::Stripe(mac) => {
                let name = "stripe-signature";
                let sent_at = listed(given(name)?, "t=").next().unwrap_or_default();
                let mac = mac.clone().chain_update(sent_at).chain_update(".");
                verdict(name, has_fitting(given(name)?, &mac.chain_update(&posted.body)))?;
                check_age(name, sent_at, now)
            }
            Self::PagerDuty(mac) => {
                let name = "x-pagerduty-signature";
                verdict(name, has_fitting(given(name)?, &mac.clone().chain_update(&posted.body)))
            }
            Self::Address(hash) => {
                // Not as a form, where a secret's `+` would be a space.
                let secret = posted.query.split('&').find_map(|pair| pair.strip_prefix("secret="));
                let secret =
                    Cow::from(percent_decode_str(secret.ok_or("the address lacks ?secret=")?));
                (blake3::hash(&secret) == *hash)
                    .then_some(())
                    .ok_or("the address has the wrong secret".into())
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

    fn lacks(&self, name: &str, posted: &Posted) -> String {
        let is_own = |scheme| matches!(self, Self::Standard(_)) && scheme == "standard";
        match SCHEMES
            .iter()
            .find(|(header, scheme)| posted.header(header).is_some() && !is_own(*scheme))
        {
            Some((header, scheme)) => format!(
                "the header {name} is missing; for a sender of {header}, set `signature: {scheme}`"
            ),
            None => format!("the header {name} is missing"),
        }
    }
}

fn listed<'a>(header: &'a str, key: &'a str) -> impl Iterator<Item = &'a str> {
    header.split(',').filter_map(move |pair| pair.trim().strip_prefix(key))
}

fn has_fitting(header: &str, mac: &Hmac<Sha256>) -> bool {
    let mut signatures =
        listed(header, "v1=").flat_map(|hex| HEXLOWER_PERMISSIVE.decode(hex.as_bytes()));
    signatures.any(|signature| mac.clone().verify_slice(&signature).is_ok())
}

fn check_age(name: &str, sent_at: &str, now: Timestamp) -> Result<(), String> {
    if sent_at.parse().is_ok_and(|at: i64| at.abs_diff(now.as_second()) <= TOLERANCE_SECONDS) {
        return Ok(());
    }
    Err(format!(
        "{name} is not within {TOLERANCE_SECONDS} seconds of the Unix time here; \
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
