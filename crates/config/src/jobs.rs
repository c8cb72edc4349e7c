//! The `jobs:` section, and the top-level `notify`.

mod action;
mod agent;
mod gates;
#[cfg_attr(not(feature = "documents"), path = "jobs/no_triage.rs")]
mod triage;

use std::{collections::BTreeMap, num::NonZeroU32, time::Duration};

use schemars::JsonSchema;
use serde::Deserialize;
use tidings_core::{THREAD_KEY, chat::Channel};
use tidings_engine::{
    Routes, Schedule, SourceSpec, check_name,
    inbox::MAX_TOKENS,
    jobs::{Action, Input, Job, OWNER},
    select::SYSTEM_SOURCE,
    storage::Lane,
};

use self::gates::{GateConfig, RunIf};
pub(crate) use self::{action::ActionConfig, agent::AgentConfig};
use crate::{
    error::ConfigError,
    loading::{Loading, Purpose},
    registry::{keys_of, schema_of},
    routes::ConsumerConfig,
    tree::Node,
};

/// A conversation has a run for each turn.
const REPLIES_PER_HOUR: u32 = 240;
const REPLIES_AT_ONCE: usize = 4;
const TRIAGE_EVERY: Duration = Duration::from_mins(15);
/// A triage's model has to name every message of a batch, so a batch is kept smaller than an agent's.
const TRIAGE_TOKENS: usize = 20_000;

/// The keys of a job, besides those of its action.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct JobConfig {
    /// The job's name.
    #[serde(rename = "id")]
    _id: String,
    /// A note for yourself.
    #[serde(rename = "description")]
    _description: Option<String>,
    /// False switches it off.
    #[serde(rename = "enabled")]
    _enabled: Option<bool>,
    /// Gates, which must all be open for it to start.
    #[serde(rename = "run_if")]
    _run_if: Option<Vec<GateConfig>>,
    /// Five crontab fields, or an interval such as 15m.
    schedule: Option<String>,
    /// Whether arriving messages start it: true unless set, if it has no schedule.
    on_delivery: Option<bool>,
    /// How long it waits after the first message of a burst: 60 unless set.
    debounce_seconds: Option<f64>,
    /// The batch as `text` unless set, or as `json`; `none` if the agent polls by itself.
    #[serde(default)]
    input: Input,
    /// Where its output goes: `run`, `webhook` or `chat`.
    #[serde(rename = "notify")]
    _notify: Option<ActionConfig>,
    /// Whether its output is posted to the conversation that it has read.
    #[serde(default)]
    reply: bool,
    /// Makes it the inbox processor.
    #[serde(default, rename = "triage")]
    #[schemars(with = "Option<triage::TriageConfig>")]
    _triage: Option<serde::de::IgnoredAny>,
    /// When its process group is ended and the run fails: 1,800 unless set.
    timeout_seconds: Option<f64>,
    /// The size of one batch: 50,000 unless set, or 20,000 with `triage`. A backlog gets further runs.
    max_tokens: Option<NonZeroU32>,
    /// A metadata key, or `thread_id` for the thread. Each value gets its own runs, in order.
    group_by: Option<String>,
    /// How many groups or conversations may run at a time: 1 unless set, or 4 with `reply`.
    runs_at_once: Option<NonZeroU32>,
    /// 12 unless set, or 240 with `reply`. Runs for critical messages are counted apart.
    max_runs_per_hour: Option<NonZeroU32>,
    /// No limit unless set.
    max_runs_per_day: Option<NonZeroU32>,
}

