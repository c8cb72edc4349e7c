//! The keys at the top of the config.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, de::IgnoredAny};
use tidings_core::{OneOrMany, Secret};

use crate::{gateway, jobs, routes, sources::Common};

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Top {
    pub(crate) store: Option<Secret>,
    pub(crate) listen: Option<String>,
    /// A second address, which takes webhooks and nothing else.
    pub(crate) hooks_listen: Option<String>,
    #[serde(default)]
    pub(crate) allowed_hosts: OneOrMany<String>,
    pub(crate) timezone: Option<String>,
    #[serde(rename = "message_ttl_days")]
    _message_ttl_days: Option<f64>,
    #[serde(rename = "consumer_cursor_ttl_days")]
    _consumer_cursor_ttl_days: Option<f64>,
    pub(crate) max_deliveries: Option<std::num::NonZeroU32>,
    #[serde(default, rename = "model")]
    #[schemars(with = "Option<tidings_engine::model::ModelConfig>")]
    _model: Option<IgnoredAny>,
    #[serde(default, rename = "sources")]
    #[schemars(with = "BTreeMap<String, Common>")]
    _sources: Option<BTreeMap<String, IgnoredAny>>,
    #[serde(default)]
    pub(crate) consumers: BTreeMap<String, routes::ConsumerConfig>,
    #[serde(default)]
    pub(crate) groups: BTreeMap<String, routes::GroupConfig>,
    #[serde(default, rename = "jobs")]
    #[schemars(with = "Vec<jobs::JobConfig>")]
    _jobs: Vec<IgnoredAny>,
    #[serde(default, rename = "notify")]
    #[schemars(with = "Option<jobs::ActionConfig>")]
    _notify: Option<IgnoredAny>,
    #[serde(default, rename = "gateway")]
    #[schemars(with = "Option<gateway::GatewaySection>")]
    _gateway: Option<IgnoredAny>,
}
