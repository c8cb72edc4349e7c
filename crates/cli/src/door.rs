//! The command line's way in. It opens the store only if it is asked to.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
};

use anyhow::ensure;
use async_trait::async_trait;
use tidings_config::{Home, Purpose};
use tidings_engine::{Engine, Result, access::Scope, inbox::Inbox};
use tidings_ops::{
    door::{self, Door},
    op::{Op, Secrets},
};
use tokio_util::sync::CancellationToken;

use crate::{
    output::progress_bar,
    steward::{Steward, as_refusal},
};

pub(crate) struct CommandLine {
    pub(crate) home: Home,
    scope: Scope,
    purpose: Purpose,

    /// Whether what is called heeds a stop, and must not be cut off halfway.
    winds_down: bool,
    /// Whether results are printed as text.
    is_text: bool,
}

pub(crate) fn is_in_job() -> bool {
    std::env::var_os("TIDINGS_JOB").is_some()
}

impl CommandLine {
    pub(crate) fn new(home: Home, is_text: bool) -> Self {
        // A job is not given the sources' secrets, and must still be able to read its inbox.
        let (purpose, scope) = match Scope::operator("operator") {
            scope if is_in_job() => (Purpose::Agent, scope.for_an_agent()),
            scope => (Purpose::Everything, scope),
        };
        Self { home, scope, purpose, winds_down: false, is_text }
    }

    pub(crate) fn without_secrets(self) -> Self {
        Self { purpose: Purpose::Agent, ..self }
    }

    pub(crate) fn for_op(self, op: &Op) -> anyhow::Result<Self> {
        ensure!(
            !(op.takes_a_person && is_in_job()),
            "a job cannot answer approvals, overrule an agent, erase, or reach what was dropped; that takes a person"
        );
        let purpose = match op.secrets {
            Secrets::Unneeded => Purpose::Agent,
            Secrets::IfGiven => self.purpose,
            Secrets::Needed => Purpose::Everything,
        };
        Ok(Self { purpose, winds_down: op.heeds_a_stop, ..self })
    }

    pub(crate) async fn engine(&self) -> anyhow::Result<Engine> {
        self.home.open(&self.home.load(self.purpose)?).await
    }
}

#[async_trait]
impl Door for CommandLine {
    fn scope(&self) -> &Scope {
        &self.scope
    }

    async fn inbox(&self) -> Result<Inbox> {
        let inbox = self.engine().await.map_err(as_refusal)?.inbox(self.scope.clone());
        let inbox = inbox
            .through("command line")
            .as_text_if(self.is_text)
            .reporting_to(Arc::new(bar_for_each_source()));
        Ok(if self.winds_down { inbox.stopped_by(on_interrupt()) } else { inbox })
    }

    fn home(&self) -> Result<Arc<dyn door::Home>> {
        Ok(Arc::new(Steward::beside_the_daemon(self.home.clone())))
    }
}

fn bar_for_each_source() -> impl Fn(&str, u64, Option<u64>) + Send + Sync {
    let bars = Mutex::new(HashMap::new());
    move |source, fetched, remaining| {
        let mut bars = bars.lock().unwrap_or_else(PoisonError::into_inner);
        let bar =
            bars.entry(source.to_owned()).or_insert_with(|| progress_bar(source, "{pos}/{len}"));
        bar.inc(fetched);
        bar.set_length(bar.position() + remaining.unwrap_or(0));
    }
}

fn on_interrupt() -> CancellationToken {
    let stop = CancellationToken::new();
    let interrupted = stop.clone();
    tokio::spawn(async move { tokio::signal::ctrl_c().await.map(|()| interrupted.cancel()) });
    stop
}
