//! The commands that are made from the table of operations.

use std::{fs::File, io::Write, path::PathBuf};

use anyhow::{Context, Result};
use clap::{Arg, ArgAction, ArgMatches, Command};
use serde_json::{Map, Value, json};
use tidings_engine::Error;
use tidings_ops::{
    op::{self, Op},
    table::OPS,
};

use crate::{door::CommandLine, output::Output};

/// The commands that only hold others.
const GROUPS: [(&str, &str); 7] = [
    ("approvals", "Show and answer the edits and actions that wait for a person"),
    ("config", "Show or check the config, without dialling out"),
    ("cursor", "Show or set where a source has got to upstream"),
    ("dead-letters", "List or retry messages that were never acknowledged"),
    ("documents", "Roll documents back, and settle their conflicts"),
    ("jobs", "Show or run jobs"),
    ("token", "Manage tokens for HTTP"),
];

/// For the arguments that have no description, since each word in the list of tools costs every agent tokens.
const HELP: [(&str, &str); 9] = [
    ("before_seq", "Page back from here"),
    ("limit", "The most to give"),
    ("max_tokens", "The most that the reply may cost"),
    ("receipt", "As a poll with --lease printed it"),
    ("seq", "The message's number"),
    ("source", "The source's name"),
    ("summaries_only", "No contents, only snippets"),
    ("until", "Arrived before this"),
    ("waiting_for", "Who owes the next message: me or them"),
];

/// One way to call an operation, such as `dead-letters retry [seq]`.
pub(crate) struct Usage {
    op: &'static Op,
    names: Vec<&'static str>,
    /// As they are written: `<needed>`, `[optional]` or `<one_or_more>...`.
    positionals: Vec<&'static str>,
}

fn usages() -> impl Iterator<Item = Usage> {
    OPS.iter().flat_map(|op| {
        op.commands.iter().filter_map(move |command| {
            let op::Command::Made(usage) = command else { return None };
            let (positionals, names) =
                usage.split(' ').partition(|word| word.starts_with(['<', '[']));
            Some(Usage { op, names, positionals })
        })
    })
}

pub(crate) fn add_to(root: Command) -> Command {
    let group = |(name, about)| {
        let needs_more = usages().all(|usage| usage.names != [name]);
        Command::new(name)
            .about(about)
            .subcommand_required(needs_more)
            .arg_required_else_help(needs_more)
    };
    let root = root.subcommands(GROUPS.map(group)).subcommands(
        usages()
            .filter(|usage| {
                usage.names.len() == 1 && GROUPS.iter().all(|(name, _)| usage.names != [*name])
            })
            .map(|usage| usage.command()),
    );
    usages().filter(|usage| usage.names.len() > 1).fold(root, |root, usage| {
        root.mut_subcommand(usage.names[0], |group| group.subcommand(usage.command()))
    })
}

/// The matches of the command, and of each command within it.
fn levels(root: &ArgMatches) -> impl Iterator<Item = (&str, &ArgMatches)> {
    std::iter::successors(root.subcommand(), |(_, matches)| matches.subcommand())
}

impl Usage {
    pub(crate) fn chosen(root: &ArgMatches) -> Option<Self> {
        usages().find(|usage| levels(root).map(|(name, _)| name).eq(usage.names.iter().copied()))
    }

    pub(crate) async fn run(
        &self,
        root: &ArgMatches,
        door: CommandLine,
        out: Output,
    ) -> Result<()> {
        let (mut arguments, door) =
            (self.op.bind(self.texts(root), Map::new())?, door.for_op(self.op)?);
        if self.op.asks_first && arguments.insert(YES.into(), false.into()).is_none() {
            let plan = self
                .op
                .call(&door, arguments.clone())
                .await
                .map_err(|error| self.in_its_own_name(error))?;
            confirm(&plan.text())?;
        }
        arguments.extend(self.op.asks_first.then(|| (YES.into(), true.into())));
        let file =
            levels(root).find_map(|(_, matches)| matches.try_get_one::<PathBuf>(SAVE).ok()?);
        arguments.extend(file.map(|_| (RAW.into(), true.into())));
        let reply =
            self.op.call(&door, arguments).await.map_err(|error| self.in_its_own_name(error))?;
        let Some((file, bytes)) = file.zip(reply.bytes()) else { return out.reply(reply).await };
        File::create_new(file)
            .and_then(|mut new| new.write_all(bytes))
            .with_context(|| format!("cannot write {}", file.display()))?;
        out.print(json!({"saved": file}), format!("Saved {}.", file.display()))
    }

