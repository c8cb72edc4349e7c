//! The settings of an `imap` source.

use std::{collections::HashSet, path::PathBuf, sync::Arc, time::Duration};

use schemars::JsonSchema;
use serde::Deserialize;
use tidings_content::mail::Reader;
use tidings_core::actions::Action;
use tidings_core::{
    Adapter, Extras, Holds, InvalidSetting, Metadata, OneOrMany, Secret, Setup, SourceConfig,
    Stream, Suggestion, guardrail::Rule,
};
use tidings_io::tls::Trust;
use tokio_rustls::rustls::pki_types::ServerName;

use super::actions::ImapActions;
use super::smtp::SmtpConfig;
use super::{
    idle::Idle,
    login::{Account, Credential},
    mailbox, providers,
    records::Mapper,
    run::Fetcher,
    source::Imap,
    vision::VisionConfig,
};
use crate::letters::Sender;
use crate::{
    days,
    oauth::{self, Provider},
};

const MAX_TIMEOUT_SECONDS: u64 = 600;

/// Mail from an IMAP account.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ImapConfig {
    /// The mail server, such as imap.example.net.
    pub host: String,
    /// The server's port: 993 unless set, or 143 with STARTTLS.
    pub port: Option<u16>,
    /// How the connection is encrypted: implicit unless set, or starttls. It always is.
    #[serde(default)]
    pub tls: Tls,
    /// A PEM file of authorities to trust besides the platform's.
    pub ca_file: Option<PathBuf>,
    /// In place of ca_file, a PEM file of the one certificate that the server must present.
    pub pinned_cert_file: Option<PathBuf>,
    /// The login name, usually the mail address.
    #[schemars(extend("x-argument" = "ADDRESS"))]
    pub username: String,
    /// The password. Most providers issue an app password for this.
    #[schemars(extend("x-ask-if" = {"oauth": [null]}))]
    pub password: Option<Secret>,
    /// In place of a password, who logs the account in: google or microsoft.
    pub oauth: Option<Provider>,
    /// With oauth: the ID of your OAuth client; docs/sources/imap.md says how to make one.
    #[schemars(extend("x-ask-if" = {"oauth": ["google", "microsoft"]}))]
    pub client_id: Option<String>,
    /// With oauth: the secret of that client, which Google needs and Microsoft does not.
    #[schemars(extend("x-ask-if" = {"oauth": ["google"]}))]
    pub client_secret: Option<Secret>,
    /// With oauth: the address of the consent page, the provider's unless set.
    pub auth_url: Option<String>,
    /// With oauth: the address of the token service, the provider's unless set.
    pub token_url: Option<String>,
    /// The mailbox to read, or several: INBOX and the sent mail unless set.
    #[serde(default)]
    pub mailbox: OneOrMany<String>,
    /// How many days of old mail the first run takes. With 0 it takes none.
    #[serde(default = "default_lookback")]
    pub initial_lookback_days: u16,
    /// How many days back it takes older mail as already read. `tidings add` writes 14.
    #[serde(default)]
    #[schemars(extend("x-when-added" = [14, "initial_lookback_days"]))]
    pub history_days: u16,
    /// Opens each summary: the username up to its @ unless set.
    pub label: Option<String>,
    /// Mail with any of these texts, in any letter case, has the metadata `matched`.
    #[serde(default)]
    pub r#match: MatchConfig,
    /// Has a model read its scans and photos, and with a prompt reword each matched mail.
    #[serde(default)]
    vision: VisionConfig,
    /// The servers whose Authentication-Results are believed, besides a well-known provider's own.
    #[serde(default)]
    pub trusted_receivers: OneOrMany<String>,
    /// The account's addresses besides its username. Mail from them wakes nobody.
    #[serde(default)]
    pub own_addresses: OneOrMany<String>,
    /// Whether the daemon stays connected, to hear of new mail at once.
    #[serde(default = "default_idle")]
    pub idle: bool,
    /// How long the server may stay silent when an answer is due, at most 600. A whole reply may
    /// take 15 times that.
    #[serde(default = "default_timeout")]
    pub timeout_seconds: u64,
    #[serde(default)]
    pub smtp: SmtpConfig,
}

