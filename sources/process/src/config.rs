//! The settings of the two source types.

use std::{
    collections::BTreeMap,
    num::NonZeroU64,
    path::PathBuf,
    sync::{Arc, OnceLock},
    time::Duration,
};

use regex::RegexSet;
use schemars::JsonSchema;
use serde::Deserialize;
use tidings_core::{
    Adapter, Fields, InvalidSetting, OneOrMany, Secret, Setup, SourceConfig, limits,
};
use tidings_io::{program::Program, shell::Shell};

use crate::{
    batcher::Batcher,
    command::Command,
    program::locate,
    shell::{Level, LocalShell, Paths, Pattern, Policy},
    watch::{Restart, Watch},
};

const BATCH_WINDOW: Duration = Duration::from_secs(30);
const BYTES_PER_HOUR: u64 = 4 << 20;
const COMMAND_TIMEOUT: Duration = Duration::from_mins(5);

/// A shell for agents, or a command that is kept running and whose lines are collected.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ProcessConfig {
    /// What agents may run: read_only, read_write or admin. Unless set it is read_only, or with
    /// watch nothing.
    #[schemars(extend("x-offered" = true))]
    permission: Option<Level>,
    /// More commands that agents may run, such as "git log ...".
    allow_commands: OneOrMany<String>,
    /// The folders, besides cwd, that agents' commands may name.
    allowed_paths: OneOrMany<PathBuf>,
    /// A command that has one of these texts in it is refused, at admin too. It is easy to evade.
    custom_denied_patterns: OneOrMany<String>,
    /// A program and its arguments, to be kept running without a shell. Records name only the
    /// program, since arguments may hold secrets.
    watch: Option<Vec<String>>,
    /// Only its lines that match one of these regular expressions.
    include_lines: OneOrMany<String>,
    /// None of its lines that match one of these.
    exclude_lines: OneOrMany<String>,
    /// When it is started again: always unless set, on_failure or never. A reload or a restart of
    /// Tidings starts it in any case.
    restart: Option<Restart>,
    /// It is ended, and has failed, if it prints nothing for this long.
    idle_seconds: Option<f64>,
    /// How long lines are gathered into one record: 30 unless set.
    batch_seconds: Option<f64>,
    /// How much of one command's output is stored in an hour: 4 MiB unless set.
    max_bytes_per_hour: Option<NonZeroU64>,
    /// Where commands start: the first of allowed_paths, or the config's folder, unless set.
    #[schemars(extend("x-offered" = true))]
    cwd: Option<PathBuf>,
    /// Variables for the commands, besides those that a job gets, TERM=dumb, PAGER=cat and
    /// GIT_PAGER=cat.
    env: BTreeMap<String, Secret>,
}

/// A program of your own that prints records as JSON lines.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CommandConfig {
    /// The program and its arguments, run without a shell.
    run: Vec<String>,
    /// How long one run may take: 300 unless set.
    timeout_seconds: Option<f64>,
    /// Where it runs: the config's folder unless set.
    cwd: Option<PathBuf>,
    /// Its variables, besides those that a job gets. Secrets go here.
    #[serde(default)]
    env: BTreeMap<String, Secret>,
}

impl SourceConfig for ProcessConfig {
    const TYPE: &'static str = "process";
    const KEPT_DAYS: u64 = limits::BRIEFLY_KEPT_DAYS;

    fn build(self, setup: &Setup) -> Result<Adapter, InvalidSetting> {
        let level = self.permission.or(self.watch.is_none().then_some(Level::ReadOnly));
        self.refuse_idle_keys(level)?;
        let cwd = self.cwd.as_ref().or(self.allowed_paths.0.first());
        let place = place(cwd, &self.env, setup);
        let batcher = Batcher::new(
            seconds("batch_seconds", self.batch_seconds)?.unwrap_or(BATCH_WINDOW),
            self.max_bytes_per_hour.map_or(BYTES_PER_HOUR, u64::from),
        );

        let fields = Fields::only(&[
            "command",
            "task_id",
            "owner",
            "lines",
            "lines_omitted",
            "status",
            "exit_code",
        ])
        .of_types(&["process_start", "process_output", "process_exit"]);
        let mut adapter = Adapter { fields, ..Adapter::default() };
        if let Some(argv) = &self.watch {
            adapter.stream = Some(Arc::new(Watch {
                program: program("watch", argv, place.clone(), setup)?,
                include: patterns("include_lines", &self.include_lines)?,
                exclude: patterns("exclude_lines", &self.exclude_lines)?,
                restart: self.restart.unwrap_or_default(),
                idle: seconds("idle_seconds", self.idle_seconds)?.filter(|idle| !idle.is_zero()),
                clock: setup.clock.clone(),
                batcher: batcher.clone().into(),
                finished: OnceLock::new(),
            }));
        }
        if let Some(level) = level {
            let policy = self.policy(level, &place, setup)?;
            let shell = LocalShell::new(policy, place, batcher, setup.clock.clone());
            adapter.extras.put::<dyn Shell>(Arc::new(shell));
        }
        Ok(adapter)
    }
}

