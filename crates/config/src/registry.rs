//! The source types. This is the one place that names the adapters.

use std::sync::Arc;

use schemars::{JsonSchema, Schema, generate::SchemaSettings};
use serde::Deserialize;
use tidings_content::mail::{ReadMail, Reader};
use tidings_core::{
    Adapter, Extras, InvalidSetting, Metadata, OneOrMany, Setup, SourceConfig, Suggestion,
};

use crate::{error::ConfigError, tree::Node};

/// The `type` of a source that a program has built itself.
pub const REGISTERED: &str = "registered";

pub const SOURCE_TYPES: &[SourceType] = &[
    #[cfg(feature = "mail")]
    SourceType::of::<tidings_mail::ImapConfig>(),
    #[cfg(feature = "mail")]
    SourceType::of::<tidings_mail::GmailConfig>(),
    SourceType::of::<tidings_github::GithubConfig>(),
    SourceType::of::<tidings_github::EventsConfig>(),
    SourceType::of::<tidings_github::ReposConfig>(),
    SourceType::of::<tidings_slack::SlackConfig>(),
    SourceType::of::<tidings_telegram_bot::BotConfig>(),
    #[cfg(feature = "telegram-account")]
    SourceType::of::<tidings_telegram_account::AccountConfig>(),
    SourceType::of::<tidings_discord::DiscordConfig>(),
    #[cfg(feature = "bluesky")]
    SourceType::of::<tidings_bluesky::BlueskyConfig>(),
    #[cfg(feature = "process")]
    SourceType::of::<tidings_process::ProcessConfig>(),
    #[cfg(feature = "process")]
    SourceType::of::<tidings_process::CommandConfig>(),
    #[cfg(feature = "web")]
    SourceType::of::<tidings_web::WebhookConfig>(),
    #[cfg(feature = "web")]
    SourceType::of::<tidings_web::FeedConfig>(),
    #[cfg(feature = "documents")]
    SourceType::of::<tidings_documents::FileConfig>(),
    SourceType::of::<PushConfig>(),
];

pub const REGISTERED_TYPE: SourceType = SourceType::of::<RegisteredConfig>();

pub struct SourceType {
    pub name: &'static str,
    pub schedule: &'static str,
    pub batch_size: usize,
    pub kept_days: u64,
    pub is_chat: bool,
    pub schema: fn() -> Schema,
    pub suggest: fn(&Metadata) -> Suggestion,
    /// Builds it from its part of the config, passing over the given keys of all sources.
    pub(crate) build: fn(&Node, &[String], &Setup) -> Result<Adapter, ConfigError>,
}

impl SourceType {
    const fn of<C: SourceConfig>() -> Self {
        Self {
            name: C::TYPE,
            schedule: C::SCHEDULE,
            batch_size: C::BATCH_SIZE,
            kept_days: C::KEPT_DAYS,
            is_chat: C::IS_CHAT,
            schema: schema_of::<C>,
            suggest: C::suggest,
            build: |node, common_keys, setup| {
                let config: C = node.read_beside(common_keys)?;
                config
                    .build(setup)
                    .map_err(|InvalidSetting { key, problem }| node.error_at(key, problem))
            },
        }
    }
}

pub fn schema_of<T: JsonSchema>() -> Schema {
    let mut settings = SchemaSettings::draft2020_12();
    settings.inline_subschemas = true;
    settings.into_generator().into_root_schema_for::<T>()
}

/// The keys of a schema's object, each with its own schema.
pub fn properties(schema: &Schema) -> impl Iterator<Item = (&String, &serde_json::Value)> {
    schema.get("properties").and_then(|properties| properties.as_object()).into_iter().flatten()
}

pub fn keys_of(schema: &Schema) -> Vec<String> {
    properties(schema).map(|(key, _)| key.clone()).collect()
}

/// A source that a program has built with the library.
#[derive(Deserialize, JsonSchema)]
struct RegisteredConfig {}

impl SourceConfig for RegisteredConfig {
    const TYPE: &'static str = REGISTERED;

    /// To any other process it is a source that collects nothing, and can be read.
    fn build(self, _: &Setup) -> Result<Adapter, InvalidSetting> {
        Ok(Adapter::default())
    }
}

/// Takes records from `tidings push` and over HTTP.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
struct PushConfig {
    /// For pushed mail: your own addresses. Mail from them wakes nobody.
    own_addresses: OneOrMany<String>,
    /// For pushed mail: the servers whose Authentication-Results are believed.
    trusted_receivers: OneOrMany<String>,
}

impl SourceConfig for PushConfig {
    const TYPE: &'static str = "push";
    const BATCH_SIZE: usize = 1000;

    fn build(self, setup: &Setup) -> Result<Adapter, InvalidSetting> {
        let reader = reader(&setup.name, self.own_addresses.0, self.trusted_receivers.0);
        let fields = reader.fields().among_others();
        Ok(Adapter {
            takes_pushes: true,
            fields,
            extras: Extras::of::<ReadMail>(Arc::new(move |raw| reader.read(raw))),
            ..Adapter::default()
        })
    }
}

/// For a source that has no way of its own to read a mail.
pub fn mail_reader(source: &str) -> Arc<ReadMail> {
    let reader = reader(source, Vec::new(), Vec::new());
    Arc::new(move |raw| reader.read(raw))
}

fn reader(source: &str, own_addresses: Vec<String>, trusted_receivers: Vec<String>) -> Reader {
    Reader {
        label: source.to_owned(),
        record_type: "mail_message",
        own_addresses,
        trusted_receivers,
    }
}
