//! `tidings add TYPE`.

mod edit;
mod flags;

use std::io::{self, IsTerminal};

use anyhow::{Context, Result, bail};
use clap::{ArgMatches, Args, Command, FromArgMatches, error::ErrorKind};
use console::Term;
use serde_json::{Value, json};
use tidings_config::{
    ConfigFile, Purpose,
    file::replace_file,
    registry::{SOURCE_TYPES, SourceType},
};
use tidings_core::{Metadata, Rehearsal, SourceError, Suggestion, chat::Channel, text::count};
use tidings_documents::source::documents_of;
use tidings_engine::{Error, SourceSpec};
use tidings_ops::door::Door;

use self::flags::{ARGUMENT, Setting, settings, with_types};
use super::{
    init,
    login::{Terminal, read_line},
};
use crate::{door::CommandLine, output::Output};

pub(crate) struct Add {
    kind: &'static SourceType,
    flags: ArgMatches,
}

impl Args for Add {
    /// Reading every type's schema would slow the start of every other command.
    fn augment_args(command: Command) -> Command {
        command.defer(with_types)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Add {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let chosen = matches.subcommand().and_then(|(name, flags)| {
            Some((SOURCE_TYPES.iter().find(|kind| kind.name == name)?, flags.clone()))
        });
        chosen
            .map(|(kind, flags)| Self { kind, flags })
            .ok_or_else(|| clap::Error::new(ErrorKind::MissingSubcommand))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|updated| *self = updated)
    }
}

impl Add {
    /// Nothing is written unless the config that would result loads, and the source answers.
    pub(super) async fn run(self, door: CommandLine, out: Output) -> Result<()> {
        let (home, door) = (&door.home.clone(), door.without_secrets());
        let name = self.flags.get_one::<String>("name").map_or(self.kind.name, String::as_str);
        let local_path = tidings_config::file::local_path(&home.config);
        let main = tidings_config::file::read(&home.config)?
            .map_or_else(|| init::starter(&home.config).to_owned(), |file| file.text);
        let local =
            tidings_config::file::read(&local_path)?.map(|file| file.text).unwrap_or_default();
        let load = |main: &str, local: &str| {
            let files = [(&home.config, main), (&local_path, local)]
                .map(|(path, text)| ConfigFile { path: path.clone(), text: text.to_owned() });
            tidings_config::build(home, Purpose::Agent, files, &|name| std::env::var(name).ok())
        };
        if load(&main, &local)?.settings.sources.iter().any(|source| source.name == name) {
            return Err(Error::Invalid(format!(
                "there is already a source named {name}; pick another with --name"
            ))
            .into());
        }

        let (mut shared, mut secret) =
            (vec![("type".to_owned(), json!(self.kind.name))], Vec::new());
        let mut given = self.given()?;
        let settings = settings(self.kind);
        // It is asked for first, since other settings may follow from it.
        if let Some(first) = settings
            .iter()
            .find(|setting| setting.argument.is_some())
            .filter(|_| io::stdin().is_terminal())
        {
            given.extend(value(first, &given)?.map(|value| (first.key.clone(), value)));
        }
        let Suggestion { settings: suggested, advice } = (self.kind.suggest)(&given);
        for (key, value) in suggested {
            given.entry(key).or_insert(value.into());
        }
        advice.iter().try_for_each(|advice| Term::stderr().write_line(advice))?;
        for setting in settings {
            let list = if setting.is_secret { &mut secret } else { &mut shared };
            list.extend(value(&setting, &given)?.map(|value| (setting.key, value)));
        }
        let main = edit::with_source(&home.config, &main, name, &shared);
        let local = if secret.is_empty() {
            local
        } else {
            edit::with_source(&local_path, &local, name, &secret)
        };

        let config = load(&main, &local)?;
        let source = config
            .settings
            .sources
            .iter()
            .find(|source| source.entry == name && source.channel != Channel::Live);
        let check_it = !self.flags.get_flag("no-check");
        if let Some(why) =
            source.and_then(|source| source.switched_off.as_ref()).filter(|_| check_it)
        {
            bail!(
                "{name} was not added, since it cannot be tested: {why} (--no-check adds it anyway)"
            );
        }
        if check_it && source.and_then(documents_of).is_some_and(|files| !files.is_here()) {
            bail!(
                "{name} was not added, since one of its paths is not a folder (--no-check adds it anyway)"
            );
        }
        let login = source.and_then(|source| source.adapter.login.as_deref());
        let checked = source.filter(|source| check_it && source.dials_out());
        let mut hints = Vec::new();
        if let Some(source) = checked {
            let rehearsal = self
                .check(source)
                .await
                .with_context(|| format!("{name} was not added (--no-check adds it anyway)"))?;
            let rehearsal = source.try_rules(rehearsal);
            rehearsal.warnings.iter().for_each(|warning| tracing::warn!("{name}: {warning}"));
            hints = rehearsal.hints;
        }

        home.create()?;
        // The secrets go last: alone, they would be a source without a type, and nothing would load.
        replace_file(&home.config, &main)?;
        let mut text = format!(
            "Added {name} to {}{}.",
            home.config.display(),
            if checked.is_some() { ", and it answers" } else { "" }
        );
        if !secret.is_empty() {
            replace_file(&local_path, &local)?;
            text +=
                &format!("\nIts secrets are in {}, which only you can read.", local_path.display());
        }
        if login.is_some() && checked.is_none() {
            text += &format!("\nIt collects once you have run: tidings login {name}");
        }
        let has_history = checked.is_some() && shared.iter().any(|(key, _)| key == "history_days");
        let history = if has_history { door.inbox().await?.take_history(name).await? } else { 0 };
        if history > 0 {
            text += &format!("\nIt has {} of history, as already read.", count(history, "message"));
        }
        text.extend(hints.iter().map(|hint| format!("\nHint: {hint}.")));
        let checked = checked.is_some();
        out.print(json!({"source": name, "config": home.config, "checked": checked, "history": history, "hints": hints}), text)
    }