/// How the connection is encrypted.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Tls {
    /// From the first byte.
    #[default]
    Implicit,
    /// After a plain greeting, and before the login.
    Starttls,
}

/// Mail is `matched` if it has any of these texts, in any letter case.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct MatchConfig {
    /// Texts to look for in the From header.
    pub sender_contains: OneOrMany<String>,
    /// Texts to look for in the name or Content-ID of an attachment.
    pub attachment_contains: OneOrMany<String>,
    /// Whether all other mail is dropped.
    pub only_matched: bool,
}

fn default_lookback() -> u16 {
    1
}

fn default_idle() -> bool {
    true
}

fn default_timeout() -> u64 {
    60
}

impl SourceConfig for ImapConfig {
    const TYPE: &'static str = "imap";
    const SCHEDULE: &'static str = "*/30 * * * *";
    const BATCH_SIZE: usize = 20;

    fn suggest(given: &Metadata) -> Suggestion {
        providers::suggest(given)
    }

    fn build(self, setup: &Setup) -> Result<Adapter, InvalidSetting> {
        let account = Arc::new(self.account(setup)?);
        let rules = self.r#match.rules()?;
        let mut warnings = self.warnings();
        let idle = self.idle.then(|| Arc::new(Idle(account.clone())) as Arc<dyn Stream>);
        let login = account.login();
        let [lookback, history] = [self.initial_lookback_days, self.history_days].map(days);

        let local_part = self.username.split('@').next().unwrap_or_default();
        let reader = Reader {
            label: self.label.unwrap_or_else(|| local_part.to_owned()),
            record_type: "imap_message",
            own_addresses: [vec![self.username.clone()], self.own_addresses.0].concat(),
            trusted_receivers: providers::receivers(&self.host, &self.username)
                .chain(self.trusted_receivers.0)
                .collect(),
        };
        let sender = Sender::new(&reader.own_addresses);
        if setup.permits.sends() || setup.permits.is_on(Action::Draft) {
            sender.usual().map_err(|problem| InvalidSetting::new("actions", problem))?;
        }
        let smtp = setup.permits.sends().then(|| self.smtp.build(&account, setup)).transpose()?;
        let actions = Arc::new(ImapActions { account: account.clone(), sender, smtp });
        let matched = match (&*self.r#match.sender_contains.0, &*self.r#match.attachment_contains.0)
        {
            ([], []) => Holds::one_of([false], "`match` has no text to look for"),
            _ => Holds::flag(),
        };
        let fields = (reader.fields())
            .with("account", Holds::one_of([&*self.username], ""))
            .with("label", Holds::one_of([&*reader.label], ""))
            .with(
                "mailbox",
                if account.finds_sent {
                    Holds::Text
                } else {
                    Holds::one_of(account.mailboxes.clone(), "`mailbox` names no other")
                },
            )
            .with("matched", matched)
            .with("seen", Holds::flag())
            .with("answered", Holds::flag())
            .with("flagged", Holds::mark());
        let mapper = Arc::new(Mapper { reader, account: self.username, matching: self.r#match });
        let mut extras = Extras::of(mapper.clone().for_samples(account.mailboxes[0].clone()));
        if let Some(pass) = self.vision.build(mapper.clone(), &mut warnings) {
            extras.put(pass);
        }
        let pull =
            Imap::new(Fetcher { account, mapper, lookback, history, clock: setup.clock.clone() });
        Ok(Adapter {
            pull: Some(Arc::new(pull)),
            stream: idle,
            actions: Some(actions),
            login,
            extras,
            fields,
            rules,
            warnings,
            ..Adapter::default()
        })
    }
}

impl ImapConfig {
    fn account(&self, setup: &Setup) -> Result<Account, InvalidSetting> {
        let name = ServerName::try_from(self.host.clone()).map_err(|_| {
            InvalidSetting::new("host", "give a host name or IP address, with no scheme or port")
        })?;
        check_login_text("username", &self.username)?;
        if !(1..=MAX_TIMEOUT_SECONDS).contains(&self.timeout_seconds) {
            let problem = format!("must be from 1 to {MAX_TIMEOUT_SECONDS}");
            return Err(InvalidSetting::new("timeout_seconds", problem));
        }
        Ok(Account {
            name,
            port: self.port.unwrap_or(if self.tls == Tls::Starttls { 143 } else { 993 }),
            tls: self.tls,
            trust: self.trust(setup)?,
            username: self.username.clone(),
            credential: self.credential(setup)?,
            mailboxes: self.mailboxes()?,
            finds_sent: self.mailbox.0.is_empty(),
            timeout: Duration::from_secs(self.timeout_seconds),
            throttled_until: Default::default(),
        })
    }

    fn credential(&self, setup: &Setup) -> Result<Credential, InvalidSetting> {
        let Some(provider) = self.oauth else {
            if self.client_id.is_some() {
                return Err(InvalidSetting::new("client_id", "set oauth too: google or microsoft"));
            }
            let password = self.password.clone().unwrap_or_else(|| Secret::new(""));
            check_login_text("password", password.expose())?;
            return Ok(Credential::Password(password));
        };
        if self.password.is_some() {
            return Err(InvalidSetting::new("password", "set this or oauth, not both"));
        }
        let oauth = oauth::Settings {
            provider,
            account: &self.username,
            scope: provider.imap_scope(setup.permits.sends() && self.smtp.password.is_none()),
            client_id: self.client_id.as_deref(),
            client_secret: self.client_secret.as_ref(),
            auth_url: self.auth_url.as_deref(),
            token_url: self.token_url.as_deref(),
        };
        oauth.build(setup).map(Credential::OAuth)
    }

    fn trust(&self, setup: &Setup) -> Result<Trust, InvalidSetting> {
        match (&self.ca_file, &self.pinned_cert_file) {
            (None, None) => Ok(Trust::default()),
            (Some(file), None) => {
                Trust::ca_file(&setup.path(file)).map_err(|e| InvalidSetting::new("ca_file", e))
            }
            (None, Some(file)) => Trust::pinned(&setup.path(file))
                .map_err(|e| InvalidSetting::new("pinned_cert_file", e)),
            (Some(_), Some(_)) => {
                Err(InvalidSetting::new("pinned_cert_file", "set this or ca_file, not both"))
            }
        }
    }

    fn mailboxes(&self) -> Result<Vec<String>, InvalidSetting> {
        let mut names: Vec<_> =
            self.mailbox.0.iter().map(|name| mailbox::canonical(name)).collect();
        let mut seen = HashSet::new();
        names.retain(|name| seen.insert(name.clone()));
        if names.iter().any(String::is_empty) {
            return Err(InvalidSetting::new("mailbox", "a name is empty"));
        }
        Ok(if names.is_empty() { vec!["INBOX".into()] } else { names })
    }

    fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        if !self.username.contains('@') && self.own_addresses.0.is_empty() {
            let warning = "the username is no address, so the account's own mail will wake agents; \
                           set own_addresses";
            warnings.push(warning.into());
        }
        warnings
    }
}

fn check_login_text(key: &'static str, value: &str) -> Result<(), InvalidSetting> {
    if value.is_empty() {
        return Err(InvalidSetting::new(key, "is missing or empty; the login needs it"));
    }
    if value.contains(['\r', '\n', '\0']) {
        return Err(InvalidSetting::new(key, "holds a line break or NUL; remove it"));
    }
    Ok(())
}

impl MatchConfig {
    fn rules(&self) -> Result<Vec<Rule>, InvalidSetting> {
        let invalid = |problem: &str| InvalidSetting::new("match", problem);
        let texts = [&self.sender_contains.0[..], &self.attachment_contains.0].concat();
        if texts.iter().any(String::is_empty) {
            return Err(invalid("an empty text would match every mail; remove it"));
        }
        if !self.only_matched {
            return Ok(Vec::new());
        }
        if texts.is_empty() {
            return Err(invalid(
                "only_matched would drop every mail; add sender_contains or attachment_contains",
            ));
        }
        let rule = Rule::new("matched", &["true".into()], &[]);
        Ok(vec![rule.map_err(|error| InvalidSetting::new("match", error))?])
    }
}
