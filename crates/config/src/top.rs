//! The keys at the top of the config.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, de::IgnoredAny};
use tidings_core::{OneOrMany, Secret};

use crate::{gateway, jobs, routes, sources::Common};

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Top {
    /// A `postgres://` URL, or `sqlite` unless set.
    pub(crate) store: Option<Secret>,
    /// Where the daemon listens: 127.0.0.1:8900 unless set. Port 0 picks a free one.
    pub(crate) listen: Option<String>,
    /// A second address, which takes webhooks and nothing else.
    pub(crate) hooks_listen: Option<String>,
    /// Host names by which HTTP may be reached, besides localhost.
    #[serde(default)]
    pub(crate) allowed_hosts: OneOrMany<String>,
    /// For schedules, `today`, and times without an offset: the machine's unless set.
    pub(crate) timezone: Option<String>,
    /// How long a message is kept, read or not. Unless set, it depends on the source and its readers.
    #[serde(rename = "message_ttl_days")]
    _message_ttl_days: Option<f64>,
    /// How long an undeclared consumer may be idle: 90 unless set.
    #[serde(rename = "consumer_cursor_ttl_days")]
    _consumer_cursor_ttl_days: Option<f64>,
    /// How many leases may lapse before a message is a dead letter: 5 unless set.
    pub(crate) max_deliveries: Option<std::num::NonZeroU32>,
    #[serde(default, rename = "model")]
    #[schemars(with = "Option<tidings_engine::model::ModelConfig>")]
    _model: Option<IgnoredAny>,
    /// The sources, by name. Unless set, there is one push source, `local`.
    #[serde(default, rename = "sources")]
    #[schemars(with = "BTreeMap<String, Common>")]
    _sources: Option<BTreeMap<String, IgnoredAny>>,
    /// Consumers by name, each with the sources that it is subscribed to.
    #[serde(default)]
    pub(crate) consumers: BTreeMap<String, routes::ConsumerConfig>,
    /// Groups of consumers, by name.
    #[serde(default)]
    pub(crate) groups: BTreeMap<String, routes::GroupConfig>,
    /// What the daemon starts when there is something to read.
    #[serde(default, rename = "jobs")]
    #[schemars(with = "Vec<jobs::JobConfig>")]
    _jobs: Vec<IgnoredAny>,
    /// Where Tidings' own news goes: `run`, `webhook` or `chat`, as in a job.
    #[serde(default, rename = "notify")]
    #[schemars(with = "Option<jobs::ActionConfig>")]
    _notify: Option<IgnoredAny>,
    /// Makes the daemon a gateway, which collects for other agents.
    #[serde(default, rename = "gateway")]
    #[schemars(with = "Option<gateway::GatewaySection>")]
    _gateway: Option<IgnoredAny>,
}