    /// Tries the source, logging it in first unless an earlier login still serves.
    async fn check(&self, source: &SourceSpec) -> Result<Rehearsal, SourceError> {
        match (source.adapter.rehearse(None).await, &source.adapter.login) {
            (Err(SourceError::Fix { .. }), Some(login)) => {
                login.log_in(&Terminal { no_browser: self.flags.get_flag("no-browser") }).await?;
                source.adapter.rehearse(None).await
            }
            (outcome, _) => outcome,
        }
    }

    /// The settings that are on the command line.
    fn given(&self) -> io::Result<Metadata> {
        let mut given = Metadata::new();
        for setting in settings(self.kind) {
            let ids = [Some(&*setting.key), setting.argument.as_ref().map(|_| ARGUMENT)];
            let texts = ids
                .into_iter()
                .flatten()
                .filter_map(|id| self.flags.get_many::<String>(id))
                .flatten();
            match texts
                .map(|text| setting.as_saved(text))
                .collect::<io::Result<Vec<_>>>()?
                .as_slice()
            {
                [] => None,
                [one] => given.insert(setting.key, json!(one)),
                several => given.insert(setting.key, json!(several)),
            };
        }
        Ok(given)
    }
}

/// The setting's value as it is given or, if it is needed or offered, from asking.
fn value(setting: &Setting, given: &Metadata) -> Result<Option<Value>> {
    let holds = |(key, values): (&String, &Value)| {
        let given = json!(given.get(key).and_then(Value::as_str).map(str::to_lowercase));
        values.as_array().is_some_and(|values| values.contains(&given))
    };
    match given.get(&setting.key) {
        Some(value) => Ok(Some(value.clone())),
        None if setting.is_required || setting.ask_if.iter().any(holds) => {
            let (key, flag) = (&setting.key, setting.key.replace('_', "-"));
            let missing = || Error::Invalid(format!("{key} is needed; pass --{flag}"));
            Ok(Some(ask(setting, "")?.ok_or_else(missing)?))
        }
        None if setting.is_offered && io::stdin().is_terminal() => ask(setting, " (Enter to skip)"),
        None => Ok(setting
            .when_added
            .clone()
            .filter(|(_, unless)| !given.contains_key(unless))
            .map(|it| it.0)),
    }
}

/// Answers may also be piped in, one on each line, which keeps a password out of the process list.
fn ask(setting: &Setting, hint: &str) -> Result<Option<Value>> {
    let Setting { key, help, is_secret, .. } = setting;
    if io::stdin().is_terminal() {
        Term::stderr().write_str(&format!("{help}\n  {key}{hint}: "))?;
    }
    let answer = read_line(*is_secret)?.filter(|answer| !answer.trim().is_empty());
    // A typed secret is what it is, even if a part of it looks like a variable.
    let saved = |answer: String| {
        if *is_secret { Ok(answer.replace("${", "$${")) } else { setting.as_saved(answer.trim()) }
    };
    Ok(answer.map(saved).transpose()?.map(Value::from))
}
