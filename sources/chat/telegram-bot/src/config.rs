//! The settings of a `telegram_bot` source.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use tidings_chat::{Grant, Router, Service};
use tidings_core::{Adapter, InvalidSetting, OneOrMany, Secret, Setup, SourceConfig};

use crate::{api::Api, stream::Bot};

pub(crate) const TELEGRAM: Service = Service {
    record_type: "telegram_message",
    fields: &["reply_to_message_id", "message_thread_id", "forwarded_from"],
    conversations: "chats",
    users_key: "allowed_users",
    is_id,
    assigns_names: false,
};

/// A Telegram bot, which collects groups and channels and lets the people you name talk to an agent.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BotConfig {
    /// The token that @BotFather gave you. No other program may use it.
    pub bot_token: Secret,
    /// The numeric ids of those whose messages take the live route. Nobody unless set.
    #[serde(default)]
    #[schemars(extend("x-offered" = true))]
    pub allowed_users: OneOrMany<String>,
    /// Which groups and channels are collected.
    #[serde(default)]
    pub source: Grant,
    /// For a Bot API server of your own, such as http://127.0.0.1:8081.
    pub api_url: Option<String>,
}

impl SourceConfig for BotConfig {
    const TYPE: &'static str = "telegram_bot";
    const IS_CHAT: bool = true;

    fn build(self, setup: &Setup) -> Result<Adapter, InvalidSetting> {
        let base = self.api_url.as_deref().unwrap_or("https://api.telegram.org");
        let api = Arc::new(Api::new(base, &self.bot_token)?);
        let chats = self.source.allow_channels.0.clone();
        let router = Router::new(
            &setup.name,
            setup.clock.clone(),
            TELEGRAM,
            &self.allowed_users.0,
            self.source,
        )?;
        let adapter = Adapter { files: Some(api.clone()), ..router.adapter(api.clone()) };
        let bot = Bot {
            name: setup.name.clone(),
            api,
            router,
            chats,
            clock: setup.clock.clone(),
            profile: Default::default(),
        };
        Ok(Adapter { stream: Some(Arc::new(bot)), ..adapter })
    }
}

/// A number, or a pattern for the ids of groups such as `-100*`.
fn is_id(pattern: &str) -> bool {
    let of_groups = |rest: &str| rest.chars().all(|it| matches!(it, '0'..='9' | '*' | '?'));
    pattern.parse::<u64>().is_ok() || pattern.strip_prefix('-').is_some_and(of_groups)
}
