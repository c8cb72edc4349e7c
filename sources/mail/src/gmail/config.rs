//! The settings of a `gmail` source.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use schemars::JsonSchema;
use serde::Deserialize;
use tidings_content::mail::{ReadMail, Reader};
use tidings_core::{
    Adapter, Extras, Holds, InvalidSetting, Login, OneOrMany, Secret, Setup, SourceConfig,
};
use tidings_io::{http::address_for_secrets, program::Program};

use super::actions::{self, GmailActions};
use super::{gog::Gog, mailbox::Mailbox, quota::Quota, records::Mapper, rest::Rest, source::Gmail};
use crate::letters::Sender;
use crate::{
    days,
    oauth::{self, Provider},
};

const API_URL: &str = "https://gmail.googleapis.com";

const LEAST_QUOTA: u32 = 600;

/// Mail from a Gmail or Google Workspace account.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GmailConfig {
    /// The account's main address, such as me@gmail.com.
    pub account: String,
    /// How Gmail is reached: api unless set, or gog if that program is logged in.
    #[serde(default)]
    pub via: Via,
    /// The ID of your OAuth client. At console.cloud.google.com, enable the Gmail API and create
    /// a client of type "Desktop app"; docs/sources/gmail.md has the steps.
    #[schemars(extend("x-ask-if" = {"via": [null, "api"]}))]
    pub client_id: Option<String>,
    /// The secret of that client.
    #[schemars(extend("x-ask-if" = {"via": [null, "api"]}))]
    pub client_secret: Option<Secret>,
    /// With gog: the program, if it is not on PATH.
    pub gog_path: Option<PathBuf>,
    /// With gog: the password of its keyring, if that is a file.
    pub keyring_password: Option<Secret>,
    /// With gog: its variables, besides those that a job gets.
    #[serde(default)]
    pub env: BTreeMap<String, Secret>,
    /// How many days of old mail the first run takes. With 0 it takes none.
    #[serde(default = "default_lookback")]
    pub initial_lookback_days: u16,
    /// How many days back it takes older mail as already read. `tidings add` writes 14.
    #[serde(default)]
    #[schemars(extend("x-when-added" = [14, "initial_lookback_days"]))]
    pub history_days: u16,
    /// The account's other addresses. Mail from them wakes nobody.
    #[serde(default)]
    pub own_addresses: OneOrMany<String>,
    /// The servers whose Authentication-Results are believed: mx.google.com unless set.
    #[serde(default = "default_receivers")]
    pub trusted_receivers: OneOrMany<String>,
    /// How many of Gmail's quota units it may use in a minute, at least 600.
    #[serde(default = "default_quota")]
    pub quota_per_minute: u32,
    /// The address of the Gmail API: Google's unless set.
    pub api_url: Option<String>,
    /// The address of the consent page: Google's unless set.
    pub auth_url: Option<String>,
    /// The address of the token service: Google's unless set.
    pub token_url: Option<String>,
}

/// How Gmail is reached.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Via {
    /// Directly, with a login that Tidings keeps.
    #[default]
    Api,
    /// Through the `gog` program, with its login.
    Gog,
}

fn default_lookback() -> u16 {
    1
}

fn default_receivers() -> OneOrMany<String> {
    OneOrMany(vec!["mx.google.com".into()])
}

fn default_quota() -> u32 {
    6_000
}

impl SourceConfig for GmailConfig {
    const TYPE: &'static str = "gmail";
    const BATCH_SIZE: usize = 20;

    fn build(self, setup: &Setup) -> Result<Adapter, InvalidSetting> {
        let account = &self.account;
        let is_odd = |c: char| c.is_whitespace() || c.is_control();
        if !account.contains('@') || account.starts_with('-') || account.contains(is_odd) {
            return Err(InvalidSetting::new("account", "give one address, such as me@gmail.com"));
        }
        if self.quota_per_minute < LEAST_QUOTA {
            let problem = format!("must be {LEAST_QUOTA} or more");
            return Err(InvalidSetting::new("quota_per_minute", problem));
        }
        let quota = Quota::new(self.quota_per_minute, setup.clock.clone());
        let (mailbox, rest): (Arc<dyn Mailbox>, _) = match self.via {
            Via::Gog => (Arc::new(self.gog(quota, setup)), None),
            Via::Api => {
                let rest = Arc::new(self.rest(quota, setup)?);
                (rest.clone(), Some(rest))
            }
        };

        let warnings = self.warnings();
        let mapper = Arc::new(Mapper(Reader {
            label: account.clone(),
            record_type: "gmail_message",
            own_addresses: [vec![account.clone()], self.own_addresses.0].concat(),
            trusted_receivers: self.trusted_receivers.0,
        }));
        let sender = Sender::new(&mapper.0.own_addresses);
        let fields =
            mapper.0.fields().and(&["labels"]).with("account", Holds::one_of([&*self.account], ""));
        let lookback = [self.initial_lookback_days, self.history_days].map(days);
        let pull = Gmail::new(self.account, mailbox, mapper.clone(), lookback, setup.clock.clone());
        Ok(Adapter {
            pull: Some(Arc::new(pull)),
            login: rest.clone().map(|rest| rest as Arc<dyn Login>),
            actions: rest.map(|rest| Arc::new(GmailActions { rest, sender }) as _),
            fields,
            extras: Extras::of::<ReadMail>(Arc::new(move |raw| mapper.sample(raw))),
            warnings,
            ..Adapter::default()
        })
    }
}

impl GmailConfig {
    fn rest(&self, quota: Quota, setup: &Setup) -> Result<Rest, InvalidSetting> {
        let oauth = oauth::Settings {
            provider: Provider::Google,
            account: &self.account,
            scope: actions::scope(&setup.permits),
            client_id: self.client_id.as_deref(),
            client_secret: self.client_secret.as_ref(),
            auth_url: self.auth_url.as_deref(),
            token_url: self.token_url.as_deref(),
        };
        let base = address_for_secrets(
            "api_url",
            self.api_url.as_deref().unwrap_or(API_URL),
            "https://example.net",
        )?;
        Ok(Rest::new(self.account.clone(), base, oauth.build(setup)?, quota, setup.clock.clone()))
    }

    fn gog(&self, quota: Quota, setup: &Setup) -> Gog {
        let password =
            self.keyring_password.clone().map(|word| ("GOG_KEYRING_PASSWORD".to_owned(), word));
        let program = Program {
            path: self.gog_path.as_ref().map_or_else(|| "gog".into(), |path| setup.path(path)),
            env: self.env.clone().into_iter().chain(password).collect(),
            ..Program::default()
        };
        Gog { program, account: self.account.clone(), quota }
    }

    fn warnings(&self) -> Vec<String> {
        let unused = match self.via {
            Via::Api if self.gog_path.is_some() || self.keyring_password.is_some() => {
                "gog_path and keyring_password do nothing without `via: gog`"
            }
            Via::Gog if self.client_id.is_some() || self.api_url.is_some() => {
                "client_id and api_url do nothing with `via: gog`"
            }
            _ => return Vec::new(),
        };
        vec![unused.into()]
    }
}
