//! The `jobs:` section, and the top-level `notify`.

mod gates;

use std::{collections::BTreeMap, num::NonZeroU32, path::PathBuf, time::Duration};

use schemars::JsonSchema;
use serde::Deserialize;
use tidings_core::{Secret, select::SYSTEM_SOURCE};
use tidings_engine::{
    Program, Routes, Webhook, check_name,
    inbox::MAX_TOKENS,
    jobs::{Action, Input, Job, OWNER},
};

use self::gates::{GateConfig, RunIf};
use super::{ConfigError, Loading, Node, Purpose};
use crate::registry::{keys_of, schema_of};

/// The keys of a job, besides those of its action.
#[derive(Deserialize, JsonSchema)]
pub(super) struct JobConfig {
    #[serde(rename = "id")]
    _id: String,
    #[serde(rename = "description")]
    _description: Option<String>,
    #[serde(rename = "enabled")]
    _enabled: Option<bool>,
    #[serde(rename = "run_if")]
    _run_if: Option<Vec<GateConfig>>,
    schedule: Option<String>,
    on_delivery: Option<bool>,
    debounce_seconds: Option<f64>,
    #[serde(default)]
    input: Input,
    #[serde(rename = "notify")]
    _notify: Option<ActionConfig>,
    timeout_seconds: Option<f64>,
    max_tokens: Option<NonZeroU32>,
    group_by: Option<String>,
    max_runs_per_hour: Option<NonZeroU32>,
    max_runs_per_day: Option<NonZeroU32>,
}

/// What a job or a `notify` does.
#[derive(Deserialize, JsonSchema)]
pub(super) struct ActionConfig {
    run: Option<Vec<String>>,
    webhook: Option<WebhookConfig>,
    cwd: Option<PathBuf>,
    #[serde(default)]
    env: BTreeMap<String, Secret>,
}

#[derive(Deserialize, JsonSchema)]
struct WebhookConfig {
    url: Secret,
    secret: Secret,
}

/// Declares each job's consumer, even where the job itself is not built.
pub(super) fn build(
    root: &Node,
    sources: &[&str],
    routes: &mut Routes,
    loading: &mut Loading,
) -> Result<Vec<Job>, ConfigError> {
    let (mut jobs, mut ids) = (Vec::new(), Vec::new());
    for node in root.get("jobs").map_or(&[][..], Node::items) {
        let id: String =
            node.get("id").ok_or_else(|| node.error("the key `id` is missing"))?.read()?;
        check_name(&id).map_err(|problem| node.error_at("id", problem))?;
        if ids.contains(&id) {
            return Err(node.error_at("id", format!("there is already a job {id}")));
        }
        ids.push(id.clone());

        let RunIf { consumer, gates, filters, force_after } =
            RunIf::read(root, node, &id, sources, routes)?;
        routes.declare(&consumer);
        if loading.purpose == Purpose::Everything
            && node.get("enabled").map(Node::read).transpose()? != Some(false)
        {
            let reads = |source: &&str| match gates.as_slice() {
                [] => routes.is_subscribed(&consumer, source),
                gates => gates.iter().flatten().any(|name| name == source),
            };
            let lanes = sources
                .iter()
                .copied()
                .filter(reads)
                .map(|source| routes.lane(&consumer, source))
                .collect();
            let config = node.read_beside(&keys_of(&schema_of::<ActionConfig>()))?;
            let action =
                action(node, node.read_beside(&keys_of(&schema_of::<JobConfig>()))?, loading)?;
            jobs.push(configure(
                Job { filters, force_after, ..Job::new(&id, &consumer, lanes, action) },
                gates,
                node,
                config,
                loading,
            )?);
        }
    }
    if let Some(node) = root.get("notify") {
        routes.subscribe(OWNER, SYSTEM_SOURCE);
        if loading.purpose == Purpose::Everything {
            jobs.push(Job::for_owner(action(node, node.read()?, loading)?));
        }
    }
    Ok(jobs)
}

