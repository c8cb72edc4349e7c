//! What a job or a `notify` does.

use std::{collections::BTreeMap, path::PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;
use tidings_core::{Secret, chat::Channel};
use tidings_engine::{Program, SourceSpec, Webhook, jobs::Action};

use crate::{
    error::{ConfigError, suggest},
    loading::Loading,
    tree::Node,
};

#[derive(Deserialize, JsonSchema)]
pub(crate) struct ActionConfig {
    /// A program and its arguments, run without a shell.
    run: Option<Vec<String>>,
    /// An address that gets a signed POST.
    webhook: Option<WebhookConfig>,
    /// A conversation to post to.
    chat: Option<ChatConfig>,
    /// Where `run` starts. Unless set, a job starts in an empty folder, and a `notify` in the config's.
    cwd: Option<PathBuf>,
    /// Further variables for the program.
    #[serde(default)]
    env: BTreeMap<String, Secret>,
}

#[derive(Deserialize, JsonSchema)]
struct WebhookConfig {
    url: Secret,
    secret: Secret,
}

#[derive(Deserialize, JsonSchema)]
struct ChatConfig {
    /// The chat's name under `sources`.
    source: String,
    /// The id of a conversation in it.
    to: String,
}

pub(super) fn build(
    node: &Node,
    config: ActionConfig,
    sources: &[SourceSpec],
    loading: &mut Loading,
) -> Result<Action, ConfigError> {
    match (config.run, config.webhook, config.chat) {
        (Some(argv), None, None) => run(node, &argv, config.cwd, config.env, loading),
        (None, Some(WebhookConfig { url, secret }), None) => Webhook::new(&url, &secret)
            .map(|webhook| Action::Post(Box::new(webhook)))
            .map_err(|problem| node.error_at("webhook", problem)),
        (None, None, Some(chat)) => say(node.toward(&["chat"]), chat, sources),
        _ => Err(node
            .error("it needs one of `run`, `webhook` and `chat`, or in a job `agent` or `triage`")),
    }
}

/// It gets our own words rather than a stranger's, so it starts in the config's folder.
pub(super) fn notify(
    node: &Node,
    sources: &[SourceSpec],
    loading: &mut Loading,
) -> Result<Action, ConfigError> {
    let config: ActionConfig = node.read()?;
    let cwd = Some(config.cwd.clone().unwrap_or_default());
    build(node, ActionConfig { cwd, ..config }, sources, loading)
}

pub(super) fn warn_of_relative_paths(node: &Node, action: &Action, loading: &mut Loading) {
    let Action::Run(Program { args, cwd: None, .. }) = action else { return };
    let is_beside =
        |word: &&String| !word.starts_with('/') && loading.folder().join(word).is_file();
    if let Some(word) = args.iter().find(is_beside) {
        let problem = format!(
            "the job starts in an empty folder, so it will not find {word}; write its whole path, or set `cwd`"
        );
        loading.warnings.push(node.error_at("run", problem).brief());
    }
}

fn say(
    node: &Node,
    ChatConfig { source, to }: ChatConfig,
    sources: &[SourceSpec],
) -> Result<Action, ConfigError> {
    let chats = || sources.iter().filter(|source| source.channel == Channel::Live);
    let Some(named) = chats().find(|chat| chat.entry == source) else {
        let known = suggest(&source, chats().map(|chat| chat.entry.as_str()));
        return Err(node.error_at("source", format!("there is no chat `{source}`; {known}")));
    };
    let Some(chat) = &named.adapter.chat else {
        return Err(node.error_at("source", format!("{source} is switched off, so it cannot post")));
    };
    chat.voice.check_place(&to).map_err(|problem| node.error_at("to", problem))?;
    Ok(Action::Say { voice: chat.voice.clone(), place: to })
}

fn run(
    node: &Node,
    argv: &[String],
    cwd: Option<PathBuf>,
    env: BTreeMap<String, Secret>,
    loading: &mut Loading,
) -> Result<Action, ConfigError> {
    let Some((name, args)) = argv.split_first().filter(|(program, _)| !program.trim().is_empty())
    else {
        return Err(node.error_at("run", "it must be a list of a program and its arguments"));
    };
    let cwd = cwd.map(|cwd| loading.setup("").path(&cwd));
    if let Some(missing) = cwd.as_ref().filter(|cwd| !cwd.is_dir()) {
        loading
            .warnings
            .push(node.error_at("cwd", format!("{} is not a folder", missing.display())).brief());
    }
    Ok(Action::Run(Program {
        args: args.to_vec(),
        cwd,
        ..loading.program(node.toward(&["run"]), name, env)
    }))
}
