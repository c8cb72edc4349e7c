//! The `model:` section.

use std::{
    num::{NonZeroU32, NonZeroU64},
    path::PathBuf,
    sync::Arc,
};

use schemars::JsonSchema;
use serde::Deserialize;
use tidings_core::{InvalidSetting, Secret, Setup};
use tidings_io::{
    http::{Url, address_for_secrets},
    tls::Trust,
};

use super::{
    anthropic::Anthropic,
    client::{Client, Dialect},
    openai::OpenAi,
    question::Model,
};

/// The model that condenses, reads images and triages.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ModelConfig {
    /// Which API the server speaks: anthropic unless set, or openai for any server with Chat Completions.
    #[serde(default)]
    api: Api,
    /// The model's name at that server.
    name: String,
    /// The key, which a local server often does not need.
    api_key: Option<Secret>,
    /// The server's address, if it is not the vendor's.
    base_url: Option<String>,
    /// A PEM file of authorities to trust besides the platform's.
    ca_file: Option<PathBuf>,
    /// With openai: whether the server holds triage to its form. Small local models need it.
    #[serde(default)]
    json_schema: bool,
    /// Whether the scans and photos that come to any source go to it, to be read.
    #[serde(default, rename = "vision")]
    _vision: bool,
    /// How long condensing one record may take: 30 unless set. An image gets 2 minutes at least.
    pub timeout_seconds: Option<NonZeroU32>,
    /// Input and output tokens for a day of `timezone`: no limit unless set. Requests under way may overshoot it.
    pub daily_token_budget: Option<NonZeroU64>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Api {
    #[default]
    Anthropic,
    Openai,
}

impl ModelConfig {
    /// It does not dial out.
    pub fn build(&self, setup: &Setup) -> Result<Arc<dyn Model>, InvalidSetting> {
        let key = self.api_key.clone().filter(|key| !key.expose().trim().is_empty());
        if key.is_none() && self.base_url.is_none() {
            return Err(InvalidSetting::new(
                "api_key",
                "is missing; set it, or base_url for a local server",
            ));
        }
        if self.json_schema && self.api != Api::Openai {
            return Err(InvalidSetting::new("json_schema", "only `api: openai` takes this"));
        }
        let (dialect, vendor, path): (Box<dyn Dialect>, _, _) = match self.api {
            Api::Anthropic => (Box::new(Anthropic), "https://api.anthropic.com", "messages"),
            Api::Openai => (
                Box::new(OpenAi::new(
                    self.json_schema,
                    self.base_url.as_ref().is_none_or(|it| it.contains("openai.")),
                )),
                "https://api.openai.com",
                "chat/completions",
            ),
        };
        let mut url = Url::parse(self.base_url.as_deref().unwrap_or(vendor).trim())
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or_else(|| {
                InvalidSetting::new("base_url", "write an address such as http://127.0.0.1:8080/v1")
            })?;
        if key.is_some() || url.password().is_some() {
            address_for_secrets("base_url", url.as_str(), vendor)?;
        }
        // The two vendors disagree on whether a base includes the version, so users write both.
        let base = url.path().trim_end_matches('/');
        let lacks_version =
            base.is_empty() || (self.api == Api::Anthropic && !base.ends_with("/v1"));
        url.set_path(&format!("{base}{}/{path}", if lacks_version { "/v1" } else { "" }));

        let trust = self.ca_file.as_ref().map(|file| Trust::ca_file(&setup.path(file))).transpose();
        let trust = trust.map_err(|error| InvalidSetting::new("ca_file", error))?;
        Ok(Arc::new(Client {
            http: Client::http(trust.unwrap_or_default()),
            dialect,
            url,
            key,
            name: self.name.trim().to_owned(),
            clock: setup.clock.clone(),
            reasons: false.into(),
        }))
    }
}
