//! Tries everything that could be wrong, and says what to do about it.

mod report;

use std::{os::unix::fs::PermissionsExt, path::Path};

use anyhow::Result;
use futures::future::join_all;
use tidings_config::{Config, Home, Purpose, StoreChoice};
use tidings_core::{
    Rehearsal,
    chat::Channel,
    guardrail::Rule,
    text::{self, count},
    time,
};
use tidings_engine::{
    Engine, SourceSpec,
    health::{Report, Standing},
    inbox::Inbox,
    select::SYSTEM_SOURCE,
};
use tidings_gateway::{Agent, Queue};
use tidings_hosted::Subscription;
use tidings_io::transcript::{self, Transcript};
use tidings_ops::door::{Check, Grade};

/// A check, with what a report shows of it.
struct Finding {
    check: Check,
    /// A source's type.
    kind: Option<String>,
    transcript: Transcript,
}

fn check(name: &str, status: Grade, detail: impl ToString) -> Finding {
    let check = Check { name: name.to_owned(), status, detail: detail.to_string() };
    Finding { check, kind: None, transcript: Transcript::default() }
}

/// The checks, and the report of them.
pub(crate) async fn examine(home: &Home) -> Result<(Vec<Check>, String)> {
    let config = tidings_config::load(home, Purpose::Everything)?;
    let loaded = if home.config.exists() {
        home.config.display().to_string()
    } else {
        "there is none; `tidings init` writes one".into()
    };
    let mut checks = vec![check("config", Grade::Ok, loaded)];
    checks.extend(config.warnings.iter().map(|warning| check("config", Grade::Warning, warning)));
    checks.extend(
        [(&home.folder, "700"), (&tidings_config::file::local_path(&home.config), "600")]
            .into_iter()
            .filter_map(|(path, mode)| exposed(path, mode)),
    );
    match home.open(&config).await {
        Ok(engine) => checks.extend(check_engine(home, &config, &engine).await?),
        Err(error) => checks.push(check("store", Grade::Failed, format!("{error:#}"))),
    }
    let report = report::write(&config, &mut checks);
    Ok((checks.into_iter().map(|finding| finding.check).collect(), report))
}

fn exposed(path: &Path, mode: &str) -> Option<Finding> {
    let is_open = path.metadata().ok()?.permissions().mode() & 0o077 != 0;
    is_open.then(|| {
        check(
            "permissions",
            Grade::Warning,
            format!("other users can read it; run: chmod {mode} {}", path.display()),
        )
    })
}

