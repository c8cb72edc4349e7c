//! Pattern's `[agent.data_sources.*]` tables, and the groups that they may be aimed at.

use super::translation::Translation;
use crate::{
    error::ConfigError,
    tree::{Node, Value},
};

const JETSTREAM: &str = "wss://jetstream1.us-east.fire.hose.cam/subscribe";
/// The target that stands for every agent.
const EVERYONE: &str = "_constellation_";

pub(super) fn is_its(root: &Node) -> bool {
    root.get("agent").is_some_and(|agent| agent.get("data_sources").is_some())
}

pub(super) fn translate(root: &mut Node, out: &mut Translation) -> Result<(), ConfigError> {
    let Some(mut agent) = root.take("agent") else { return Ok(()) };
    let owner = agent.take("name");
    for (key, mut source) in
        agent.take("data_sources").map(|tables| tables.entries().to_vec()).unwrap_or_default()
    {
        let name = source.take("name").map_or(Ok(key), |name| name.read())?;
        let kind = match source.text_at("type") {
            None if source.get("permission_rules").is_some() => "file".into(),
            kind => kind.ok_or_else(|| source.error("the key `type` is missing"))?.to_lowercase(),
        };
        match source.take("target") {
            Some(target) if target.text() == Some(EVERYONE) => {}
            None if kind == "bluesky" => {}
            Some(target) if target.text() != Some("") => source.put("target", target),
            _ => source.put("target", owner.clone()),
        }
        match kind.as_str() {
            "bluesky" => bluesky(&name, source, out)?,
            "file" => file(&name, source, out)?,
            "shell" | "process" => {
                // Paths are always enforced.
                source.take("strict_path_enforcement");
                out.add(&name, "process", source)?;
            }
            "discord" => out.warn(&source, "it is skipped: it has no token. Add a source of type discord, as docs/sources/discord.md says"),
            _ => out.warn(&source, &format!("it is skipped: Tidings has no type {kind} of Pattern's; the library can add one")),
        }
    }
    out.ignore_rest("agent", &agent);
    groups(root);
    Ok(())
}

fn bluesky(name: &str, mut source: Node, out: &mut Translation) -> Result<(), ConfigError> {
    source.take("nsids");
    source.set_default("keyword_match", "substring");
    source.set_default("jetstream_endpoint", JETSTREAM);
    source.set_default("require_agent_participation", true);
    if source.get("handle").is_none() && source.get("agent_did").is_none() {
        let first = source.get("mentions").and_then(|mentions| mentions.items().first()).cloned();
        source.put("agent_did", first);
        if source.get("agent_did").is_none() && source.flag("require_agent_participation", true)? {
            out.skip(&mut source, "require_agent_participation needs the agent's account; add agent_did, or handle and app_password")?;
        }
    }
    out.add(name, "bluesky", source)
}

fn file(name: &str, mut source: Node, out: &mut Translation) -> Result<(), ConfigError> {
    source.set_default("recursive", false);
    source.set_default("default_permission", "read_write");
    for rule in source.get_mut("permission_rules").into_iter().flat_map(Node::items_mut) {
        rule.set_default("permission", "read_write");
        if let Some(pattern) = rule.text_at("pattern").map(as_gitignore) {
            rule.set("pattern", pattern);
        }
    }
    if source.get("paths").is_none() {
        out.skip(&mut source, "it has no paths")?;
    }
    out.add(name, "file", source)
}

/// There a glob starts at the root and its `*` crosses `/`. A rule that matched less here would leave
/// files to the default, which is to allow writing.
fn as_gitignore(pattern: &str) -> String {
    let parts: Vec<&str> = pattern.split('/').collect();
    let mut ours: Vec<String> = Vec::new();
    for (at, &part) in parts.iter().enumerate() {
        if part == "**" {
            ours.push(part.to_owned());
        } else if at + 1 < parts.len() {
            ours.push(crossing_folders(part));
        } else {
            // At the ends of the last part there are plainer ways: a rule covers a folder's contents.
            let middle = part.trim_matches('*');
            let before = if part.starts_with('*') { "*" } else { "" };
            let after = if part.ends_with('*') && !middle.is_empty() { "*" } else { "" };
            if part.starts_with('*') && ours.last().is_none_or(|folder| folder != "**") {
                ours.push("**".to_owned());
            }
            ours.push(format!("{before}{}{after}", crossing_folders(middle)));
        }
    }
    let root = if ours.len() == 1 { "/" } else { "" };
    format!("{root}{}", ours.join("/"))
}

fn crossing_folders(part: &str) -> String {
    let (mut ours, mut in_class, mut previous) = (String::new(), false, ' ');
    for letter in part.chars() {
        match letter {
            '*' if in_class || previous == '\\' => ours.push(letter),
            '*' => ours.push_str("{*,*/**/*}"),
            _ => ours.push(letter),
        }
        in_class = letter != ']' && (in_class || letter == '[');
        previous = letter;
    }
    ours
}

/// `[[groups]]` with a name and members. Whatever its way of working there, each member gets a copy.
fn groups(root: &mut Node) {
    let Some(list) =
        root.get("groups").filter(|groups| matches!(groups.value, Value::List(_))).cloned()
    else {
        return;
    };
    let mut groups = list.blank();
    for group in list.items() {
        let members = group.get("members").map_or(&[][..], Node::items).iter();
        let members: Vec<Node> = members.filter_map(|member| member.get("name").cloned()).collect();
        if let Some(name) = group.text_at("name").filter(|_| !members.is_empty()) {
            let mut native = group.blank();
            native.put("members", Node { value: Value::List(members), ..group.blank() });
            groups.put(name, native);
        }
    }
    root.put("groups", groups);
}
