//! The settings of a Discord bot.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use tidings_chat::{Grant, Router, Service};
use tidings_core::{Adapter, InvalidSetting, OneOrMany, Secret, Setup, SourceConfig};
use tidings_io::http::address_for_secrets;

use crate::{api::Api, bot::Bot, wire::Id};

const DISCORD_COM: &str = "https://discord.com/api";

const DISCORD: Service = Service {
    record_type: "discord_message",
    fields: &["guild_id", "thread_id", "reply_to_message_id"],
    conversations: "channels",
    users_key: "allow_users",
    is_id: |pattern| Id::written(pattern).is_some(),
    // A username is unique, but is free for anyone to take once it is given up.
    assigns_names: false,
};

/// A Discord bot, which collects channels and takes messages for an agent.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DiscordConfig {
    /// The token from the Bot page of your application in Discord's developer portal.
    pub bot_token: Secret,
    /// The ids of the users whose mentions and direct messages go to the live route. Nobody unless
    /// set.
    #[serde(default)]
    #[schemars(extend("x-offered" = true))]
    pub allow_users: OneOrMany<String>,
    /// What is collected.
    #[serde(default)]
    pub source: Grant,
    /// The address of the API, without a version: https://discord.com/api unless set.
    pub api_url: Option<String>,
}

impl SourceConfig for DiscordConfig {
    const TYPE: &'static str = "discord";
    const IS_CHAT: bool = true;

    fn build(self, setup: &Setup) -> Result<Adapter, InvalidSetting> {
        let base = address_for_secrets(
            "api_url",
            self.api_url.as_deref().unwrap_or(DISCORD_COM),
            DISCORD_COM,
        )?;
        let api = Arc::new(Api::new(base, token(&self.bot_token)?, setup.clock.clone()));
        let (users, channels) = (ids(&self.allow_users), ids(&self.source.allow_channels));
        let router = Router::new(
            &setup.name,
            setup.clock.clone(),
            DISCORD,
            &self.allow_users.0,
            self.source,
        )?;
        let adapter = Adapter { files: Some(api.clone()), ..router.adapter(api.clone()) };
        let (name, clock) = (setup.name.clone(), setup.clock.clone());
        let bot = Bot { name, api, router, clock, users, channels };
        Ok(Adapter { stream: Some(Arc::new(bot)), ..adapter })
    }
}

/// Takes a token also as it is written in a header.
fn token(written: &Secret) -> Result<Secret, InvalidSetting> {
    match written.expose().split_whitespace().collect::<Vec<_>>()[..] {
        [token] | ["Bot", token] if token.is_ascii() => Ok(Secret::new(token)),
        _ => {
            Err(InvalidSetting::new("bot_token", "paste the token alone, as the Bot page shows it"))
        }
    }
}

fn ids(patterns: &OneOrMany<String>) -> Vec<Id> {
    patterns.0.iter().filter_map(|pattern| Id::written(pattern)).collect()
}
