//! The settings of a webhook.

use std::{collections::BTreeMap, sync::Arc};

use schemars::JsonSchema;
use serde::Deserialize;
use tidings_core::{Adapter, InvalidSetting, Secret, Setup, SourceConfig};
use tidings_io::standard_webhooks::Key;

use super::{
    Webhook,
    headers::{Headers, header_name},
    pointers::{Pointer, Pointers},
    signature::{Signature, mac},
};

const SAFE_SECRET_BYTES: usize = 16;
const MAKE_A_SECRET: &str = "make one with: openssl rand -hex 32";

/// Events that a service or a device posts to /hooks/NAME.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WebhookConfig {
    /// How the sender proves itself: standard (Standard Webhooks, the default), github, stripe,
    /// pagerduty, hmac, token or address.
    #[serde(default)]
    #[schemars(extend("x-offered" = true))]
    signature: Scheme,
    /// The secret that the sender has too.
    secret: Secret,
    /// The header that holds the hmac or the token: X-Signature or Authorization unless set.
    header: Option<String>,
    /// Where the JSON has its id, such as /id. The same id with other content is a new revision.
    id_pointer: Option<String>,
    /// Where the JSON has its summary, such as /title.
    summary_pointer: Option<String>,
    /// Where the JSON has what an agent should read, such as /message.
    content_pointer: Option<String>,
    /// Metadata for rules and agents: each key with where the JSON has its value.
    #[serde(default)]
    metadata_pointers: BTreeMap<String, String>,
    /// The header that is the same in each try of one delivery, if it is none of the usual ones.
    id_header: Option<String>,
    /// Metadata from headers: each key with the name of its header.
    #[serde(default)]
    metadata_headers: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Scheme {
    #[default]
    Standard,
    Github,
    Stripe,
    Pagerduty,
    Hmac,
    Token,
    Address,
}

impl SourceConfig for WebhookConfig {
    const TYPE: &'static str = "webhook";

    fn build(self, setup: &Setup) -> Result<Adapter, InvalidSetting> {
        let secret = self.secret.expose().trim();
        let signature = signature(self.signature, secret, self.header.as_deref())?;
        let warning = (secret.len() < SAFE_SECRET_BYTES)
            .then(|| format!("its secret is short enough to be guessed; {MAKE_A_SECRET}"));

        let pointer = |key, text: Option<String>| text.map(|text| Pointer::new(key, text));
        let metadata = self.metadata_pointers.into_iter();
        let pointers = Pointers {
            id: pointer("id_pointer", self.id_pointer).transpose()?,
            summary: pointer("summary_pointer", self.summary_pointer).transpose()?,
            content: pointer("content_pointer", self.content_pointer).transpose()?,
            metadata: metadata
                .map(|(key, text)| Ok((key, Pointer::new("metadata_pointers", text)?)))
                .collect::<Result<_, _>>()?,
        };
        let is_github = self.signature == Scheme::Github;
        let headers = Headers::new(self.id_header, self.metadata_headers, &signature)?;
        let own_id = match self.signature {
            Scheme::Stripe => Some("/id"),
            Scheme::Pagerduty => Some("/event/id"),
            _ => None,
        };
        let webhook =
            Webhook { signature, is_github, pointers, headers, own_id, clock: setup.clock.clone() };
        let warnings = warning.into_iter().collect();
        Ok(Adapter { receiver: Some(Arc::new(webhook)), warnings, ..Adapter::default() })
    }
}

fn signature(
    scheme: Scheme,
    secret: &str,
    header: Option<&str>,
) -> Result<Signature, InvalidSetting> {
    let header_or = |default| header_name("header", header.unwrap_or(default));
    match scheme {
        _ if header.is_some() && !matches!(scheme, Scheme::Hmac | Scheme::Token) => {
            Err(InvalidSetting::new("header", "it serves only `signature: hmac` and `token`"))
        }
        Scheme::Standard => Key::new(secret).map(Signature::Standard).map_err(|problem| {
            let others = "unless `signature` names another scheme";
            InvalidSetting::new("secret", format!("{others}, it {problem}"))
        }),
        _ if secret.is_empty() => {
            Err(InvalidSetting::new("secret", format!("it is empty; {MAKE_A_SECRET}")))
        }
        Scheme::Github => Ok(Signature::hmac("x-hub-signature-256".into(), secret)),
        Scheme::Stripe => Ok(Signature::Stripe(mac(secret))),
        Scheme::Pagerduty => Ok(Signature::PagerDuty(mac(secret))),
        Scheme::Address => Ok(Signature::Address(blake3::hash(secret.as_bytes()))),
        Scheme::Hmac => Ok(Signature::hmac(header_or("x-signature")?, secret)),
        Scheme::Token => Ok(Signature::token(header_or("authorization")?, secret)),
    }
}
