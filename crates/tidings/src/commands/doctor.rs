//! `tidings doctor`: tries everything that could be wrong, and says what to do about it.

use std::{os::unix::fs::PermissionsExt, path::Path};

use anyhow::Result;
use futures::future::join_all;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;
use tidings_core::{Adapter, guardrail::Rule, select::SYSTEM_SOURCE, text::count};
use tidings_engine::{Engine, SourceSpec, health::Report};
use tidings_gateway::{Agent, Queue};
use tidings_hosted::Subscription;

use crate::{
    config::{self, Config, Purpose, StoreChoice},
    home::Home,
    output::{AlreadyReported, Output, table},
};

#[derive(Serialize)]
struct Check {
    name: String,
    status: Status,
    detail: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Ok,
    Warning,
    Failed,
}

fn check(name: &str, status: Status, detail: impl ToString) -> Check {
    Check { name: name.to_owned(), status, detail: detail.to_string() }
}

pub(super) async fn run(home: &Home, out: Output) -> Result<()> {
    let config = config::load(home, Purpose::Everything)?;
    let loaded = if home.config.exists() {
        home.config.display().to_string()
    } else {
        "there is none; `tidings init` writes one".into()
    };
    let mut checks = vec![check("config", Status::Ok, loaded)];
    checks.extend(config.warnings.iter().map(|warning| check("config", Status::Warning, warning)));
    checks.extend(
        [(&home.folder, "700"), (&config::local_path(&home.config), "600")]
            .into_iter()
            .filter_map(|(path, mode)| exposed(path, mode)),
    );
    match home.open(&config).await {
        Ok(engine) => checks.extend(check_engine(home, &config, &engine).await?),
        Err(error) => checks.push(check("store", Status::Failed, format!("{error:#}"))),
    }

    let ok = checks.iter().all(|check| check.status != Status::Failed);
    let rows = checks.iter().map(|check| {
        [check.name.clone(), format!("{:?}", check.status).to_lowercase(), check.detail.clone()]
    });
    out.print(json!({"ok": ok, "checks": checks}), table(["CHECK", "STATUS", "DETAIL"], rows, ""))?;
    if ok { Ok(()) } else { Err(AlreadyReported.into()) }
}

fn exposed(path: &Path, mode: &str) -> Option<Check> {
    let is_open = path.metadata().ok()?.permissions().mode() & 0o077 != 0;
    is_open.then(|| {
        check(
            "permissions",
            Status::Warning,
            format!("other users can read it; run: chmod {mode} {}", path.display()),
        )
    })
}

async fn check_engine(home: &Home, config: &Config, engine: &Engine) -> Result<Vec<Check>> {
    let health = engine.health().await?;
    let place = match &config.store {
        StoreChoice::Sqlite => home.database().display().to_string(),
        StoreChoice::Postgres(url) => url.to_string(),
    };
    let stored = count(health.values().map(|(_, state)| state.messages()).sum(), "message");
    let mut checks = vec![check("store", Status::Ok, format!("{place}, with {stored}"))];
    for (name, state) in engine.store().sources().await? {
        if state.messages() > 0 && !health.contains_key(&name) && !name.starts_with('@') {
            let detail = format!(
                "{} cannot be read, since the config has no such source",
                count(state.messages(), "stored message")
            );
            checks.push(check(&format!("source {name}"), Status::Warning, detail));
        }
    }

    let configured = engine
        .settings()
        .sources
        .iter()
        .filter(|source| source.name != SYSTEM_SOURCE && source.feeder.is_none());
    let sources =
        configured.filter_map(|source| Some(check_source(source, &health.get(&source.name)?.0)));
    checks.extend(join_all(sources).await);
    for source in &config.settings.sources {
        checks.extend(idle_rules(engine, source).await?);
    }
    for agent in config.gateway.iter().flat_map(|gateway| &gateway.agents) {
        checks.extend(check_agent(engine, agent).await?);
    }
    for (job, source) in engine.settings().jobs_gated_on_hosted() {
        let detail = format!(
            "it relies on the github_pr_activity gate, which opens only while the gateway watches pull requests for {source}"
        );
        checks.push(check(&format!("job {job}"), Status::Warning, detail));
    }
    if let Some(model) = &engine.settings().model {
        checks.push(match engine.check_model(model).await {
            Ok(()) => check("model", Status::Ok, "it answers"),
            Err(error) => check("model", Status::Failed, error),
        });
    }
    for job in &engine.settings().jobs {
        let (status, name) = (engine.job_status(job).await?, format!("job {}", job.id));
        checks.push(match status.consecutive_failures {
            0 => check(&name, Status::Ok, format!("{} unread", count(status.unread, "message"))),
            failures => check(
                &name,
                Status::Failed,
                format!(
                    "{} in a row; see: tidings jobs log {}",
                    count(failures.into(), "failure"),
                    job.id
                ),
            ),
        });
    }

    let needs_daemon = !config.settings.jobs.is_empty()
        || config.gateway.is_some()
        || engine.settings().sources.iter().any(SourceSpec::collects);
    if needs_daemon && !engine.is_served().await? {
        checks.push(check(
            "daemon",
            Status::Warning,
            "it is not running, so nothing happens on schedule; start `tidings serve`",
        ));
    }
    Ok(checks)
}