    fn in_its_own_name(&self, error: Error) -> Error {
        let Error::Invalid(text) = &error else { return error };
        match text.strip_prefix(self.op.name).filter(|rest| rest.starts_with([':', ' '])) {
            Some(rest) => Error::Invalid(self.names.join(" ") + rest),
            None => error,
        }
    }

    fn command(&self) -> Command {
        let name = self.names.last().copied().unwrap_or_default();
        Command::new(name)
            .about(self.op.summary.trim_end_matches('.'))
            .args(self.op.arguments().map(|(name, schema)| self.argument(name, schema)))
            .args(self.op.arguments().any(|(name, _)| name == RAW).then(save))
    }

    fn argument(&self, name: &str, schema: &Value) -> Arg {
        let by_name = HELP.iter().find(|(known, _)| *known == name).map(|(_, help)| *help);
        let help =
            schema["description"].as_str().or(by_name).unwrap_or_default().replace('\n', " ");
        let default = schema["default"]
            .as_i64()
            .map(|default| format!(" [default: {default}]"))
            .unwrap_or_default();
        let argument = Arg::new(id(name))
            .help(format!("{}{default}", help.trim_end_matches('.')).trim().to_owned())
            .required(self.op.requires(name));
        if let Some(index) = self
            .positionals
            .iter()
            .position(|word| word.trim_matches(['<', '>', '[', ']', '.']) == name)
        {
            let word = self.positionals[index];
            let argument = argument
                .index(index + 1)
                .value_name(name.to_uppercase())
                .required(word.starts_with('<'));
            return if word.ends_with("...") { argument.num_args(1..) } else { argument };
        }
        let (flag, value) = match name.strip_suffix("_seconds") {
            Some(flag) => (flag, "SECONDS".to_owned()),
            None if schema["type"] == "integer" && !name.ends_with("seq") => (name, "N".to_owned()),
            None if name == "as" => (name, "NAME".to_owned()),
            None => (name, name.rsplit('_').next().unwrap_or(name).to_uppercase()),
        };
        let argument = argument.long(flag.replace('_', "-"));
        match schema["type"].as_str() {
            Some("boolean") => {
                argument.action(ArgAction::Set).num_args(0).default_missing_value("true")
            }
            Some("array") => argument.value_name(value).num_args(1..).action(ArgAction::Append),
            _ if name == "consumer" && self.op.acts_as_consumer => {
                argument.value_name(value).env("TIDINGS_CONSUMER")
            }
            _ => argument.value_name(value).allow_negative_numbers(true),
        }
    }

    /// All that was given, at any level, so that the operation refuses what it does not take.
    fn texts(&self, root: &ArgMatches) -> Vec<(String, String)> {
        let given = levels(root).flat_map(|(_, matches)| {
            matches.ids().filter_map(|id| {
                Some((
                    id.as_str().strip_prefix(ID_PREFIX)?,
                    matches.get_many::<String>(id.as_str())?,
                ))
            })
        });
        let text = |(name, words): (&str, clap::parser::ValuesRef<String>)| {
            let is_list = self
                .op
                .arguments()
                .any(|(known, schema)| known == name && schema["type"] == "array");
            (
                name.to_owned(),
                words.cloned().collect::<Vec<_>>().join(if is_list { "," } else { " " }),
            )
        };
        given.map(text).collect()
    }
}

/// Keeps an operation's arguments apart from the global options.
const ID_PREFIX: &str = "argument ";

fn id(name: &str) -> String {
    format!("{ID_PREFIX}{name}")
}

const RAW: &str = "raw";
const SAVE: &str = "save";

/// It is the command line's alone, since no other door's caller may name a file on this machine.
fn save() -> Arg {
    let help = "A new file to write the bytes to, as they were sent";
    Arg::new(SAVE)
        .long(SAVE)
        .value_name("FILE")
        .value_parser(clap::value_parser!(PathBuf))
        .help(help)
}

const YES: &str = "yes";

fn confirm(plan: &str) -> Result<()> {
    eprint!("{plan}\nGo on? It cannot be undone. [y/N] ");
    let answer = std::io::stdin().lines().next().transpose()?.unwrap_or_default();
    anyhow::ensure!(
        ["y", "yes"].contains(&&*answer.trim().to_lowercase()),
        "nothing was done; --yes skips the question"
    );
    Ok(())
}