/// Declares each job's consumer, even where the job itself is not built.
pub(crate) fn build(
    root: &Node,
    specs: &[SourceSpec],
    sources: &[&str],
    consumers: &BTreeMap<String, ConsumerConfig>,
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
            RunIf::read(root, node, &id, sources, consumers, routes)?;
        let (is_enabled, replies) = (node.flag("enabled", true)?, node.flag("reply", false)?);
        let reads = |source: &&str| match gates.as_slice() {
            [] => routes.is_subscribed(&consumer, source),
            gates => gates.iter().flatten().any(|name| name == source),
        };
        // To answer what was only observed would be to talk to strangers.
        let read = sources
            .iter()
            .copied()
            .filter(reads)
            .filter(|source| !replies || is_live(specs, source));
        let lanes: Vec<Lane> = read.map(|source| routes.lane(&consumer, source)).collect();
        routes.add_job(&consumer, lanes.iter().map(|lane| lane.source.clone()), is_enabled);
        if loading.purpose == Purpose::Everything && is_enabled {
            let config: JobConfig = node.read_beside(
                &[schema_of::<ActionConfig>(), schema_of::<AgentConfig>()]
                    .map(|schema| keys_of(&schema))
                    .concat(),
            )?;
            let job_keys = keys_of(&schema_of::<JobConfig>());
            let job = match triage::action(node, loading)? {
                Some(action) => Job {
                    schedule: (config.on_delivery != Some(true))
                        .then_some(Schedule::Every(TRIAGE_EVERY)),
                    max_tokens: TRIAGE_TOKENS,
                    ..Job::new(&id, &consumer, lanes, action)
                },
                None if node.get("agent").is_some() => {
                    let reach = agent::Reach {
                        consumer: &consumer,
                        lanes: &lanes,
                        sources: specs,
                        input: config.input,
                    };
                    let action = agent::build(node, &job_keys, reach, loading)?;
                    Job::new(&id, &consumer, lanes, action)
                }
                None => {
                    let action = action::build(node, node.read_beside(&job_keys)?, specs, loading)?;
                    action::warn_of_relative_paths(node, &action, loading);
                    Job::new(&id, &consumer, lanes, action)
                }
            };
            let notify = node.get("notify").map(|notify| action::notify(notify, specs, loading));
            let mut job = Job { filters, force_after, notify: notify.transpose()?, ..job };
            if config.reply {
                job = replying(job, node, &config)?;
            }
            if config.on_delivery.is_none() {
                // All that is said to a bot is critical, and is for the job that answers it.
                job.alarms = job
                    .lanes
                    .iter()
                    .map(|lane| lane.source.clone())
                    .filter(|source| !is_live(specs, source))
                    .collect();
            }
            jobs.push(configure(job, gates, node, config)?);
        }
    }
    if let Some(node) = root.get("notify") {
        routes.subscribe(OWNER, SYSTEM_SOURCE);
        if loading.purpose == Purpose::Everything {
            jobs.push(Job::for_owner(action::notify(node, specs, loading)?));
        }
    }
    Ok(jobs)
}

fn is_live(specs: &[SourceSpec], name: &str) -> bool {
    specs.iter().any(|source| source.name == name && source.channel == Channel::Live)
}

fn replying(job: Job, node: &Node, config: &JobConfig) -> Result<Job, ConfigError> {
    if job.lanes.is_empty() {
        return Err(node.error_at(
            "reply",
            "the job reads no chat's live source, such as slack:live, so it has nobody to answer",
        ));
    }
    if config.group_by.is_some() || config.input == Input::None {
        return Err(node.error_at("reply", "a job that replies gets one conversation at a time; remove `group_by` and `input: none`"));
    }
    Ok(Job {
        reply: true,
        group_by: Some(THREAD_KEY.into()),
        runs_at_once: REPLIES_AT_ONCE,
        max_runs_per_hour: REPLIES_PER_HOUR,
        ..job
    })
}

fn configure(
    defaults: Job,
    gates: Vec<Vec<String>>,
    node: &Node,
    config: JobConfig,
) -> Result<Job, ConfigError> {
    let schedule = config
        .schedule
        .map(|text| text.parse())
        .transpose()
        .map_err(|problem: String| node.error_at("schedule", problem))?
        .or(defaults.schedule);
    let needs_messages =
        schedule.is_none() || defaults.reply || matches!(defaults.action, Action::Call(_));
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
    if config.runs_at_once.is_some() && config.group_by.is_none() && !defaults.reply {
        return Err(node.error_at(
            "runs_at_once",
            "only groups can run side by side; add `group_by`, or remove this",
        ));
    }
    Ok(Job {
        // Only a schedule can start a job for what wakes nobody, and only if it has no gate.
        gates: if gates.is_empty() && needs_messages { defaults.gates } else { gates },
        on_delivery: config.on_delivery.unwrap_or(schedule.is_none()),
        schedule,
        debounce: seconds("debounce_seconds", config.debounce_seconds, 0.0)?
            .unwrap_or(defaults.debounce),
        timeout: seconds("timeout_seconds", config.timeout_seconds, 0.1)?
            .unwrap_or(defaults.timeout),
        input: config.input,
        max_tokens,
        group_by: config.group_by.or(defaults.group_by),
        runs_at_once: config.runs_at_once.map_or(defaults.runs_at_once, |most| most.get() as usize),
        max_runs_per_hour: config.max_runs_per_hour.map_or(defaults.max_runs_per_hour, u32::from),
        max_runs_per_day: config.max_runs_per_day.map(u32::from),
        ..defaults
    })
}
