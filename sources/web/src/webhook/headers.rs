//! What a request's headers say of its events.

use std::collections::BTreeMap;

use tidings_core::{InvalidSetting, Posted, Record};

use super::signature::Signature;

/// Each is the same in every try of one delivery.
const IDS: [&str; 5] =
    ["webhook-id", "svix-id", "x-github-delivery", "x-shopify-webhook-id", "idempotency-key"];
const EVENTS: [&str; 2] = ["x-shopify-topic", "x-gitlab-event"];

/// The owner's own choices, in lower case.
pub(super) struct Headers {
    id: Option<String>,
    metadata: BTreeMap<String, String>,
}

impl Headers {
    pub(super) fn new(
        id: Option<String>,
        metadata: BTreeMap<String, String>,
        signature: &Signature,
    ) -> Result<Self, InvalidSetting> {
        let public = |key, name: String| match (header_name(key, &name)?, signature) {
            (name, Signature::Token { header, .. }) if name == *header => Err(InvalidSetting::new(
                key,
                format!("{name} holds the secret, which agents must not see"),
            )),
            (name, _) => Ok(name),
        };
        let metadata =
            metadata.into_iter().map(|(key, name)| Ok((key, public("metadata_headers", name)?)));
        Ok(Self {
            id: id.map(|name| public("id_header", name)).transpose()?,
            metadata: metadata.collect::<Result<_, InvalidSetting>>()?,
        })
    }

    pub(super) fn delivery<'a>(&self, posted: &'a Posted) -> Option<&'a str> {
        let mut names = self.id.as_deref().into_iter().chain(IDS);
        names.find_map(|name| posted.header(name).filter(|id| !id.is_empty()))
    }

    pub(super) fn apply(&self, posted: &Posted, record: &mut Record) {
        let usual = EVENTS.into_iter().map(|name| ("event", name));
        for (key, name) in usual.chain(self.metadata.iter().map(|(key, name)| (&**key, &**name))) {
            record.metadata.extend(posted.header(name).map(|value| (key.into(), value.into())));
        }
    }
}

pub(super) fn header_name(key: &'static str, name: &str) -> Result<String, InvalidSetting> {
    let name = name.trim();
    if name.is_empty() || !name.chars().all(|it| it.is_ascii_alphanumeric() || "-_".contains(it)) {
        return Err(InvalidSetting::new(key, "it must be a name alone, such as X-Api-Key"));
    }
    Ok(name.to_ascii_lowercase())
}