async fn check_engine(home: &Home, config: &Config, engine: &Engine) -> Result<Vec<Finding>> {
    let operator = engine.operator("operator");
    let health = operator.health().await?;
    let place = match &config.store {
        StoreChoice::Sqlite => home.database().display().to_string(),
        StoreChoice::Postgres(url) => url.to_string(),
    };
    let stored = count(health.values().map(|(_, state)| state.messages()).sum(), "message");
    let mut checks = vec![match engine.try_the_store().await {
        Ok(Some(shortcoming)) => check("store", Grade::Warning, format!("{place}: {shortcoming}")),
        Ok(None) => check("store", Grade::Ok, format!("{place}, with {stored}")),
        Err(error) => check("store", Grade::Failed, error),
    }];
    checks.extend(engine.slips().await?.iter().map(|slip| check("readers", Grade::Warning, slip)));
    for trouble in engine.troubles().await? {
        let age = time::rough(time::between(trouble.created_at, engine.clock().now()));
        checks.push(check(
            "news",
            Grade::Warning,
            format!("{age} ago: {}", text::one_line(&trouble.content.replace('\n', ": "))),
        ));
    }
    for (name, state) in operator.orphans().await? {
        let detail = format!(
            "{} cannot be read, since the config has no such source",
            count(state.messages(), "stored message")
        );
        checks.push(check(&format!("source {name}"), Grade::Warning, detail));
    }

    let configured = engine
        .settings()
        .sources
        .iter()
        .filter(|source| source.name != SYSTEM_SOURCE && source.channel != Channel::Live);
    let sources = configured.filter_map(|source| {
        health
            .get(&source.name)
            .map(|(report, state)| check_source(source, report, state.cursor.as_deref()))
    });
    checks.extend(join_all(sources).await);
    for (source, counts) in operator.skipped(None).await? {
        let counts = Vec::from_iter(counts.iter().map(|(why, count)| format!("{count} {why}")));
        checks.push(check(&format!("skipped by {source}"), Grade::Ok, counts.join(", ")));
    }
    for source in
        config.settings.sources.iter().filter(|source| !source.adapter.fields.is_complete())
    {
        checks.extend(idle_rules(&operator, source).await?);
    }
    for agent in config.gateway.iter().flat_map(|gateway| &gateway.agents) {
        checks.extend(check_agent(engine, agent).await?);
    }
    for (job, source) in engine.settings().jobs_gated_on_hosted() {
        let detail = format!(
            "it relies on the github_pr_activity gate, which opens only while the gateway watches pull requests for {source}"
        );
        checks.push(check(&format!("job {job}"), Grade::Warning, detail));
    }
    if let Some(model) = &engine.settings().model {
        let (outcome, transcript) = transcript::of(engine.rehearse_model(model)).await;
        let (status, detail) = match outcome {
            Ok(None) => (Grade::Ok, "it answers".into()),
            Ok(Some(error)) => {
                (Grade::Warning, format!("it answers, but not about 6,000 tokens of text: {error}"))
            }
            Err(error) => (Grade::Failed, error.to_string()),
        };
        checks.push(Finding { transcript, ..check("model", status, detail) });
    }
    for job in &engine.settings().jobs {
        let (status, name) = (engine.job_status(job).await?, format!("job {}", job.id));
        checks.push(match status.consecutive_failures {
            0 if status.unsent_outputs > 0 => {
                let unsent = count(status.unsent_outputs, "output");
                check(
                    &name,
                    Grade::Failed,
                    format!("{unsent} could not be sent; see: tidings jobs log {}", job.id),
                )
            }
            0 => check(&name, Grade::Ok, format!("{} unread", count(status.unread, "message"))),
            failures => check(
                &name,
                Grade::Failed,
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
            Grade::Warning,
            "it is not running, so nothing happens on schedule; start `tidings serve`",
        ));
    }
    Ok(checks)
}

/// Tries each of the credentials that a gateway holds for an agent.
async fn check_agent(engine: &Engine, agent: &Agent) -> Result<Vec<Finding>> {
    let mut checks = Vec::new();
    for (provider, credential) in &agent.credentials {
        let (name, queue) =
            (format!("agent {} on {provider}", agent.name), Queue::new(engine, agent, provider));
        let adapter = (credential.build)(&Subscription::default())?;
        let subscribed = if queue.is_subscribed().await? { "subscribed" } else { "not subscribed" };
        checks.push(match adapter.check().await {
            Ok(_) => check(
                &name,
                Grade::Ok,
                format!("{subscribed}, with {} waiting", count(queue.waiting().await?, "record")),
            ),
            Err(error) => check(&name, Grade::Failed, error),
        });
    }
    if checks.is_empty() {
        checks.push(check(&format!("agent {}", agent.name), Grade::Ok, "no credential connected"));
    }
    Ok(checks)
}

/// A deny rule on a misspelt field drops nothing. Where the sender chooses the fields, only its messages can show that.
async fn idle_rules(inbox: &Inbox, source: &SourceSpec) -> Result<Vec<Finding>> {
    let (recent, _) = inbox.newest(&[source], i64::MAX, 200).await?;
    let fields = source
        .all_rules()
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
        .map(|field| check(&format!("source {}", source.name), Grade::Warning, detail(field)))
        .collect())
}

async fn check_source(source: &SourceSpec, report: &Report, cursor: Option<&str>) -> Finding {
    let name = format!("source {}", source.name);
    let fine = match source.dials_out() {
        true if source.adapter.is_relayed => {
            "its gateway, which manages it, has a credential and answers"
        }
        true => "it answers",
        false => "it waits for records",
    };
    let (outcome, transcript) = transcript::of(source.adapter.rehearse(cursor)).await;
    let finding = match (outcome.map(|rehearsal| source.try_rules(rehearsal)), report.standing) {
        (_, Standing::Off) => check(&name, Grade::Ok, report),
        (Err(error), _) => check(&name, Grade::Failed, error),
        (Ok(Rehearsal { warnings, .. }), Standing::Deaf) if warnings.is_empty() => {
            check(&name, Grade::Warning, format!("it is {report}"))
        }
        (Ok(Rehearsal { warnings, .. }), standing)
            if standing != Standing::DroppingEverything && !warnings.is_empty() =>
        {
            check(&name, Grade::Warning, warnings.join("; "))
        }
        (
            Ok(_),
            Standing::Paused
            | Standing::Overdue
            | Standing::Retrying
            | Standing::Failing
            | Standing::DroppingEverything,
        ) => check(&name, Grade::Warning, format!("{fine} now, but it is {report}")),
        (Ok(Rehearsal { hints, .. }), _) => {
            check(&name, Grade::Ok, [vec![fine.into()], hints].concat().join("; "))
        }
    };
    Finding { kind: Some(source.kind.clone()), transcript, ..finding }
}