impl ProcessConfig {
    /// A key without effect would leave its writer believing in a bound that is not there.
    fn refuse_idle_keys(&self, level: Option<Level>) -> Result<(), InvalidSetting> {
        let watched = (self.watch.is_some(), "a command under `watch`");
        let offered = (level.is_some(), "a shell, which `permission` gives");
        let bounded = (
            matches!(level, Some(Level::ReadOnly | Level::ReadWrite)),
            "a shell whose `permission` is read_only or read_write",
        );
        let keys = [
            ("include_lines", !self.include_lines.0.is_empty(), watched),
            ("exclude_lines", !self.exclude_lines.0.is_empty(), watched),
            ("restart", self.restart.is_some(), watched),
            ("idle_seconds", self.idle_seconds.is_some(), watched),
            ("custom_denied_patterns", !self.custom_denied_patterns.0.is_empty(), offered),
            ("allow_commands", !self.allow_commands.0.is_empty(), bounded),
            ("allowed_paths", !self.allowed_paths.0.is_empty(), bounded),
        ];
        match keys.into_iter().find(|&(_, is_set, (applies, _))| is_set && !applies) {
            Some((key, _, (_, what))) => {
                Err(InvalidSetting::new(key, format!("it applies only to {what}")))
            }
            None => Ok(()),
        }
    }

    fn policy(
        self,
        level: Level,
        place: &Program,
        setup: &Setup,
    ) -> Result<Policy, InvalidSetting> {
        let listed = self.allow_commands.0.iter().map(|written| Pattern::new(written, setup));
        let listed = listed.collect::<Result<_, _>>();
        let others = self.allowed_paths.0.iter().map(|path| setup.path(path));
        let mut allowed: Vec<_> = place.cwd.iter().cloned().chain(others).collect();
        allowed.dedup();
        if self.custom_denied_patterns.0.iter().any(String::is_empty) {
            return Err(InvalidSetting::new("custom_denied_patterns", "one of them is empty"));
        }
        Ok(Policy {
            level,
            listed: listed.map_err(|problem| InvalidSetting::new("allow_commands", problem))?,
            paths: Paths { allowed, private: setup.private.clone(), excluded: Default::default() },
            denied: self.custom_denied_patterns.0,
        })
    }
}

impl SourceConfig for CommandConfig {
    const TYPE: &'static str = "command";

    fn build(self, setup: &Setup) -> Result<Adapter, InvalidSetting> {
        let timeout = seconds("timeout_seconds", self.timeout_seconds)?.unwrap_or(COMMAND_TIMEOUT);
        if timeout.is_zero() {
            return Err(InvalidSetting::new("timeout_seconds", "it must be more than 0"));
        }
        let program = program("run", &self.run, place(self.cwd.as_ref(), &self.env, setup), setup)?;
        Ok(Adapter { pull: Some(Arc::new(Command { program, timeout })), ..Adapter::default() })
    }
}

/// A folder and variables, with no program yet.
fn place(cwd: Option<&PathBuf>, env: &BTreeMap<String, Secret>, setup: &Setup) -> Program {
    Program {
        cwd: Some(cwd.map_or_else(|| setup.folder.clone(), |cwd| setup.path(cwd))),
        env: env.clone().into_iter().collect(),
        ..Program::default()
    }
}

fn program(
    key: &'static str,
    argv: &[String],
    place: Program,
    setup: &Setup,
) -> Result<Program, InvalidSetting> {
    let advice = "it must be a list of a program and its arguments, such as [python3, news.py]";
    let (name, args) = argv
        .split_first()
        .filter(|(name, _)| !name.trim().is_empty() && (name.contains('/') || !name.contains(' ')))
        .ok_or_else(|| InvalidSetting::new(key, advice))?;
    Ok(Program { path: locate(name, setup), args: args.to_vec(), ..place })
}

fn seconds(key: &'static str, given: Option<f64>) -> Result<Option<Duration>, InvalidSetting> {
    let duration = given.map(Duration::try_from_secs_f64).transpose();
    duration.map_err(|_| InvalidSetting::new(key, "it must be a number of seconds, 0 or more"))
}

fn patterns(key: &'static str, written: &OneOrMany<String>) -> Result<RegexSet, InvalidSetting> {
    RegexSet::new(&written.0).map_err(|error| InvalidSetting::new(key, error))
}
