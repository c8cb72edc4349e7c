//! Nerve's gated cron jobs, as ours.

use std::path::Path;

use serde_json::{Value, json};
use tidings_core::OneOrMany;
use tidings_engine::DEFAULT_CONSUMER;

use crate::{error::ConfigError, file, parse::parse, tree::Node};

/// What its prompts expect of the inbox.
const READING_TOOLS: [&str; 5] =
    ["list_sources", "poll_source", "poll_all_sources", "read_source", "get_message"];
const FORCED_AFTER_HOURS: f64 = 8.0;

/// A job's id, and our form of it or why there is none.
type Translated = (String, Result<Value, String>);

/// Each job that waits for messages.
pub fn nerve_jobs(workspace: &Path) -> Result<Vec<Translated>, ConfigError> {
    let mut jobs: Vec<(String, Node)> = Vec::new();
    for name in ["system.yaml", "jobs.yaml"] {
        let Some(file) = file::read(&workspace.join("config/cron").join(name))? else { continue };
        for job in parse(file)?.get("jobs").map_or(&[][..], Node::items) {
            let id = job.text_at("id").ok_or_else(|| job.error("the key `id` is missing"))?;
            jobs.retain(|(earlier, _)| earlier != id);
            jobs.push((id.to_owned(), job.clone()));
        }
    }
    let gated = jobs.into_iter().filter_map(|(id, job)| {
        let ours = translate(&id, &job, workspace).map_err(ConfigError::brief).transpose()?;
        Some((id, ours))
    });
    Ok(gated.collect())
}

/// `None` if no gate of its own looks at the inbox.
fn translate(id: &str, job: &Node, workspace: &Path) -> Result<Option<Value>, ConfigError> {
    let list = |node: &Node, key| {
        node.get(key)
            .map_or(Ok(Vec::new()), |list| list.read().map(|OneOrMany::<String>(items)| items))
    };
    let messages = |sources: Vec<String>, consumer: Option<&str>| json!({"type": "messages", "sources": sources, "consumer": consumer.unwrap_or(DEFAULT_CONSUMER)});
    let (mut gates, mut other) = (Vec::new(), None);
    let idle = list(job, "skip_when_idle")?;
    if !idle.is_empty() {
        gates.push(messages(idle, job.text_at("idle_consumer")));
    }
    for gate in job.get("run_if").map_or(&[][..], Node::items) {
        match gate.text_at("type") {
            Some("messages") => gates.push(messages(list(gate, "sources")?, gate.text_at("consumer"))),
            Some(kind @ "github_pr_activity") => gates.push(json!({
                "type": kind, "author": gate.text_at("author"), "ignore_actors": list(gate, "ignore_actors")?,
                "force_run_after_hours": gate.get("force_run_after_hours").map_or(Ok(FORCED_AFTER_HOURS), Node::read)?,
            })),
            _ => other = Some(gate),
        }
    }
    if gates.is_empty() {
        return Ok(None);
    }
    if let Some(gate) = other {
        return Err(gate.error("Tidings has no such gate"));
    }
    let prompt = match (job.text_at("prompt_file"), job.text_at("prompt")) {
        (Some(file), _) => {
            let path = tidings_core::resolve_path(&workspace.join("config/cron"), Path::new(file));
            file::read_text(&path).map_err(|error| {
                job.error_at("prompt_file", format!("{}: {error}", path.display()))
            })?
        }
        (None, Some(prompt)) => prompt.to_owned(),
        (None, None) => return Err(job.error("it has no prompt")),
    };
    // A gate on pull requests reads nothing there, but here it stays open until its messages are read.
    let polls_by_itself = gates.iter().all(|gate| gate["type"] == "messages");
    Ok(Some(json!({
        "id": id, "enabled": false, "description": job.text_at("description"), "schedule": job.text_at("schedule"), "run_if": gates, "on_delivery": true,
        "input": if polls_by_itself { "none" } else { "text" }, "agent": "claude-code", "prompt": prompt, "tools": READING_TOOLS,
    })))
}