/// Tries each of the credentials that a gateway holds for an agent.
async fn check_agent(engine: &Engine, agent: &Agent) -> Result<Vec<Check>> {
    let mut checks = Vec::new();
    for (provider, credential) in &agent.credentials {
        let (name, queue) =
            (format!("agent {} on {provider}", agent.name), Queue::new(engine, agent, provider));
        let Adapter { pull, stream, .. } = (credential.build)(&Subscription::default())?;
        let subscribed = if queue.is_subscribed().await? { "subscribed" } else { "not subscribed" };
        checks.push(
            match (SourceSpec { pull, stream, ..SourceSpec::new(&name, provider) }).check().await {
                Ok(_) => check(
                    &name,
                    Status::Ok,
                    format!(
                        "{subscribed}, with {} waiting",
                        count(queue.waiting().await?, "record")
                    ),
                ),
                Err(error) => check(&name, Status::Failed, error),
            },
        );
    }
    if checks.is_empty() {
        checks.push(check(&format!("agent {}", agent.name), Status::Ok, "no credential connected"));
    }
    Ok(checks)
}

/// A deny rule on a misspelt field drops nothing, and nothing else would say so.
async fn idle_rules(engine: &Engine, source: &SourceSpec) -> Result<Vec<Check>> {
    let recent =
        engine.store().list_by_time(vec![source.name.clone()], (Timestamp::MAX, 0), 200).await?;
    let fields = source
        .rules
        .iter()
        .map(Rule::field)
        .filter(|field| !matches!(*field, "source" | "record_type"));
    let absent = fields.filter(|&field| {
        !recent.is_empty() && recent.iter().all(|message| !message.metadata.contains_key(field))
    });
    let detail = |field| {
        format!(
            "no recent message has the field {field}; if its rule is misspelt, `tidings explain` lists the fields"
        )
    };
    Ok(absent
        .map(|field| check(&format!("source {}", source.name), Status::Warning, detail(field)))
        .collect())
}

async fn check_source(source: &SourceSpec, report: &Report) -> Check {
    let name = format!("source {}", source.name);
    if let Some(why) = &source.switched_off {
        return check(&name, Status::Ok, format!("switched off: {why}"));
    }
    let fine = match source.dials_out() {
        true if source.is_hosted => "its gateway, which manages it, has a credential and answers",
        true => "it answers",
        false => "it waits for records",
    };
    match (source.check().await, &report.last_error) {
        (Err(error), _) => check(&name, Status::Failed, error),
        (Ok(warnings), _) if !warnings.is_empty() => {
            check(&name, Status::Warning, warnings.join("; "))
        }
        (Ok(_), _) if report.paused => check(
            &name,
            Status::Warning,
            format!("it is paused; run: tidings resume {}", source.name),
        ),
        (Ok(_), Some(error)) => {
            check(&name, Status::Warning, format!("{fine} now, but its last try failed: {error}"))
        }
        (Ok(_), None) if report.overdue => {
            check(&name, Status::Warning, format!("{fine}, but it is overdue for a sync"))
        }
        (Ok(_), None) => check(&name, Status::Ok, fine),
    }
}