fn configure(
    defaults: Job,
    gates: Vec<Vec<String>>,
    node: &Node,
    config: JobConfig,
    loading: &mut Loading,
) -> Result<Job, ConfigError> {
    let schedule = config
        .schedule
        .map(|text| text.parse())
        .transpose()
        .map_err(|problem: String| node.error_at("schedule", problem))?;
    let seconds = |key: &str, given: Option<f64>, least: f64| {
        let duration =
            |seconds| Duration::try_from_secs_f64(seconds).ok().filter(|_| seconds >= least);
        given
            .map(|seconds| {
                duration(seconds).ok_or_else(|| {
                    node.error_at(key, format!("it must be {least} seconds or more"))
                })
            })
            .transpose()
    };
    let max_tokens = config.max_tokens.map_or(defaults.max_tokens, |tokens| tokens.get() as usize);
    if max_tokens > MAX_TOKENS {
        return Err(node.error_at("max_tokens", format!("it must be {MAX_TOKENS} or less")));
    }
    if config.group_by.is_some() && config.input == Input::None {
        return Err(node.error_at(
            "group_by",
            "with `input: none` there is no batch to group; remove one of the two",
        ));
    }
    Ok(Job {
        // Only a schedule can start a job that has nothing to read, and only if it has no gate.
        gates: if gates.is_empty() && schedule.is_none() { defaults.gates } else { gates },
        on_delivery: config.on_delivery.unwrap_or(schedule.is_none()),
        schedule,
        debounce: seconds("debounce_seconds", config.debounce_seconds, 0.0)?
            .unwrap_or(defaults.debounce),
        timeout: seconds("timeout_seconds", config.timeout_seconds, 0.1)?
            .unwrap_or(defaults.timeout),
        input: config.input,
        notify: node
            .get("notify")
            .map(|notify| action(notify, notify.read()?, loading))
            .transpose()?,
        max_tokens,
        group_by: config.group_by,
        max_runs_per_hour: config.max_runs_per_hour.map_or(defaults.max_runs_per_hour, u32::from),
        max_runs_per_day: config.max_runs_per_day.map(u32::from),
        ..defaults
    })
}

fn action(
    node: &Node,
    ActionConfig { run, webhook, cwd, env }: ActionConfig,
    loading: &mut Loading,
) -> Result<Action, ConfigError> {
    let argv = match (run, webhook) {
        (Some(argv), None) => argv,
        (None, Some(WebhookConfig { url, secret })) => {
            let webhook =
                Webhook::new(&url, &secret).map_err(|problem| node.error_at("webhook", problem))?;
            return Ok(Action::Post(Box::new(webhook)));
        }
        _ => return Err(node.error("it needs either `run` or `webhook`")),
    };
    let Some((program, args)) =
        argv.split_first().filter(|(program, _)| !program.trim().is_empty())
    else {
        return Err(node.error_at("run", "it must be a list of a program and its arguments"));
    };
    // So that `tidings`, run by the job, finds the same inbox.
    let home = loading.home;
    let ours = [
        Some(("TIDINGS_HOME", &home.folder)),
        home.config_was_named.then_some(("TIDINGS_CONFIG", &home.config)),
    ];
    let ours = ours
        .into_iter()
        .flatten()
        .map(|(name, path)| (name.to_owned(), Secret::new(path.to_string_lossy())));
    let cwd = loading.setup("").path(&cwd.unwrap_or_default());
    if !cwd.is_dir() {
        loading
            .warnings
            .push(node.error_at("cwd", format!("{} is not a folder", cwd.display())).brief());
    }
    let program = Program {
        path: loading.program_path(program),
        args: args.to_vec(),
        cwd: Some(cwd),
        inherits_secrets: false,
        env: ours.chain(env).collect(),
    };
    if !program.is_executable() {
        loading.warnings.push(
            node.error_at(
                "run",
                format!("{} is not an executable program", program.path.display()),
            )
            .brief(),
        );
    }
    Ok(Action::Run(program))
}
