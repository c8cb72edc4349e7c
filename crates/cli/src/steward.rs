//! Carries out the operations on the home itself, for a command or within the daemon.

use std::time::Duration;

use anyhow::{Context, bail};
use async_trait::async_trait;
use serde_json::{Value, json};
use tidings_config::{ConfigError, Home, Purpose};
use tidings_core::Secret;
use tidings_engine::{Engine, Error, Result};
use tidings_io::{
    http::{Client, Limits, Request},
    tls::Trust,
};
use tidings_ops::door::{self, Check, Loaded, LoadedSource};
use tokio::sync::{mpsc, oneshot};

use crate::doctor;

const RELOAD: Limits = Limits { deadline: Duration::from_mins(1), reply_bytes: 1 << 20 };

/// Where the daemon says how a reload went.
pub(crate) type ReloadOutcome = oneshot::Sender<Result<(), String>>;

pub(crate) struct Steward {
    home: Home,
    /// `None` unless this process is the daemon.
    reloads: Option<mpsc::UnboundedSender<ReloadOutcome>>,
}

impl Steward {
    pub(crate) fn beside_the_daemon(home: Home) -> Self {
        Self { home, reloads: None }
    }

    pub(crate) fn of_the_daemon(home: Home, reloads: mpsc::UnboundedSender<ReloadOutcome>) -> Self {
        Self { home, reloads: Some(reloads) }
    }

    async fn ask_the_daemon_to_reload(&self) -> anyhow::Result<()> {
        let home = &self.home;
        let engine = home.open(&tidings_config::load(home, Purpose::Agent)?).await?;
        let url = format!("{}/api/reload", daemon_url(home, &engine).await?).parse()?;
        let request = Request::post(url, "application/json", "{}".into())
            .bearer(home.operator_token()?.expose());
        let reply = Client::new(Trust::default(), RELOAD).send(request).await?;
        let answer: Value =
            serde_json::from_slice(&reply.body).context("the daemon's answer is not JSON")?;
        match (reply.status, answer["detail"].as_str().unwrap_or_default()) {
            (200, _) => Ok(()),
            (400, problem) => Err(Error::Invalid(problem.into()).into()),
            (status, problem) => bail!("the daemon answered {status}: {problem}"),
        }
    }
}

#[async_trait]
impl door::Home for Steward {
    async fn examine(&self) -> Result<(Vec<Check>, String)> {
        doctor::examine(&self.home).await.map_err(as_refusal)
    }

    fn operator_token(&self) -> Result<Secret> {
        self.home.operator_token().map_err(as_refusal)
    }

    fn show_config(&self) -> Result<(Value, String)> {
        let shown = self.home.load(Purpose::Agent).map_err(as_refusal)?.shown();
        Ok((json!(shown), shown.to_string()))
    }

    fn check_config(&self) -> Result<Loaded> {
        let config = tidings_config::load(&self.home, Purpose::Everything).map_err(as_refusal)?;
        let sources = config.settings.sources.into_iter().map(|source| LoadedSource {
            enabled: source.switched_off.is_none(),
            name: source.name,
            kind: source.kind,
        });
        Ok(Loaded {
            ok: true,
            sources: sources.collect(),
            jobs: config.settings.jobs.len(),
            warnings: config
                .warnings
                .into_iter()
                .chain(config.settings.idle_targets.into_iter().map(|(_, warning)| warning))
                .collect(),
        })
    }

    fn config_schema(&self) -> Value {
        tidings_config::schema()
    }

    async fn reload(&self) -> Result<()> {
        let Some(reloads) = &self.reloads else {
            return self.ask_the_daemon_to_reload().await.map_err(as_refusal);
        };
        let (reply, outcome) = oneshot::channel();
        // If nobody is listening any more, the reply is dropped, which is reported below.
        reloads.send(reply).ok();
        outcome
            .await
            .map_err(|_| Error::Unavailable("Tidings is shutting down".into()))?
            .map_err(Error::Invalid)
    }
}

pub(crate) async fn daemon_url(home: &Home, engine: &Engine) -> anyhow::Result<String> {
    let url = if engine.is_served().await? { home.served_at()? } else { None };
    url.context("the daemon is not running in this home; start `tidings serve`")
}

/// Gives a failure of the home the kind by which every door tells its caller what to do next.
pub(crate) fn as_refusal(error: impl Into<anyhow::Error>) -> Error {
    match error.into().downcast::<Error>() {
        Ok(refusal) => refusal,
        Err(error) if error.is::<ConfigError>() => Error::Invalid(format!("{error:#}")),
        Err(error) => Error::Unavailable(format!("{error:#}")),
    }
}
