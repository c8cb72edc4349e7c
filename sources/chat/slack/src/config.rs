//! The settings of the `slack` source type.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use tidings_chat::{Grant, Router, Service};
use tidings_core::{Adapter, InvalidSetting, OneOrMany, Secret, Setup, SourceConfig};
use tidings_hosted::{GatewayConfig, Mode};
use tidings_io::http::address_for_secrets;

use crate::{
    api::Api, bot::Bot, events_api::EventsApi, files::SlackFiles, socket_mode::SocketMode,
    voice::Poster,
};

const SLACK_COM: &str = "https://slack.com/api";
pub(crate) const SERVICE: Service = Service {
    record_type: "slack_message",
    fields: &["thread_ts", "subtype"],
    conversations: "channels",
    users_key: "allow_users",
    is_id,
    assigns_names: true,
};

/// What a Slack app's bot hears in its channels and direct messages.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SlackConfig {
    /// The app's Bot User OAuth Token, which starts with xoxb-.
    #[schemars(extend("x-ask-if" = {"mode": [null, "poll", "socket"]}))]
    pub bot_token: Option<Secret>,
    /// For Socket Mode: an app-level token with connections:write, which starts with xapp-.
    #[schemars(extend("x-ask-if" = {"signing_secret": [null]}))]
    pub app_token: Option<Secret>,
    /// For the Events API, in place of app_token: the app's Signing Secret.
    pub signing_secret: Option<Secret>,
    /// Who may speak to the bot: member ids, handles or email addresses. Nobody unless set.
    #[serde(default)]
    #[schemars(extend("x-offered" = true))]
    pub allow_users: OneOrMany<String>,
    /// Which channels are collected. None unless set.
    #[serde(default)]
    pub source: Grant,
    /// The Web API, if it is not https://slack.com/api.
    pub api_url: Option<String>,
    /// Who connects to Slack: poll (this machine) unless set, or hosted (a gateway).
    #[serde(default)]
    pub mode: Mode,
    /// The gateway's url, and this agent's token there.
    pub gateway: Option<GatewayConfig>,
}

impl SourceConfig for SlackConfig {
    const TYPE: &'static str = "slack";
    const IS_CHAT: bool = true;

    fn build(self, setup: &Setup) -> Result<Adapter, InvalidSetting> {
        match self.mode {
            Mode::Poll => self.connect(setup),
            Mode::Hosted => self.hosted(setup),
        }
    }
}

impl SlackConfig {
    fn connect(self, setup: &Setup) -> Result<Adapter, InvalidSetting> {
        let base = address_for_secrets(
            "api_url",
            self.api_url.as_deref().unwrap_or(SLACK_COM),
            SLACK_COM,
        )?;
        let api = |key, token: Secret, prefix| {
            if !token.expose().contains(prefix) {
                let problem = format!("this is another kind of token; use the one with {prefix}");
                return Err(InvalidSetting::new(key, problem));
            }
            Ok(Arc::new(Api::new(base.clone(), key, &token, setup.clock.clone())))
        };
        let missing = || {
            InvalidSetting::new("bot_token", "it is missing; the app's settings in Slack show it")
        };
        let bot_token = self.bot_token.ok_or_else(missing)?;
        let files = Arc::new(SlackFiles::new(&base, &bot_token));
        let bot_api = api("bot_token", bot_token, "xoxb-")?;
        let router = Router::new(
            &setup.name,
            setup.clock.clone(),
            SERVICE,
            &self.allow_users.0,
            self.source,
        )?;
        let adapter = Adapter {
            files: Some(files),
            ..router.adapter(Arc::new(Poster::Direct(bot_api.clone())))
        };
        let bot = Bot::new(setup, bot_api, router);

        let given = |secret: Option<Secret>| secret.filter(|it| !it.expose().trim().is_empty());
        match (given(self.app_token), given(self.signing_secret)) {
            (Some(token), None) => {
                let stream = SocketMode::new(bot, api("app_token", token, "xapp-")?);
                Ok(Adapter { stream: Some(Arc::new(stream)), ..adapter })
            }
            (None, Some(secret)) => {
                let events = Arc::new(EventsApi::new(bot, secret));
                Ok(Adapter { stream: Some(events.clone()), receiver: Some(events), ..adapter })
            }
            (None, None) => Err(InvalidSetting::new(
                "app_token",
                "set app_token for Socket Mode, or signing_secret for the Events API",
            )),
            (Some(_), Some(_)) => Err(InvalidSetting::new(
                "signing_secret",
                "Slack sends events one way only; remove this for Socket Mode, or app_token for the Events API",
            )),
        }
    }
}

/// Whether it is written as Slack writes the id of a conversation or a member.
pub(crate) fn is_id(text: &str) -> bool {
    text.len() > 1
        && text.starts_with(['B', 'C', 'G', 'D', 'U', 'W'])
        && text.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit())
}
