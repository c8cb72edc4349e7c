//! A job's `agent`, with its `prompt` and `tools`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use tidings_agents::{Agent, Client};
use tidings_core::{OneOrMany, Secret};
use tidings_engine::{
    SourceSpec,
    jobs::{Action, Input},
    storage::Lane,
};
use tidings_ops::{op::Effect, table};

use crate::{
    error::{ConfigError, suggest},
    loading::Loading,
    tree::Node,
};

#[derive(Deserialize, JsonSchema)]
pub(crate) struct AgentConfig {
    /// The client that is started, with no tools, files or servers of its own.
    agent: Client,
    /// What the client is asked, ahead of the messages.
    prompt: String,
    /// Those of Tidings' tools that it may call.
    #[serde(default)]
    tools: OneOrMany<String>,
    /// The model, as the client names it: the one in its own settings unless set.
    model: Option<String>,
    /// Further variables for the client or the program.
    #[serde(default)]
    env: BTreeMap<String, Secret>,
}

/// What the job reads, and so all that its tools reach.
pub(super) struct Reach<'a> {
    pub(super) consumer: &'a str,
    pub(super) lanes: &'a [Lane],
    pub(super) sources: &'a [SourceSpec],
    pub(super) input: Input,
}

pub(super) fn build(
    node: &Node,
    job_keys: &[String],
    reach: Reach,
    loading: &mut Loading,
) -> Result<Action, ConfigError> {
    if let Some(key) =
        ["run", "webhook", "chat", "cwd"].into_iter().find(|key| node.get(key).is_some())
    {
        let problem = "an `agent` is started in an empty folder, by a command of Tidings' own; remove this, or write the command under `run` in place of `agent`";
        return Err(node.error_at(key, problem));
    }
    let AgentConfig { agent: client, prompt, tools: OneOrMany(tools), model, env } =
        node.read_beside(job_keys)?;
    if prompt.trim().is_empty() {
        return Err(node.error_at("prompt", "it is empty; say what to do with the messages"));
    }
    check_tools(&tools, &reach).map_err(|problem| node.error_at("tools", problem))?;

    for source in
        reach.sources.iter().filter(|it| reach.lanes.iter().any(|lane| lane.source == it.name))
    {
        let lacking = source.adapter.required_tools.iter().filter(|tool| !tools.contains(tool));
        let lacking = Vec::from_iter(lacking.map(String::as_str)).join(", ");
        if !lacking.is_empty() {
            let problem = format!(
                "it reads {}, which requires {lacking}; add that to its `tools`",
                source.name
            );
            loading.warnings.push(node.error(problem).brief());
        }
    }
    let server = (!tools.is_empty()).then(|| {
        let sources = Vec::from_iter(reach.lanes.iter().map(|lane| lane.source.as_str()));
        let mut command = loading.home.command_line()?;
        command.extend(["mcp".into(), format!("--consumer={}", reach.consumer)]);
        command.extend([
            format!("--sources={}", sources.join(",")),
            format!("--tools={}", tools.join(",")),
        ]);
        anyhow::Ok(command)
    });
    let server = server.transpose().map_err(|error| node.error_at("tools", error))?;
    let program = loading.program(node.toward(&["agent"]), client.program(), env);
    Ok(Action::Ask(Box::new(Agent { client, program, prompt, model, server })))
}

fn check_tools(tools: &[String], Reach { sources, input, .. }: &Reach) -> Result<(), String> {
    let own = sources.iter().flat_map(|source| &source.adapter.tools).map(|tool| tool.name);
    let known = Vec::from_iter(table::built_in_tools().map(|tool| tool.name).chain(own));
    if let Some(unknown) = tools.iter().find(|tool| !known.contains(&tool.as_str())) {
        return Err(format!(
            "there is no tool `{unknown}`; {}",
            suggest(unknown, known.into_iter())
        ));
    }
    let mut polls = table::built_in_tools().filter(|tool| tool.effect() == Some(Effect::Consumes));
    if *input == Input::None && !polls.any(|poll| tools.iter().any(|tool| tool == poll.name)) {
        return Err("with `input: none` it could read nothing; add poll_all_sources".into());
    }
    Ok(())
}
