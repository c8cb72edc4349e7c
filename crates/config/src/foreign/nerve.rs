//! Nerve's `sync:`, `slack:` and `telegram:`, and the few other keys that bear on them.

use std::path::{Path, PathBuf};

use tidings_core::Glob;

use super::translation::Translation;
use crate::{
    error::ConfigError,
    file,
    parse::parse,
    tree::{Node, Value},
};

const SECTIONS: [&str; 8] =
    ["sync", "slack", "telegram", "cron", "memory", "channels", "workspace", "anthropic_api_key"];
const SYNCED: [&str; 6] = ["imap", "gmail", "telegram", "github", "github_events", "github_repos"];
const CONFIG: &str = "config.yaml";
const DEFAULT_WORKSPACE: &str = "~/nerve-workspace";
/// Keys that a source may still have, and that do nothing in Nerve either.
const LEFTOVERS: [&str; 3] = ["processor", "prompt_hint", "model"];
const FAST_MODEL: &str = "claude-haiku-4-5";
const OUR_GATEWAY: &str = "Tidings has a gateway of its own, which does not speak Nerve's protocol. \
    Give the source `gateway: {url, token}`; docs/running/gateway.md has the set-up";

type Variable<'a> = &'a dyn Fn(&str) -> Option<String>;

/// It must set up a source as Nerve does, or be in a file of Nerve's name. A key that is only named like one
/// of its sections is a slip. So is a section with a `type`: a source of ours that has lost its indentation.
pub(super) fn is_its(root: &Node, config: &Path) -> bool {
    let section = |key: &str| root.get(key).filter(|section| section.get("type").is_none());
    let has = |key, inner: &[&str]| {
        section(key).is_some_and(|section| inner.iter().any(|it| section.get(it).is_some()))
    };
    let has_our_sources = root.get("sources").is_some();
    has("sync", &SYNCED)
        || ["slack", "telegram"].into_iter().any(|key| has(key, &["bot_token", "source"]))
        || !has_our_sources
            && config.ends_with(CONFIG)
            && SECTIONS.into_iter().any(|key| section(key).is_some())
        || !has_our_sources && root.text_at("workspace").is_some()
}

/// The workspace of Nerve's config in a folder, if it has one.
pub fn workspace_of(folder: &Path) -> Result<Option<PathBuf>, ConfigError> {
    let path = folder.join(CONFIG);
    let mut root = Node::nothing(&path);
    for file in [file::read(&path)?, file::read(&file::local_path(&path))?].into_iter().flatten() {
        root.lay_over(parse(file)?);
    }
    root.expand(&|name| std::env::var(name).ok(), true);
    workspace(&root, &path)
}

fn workspace(root: &Node, config: &Path) -> Result<Option<PathBuf>, ConfigError> {
    let written: Option<PathBuf> = root.get("workspace").map(Node::read).transpose()?;
    let resolve = |written: &Path| {
        tidings_core::resolve_path(config.parent().unwrap_or(Path::new(".")), written)
    };
    Ok(written
        .as_deref()
        .map(resolve)
        .or_else(|| Some(resolve(Path::new(DEFAULT_WORKSPACE))).filter(|folder| folder.is_dir())))
}

pub(super) fn translate(
    root: &mut Node,
    config: &Path,
    variable: Variable,
    out: &mut Translation,
) -> Result<(), ConfigError> {
    root.expand(variable, true);
    let workspace = workspace(root, config)?;
    if let Some(missing) = workspace.as_ref().filter(|folder| !folder.is_dir()) {
        out.warnings.push(format!(
            "the workspace {} is not a folder, so its settings and rules do not apply; correct `workspace`",
            missing.display()
        ));
    }
    if let Some(workspace) = workspace
        && let Some(settings) = file::read(&workspace.join("config/settings.yaml"))?
    {
        let mut beneath = parse(settings)?;
        beneath.expand(variable, true);
        let above = std::mem::replace(root, beneath);
        root.lay_over(above);
    }
    root.take("workspace");

    let mut sync = root.take("sync").unwrap_or_else(|| root.blank());
    for key in ["message_ttl_days", "consumer_cursor_ttl_days"] {
        root.put(key, sync.take(key));
    }
    let mut section = |key: &str, is_on: bool| {
        let mut source = sync.take(key)?;
        LEFTOVERS.iter().for_each(|leftover| drop(source.take(leftover)));
        source.set_default("enabled", is_on);
        Some(source)
    };
    section("imap", false).map(|source| imap(source, out)).transpose()?;
    section("gmail", true).map(|source| gmail(source, out)).transpose()?;
    section("telegram", true).map(|source| telegram_account(source, out)).transpose()?;
    // There it is on unless it is switched off. Whoever has written `sources` has named those that they want.
    let unwritten = root.get("sources").is_none().then(|| root.blank());
    section("github", true).or(unwritten).map(|source| github(source, root, out)).transpose()?;
    section("github_events", false)
        .map(|source| out.add("github_events", "github_events", source))
        .transpose()?;
    if let Some(mut source) = section("github_repos", false) {
        if source
            .get("repos")
            .is_none_or(|repos| repos.items().is_empty() && repos.text().is_none())
        {
            out.skip(&mut source, "it lists no repos")?;
        }
        out.add("github_repos", "github_repos", source)?;
    }
    out.ignore_rest("sync", &sync);

    chat(root, "slack", ("slack", "slack"), &["bot_token", "app_token"], "allow_users", out)?;
    chat(
        root,
        "telegram",
        ("telegram:observed", "telegram_bot"),
        &["bot_token"],
        "allowed_users",
        out,
    )?;
    if let Some(hosted) = root.get_mut("channels").and_then(|channels| channels.take("hosted")) {
        out.warn(&hosted, OUR_GATEWAY);
    }
    model(root, variable, out)?;
    keep_sets(&mut out.sources, false);
    debounce(root)
}

/// There any brackets are a set. Such a pattern gains its spelling here, and still matches itself.
fn keep_sets(node: &mut Node, is_patterns: bool) {
    let spelling = |node: &Node| {
        let ours = Glob::spelling_of_shells(node.text().filter(|_| is_patterns)?)?;
        Some(Node { value: Value::Text(ours), place: node.place.clone() })
    };
    if let Some(ours) = spelling(node) {
        node.value = Value::List(vec![node.clone(), ours]);
    } else if let Value::List(items) = &mut node.value {
        items.extend(Vec::from_iter(items.iter().filter_map(spelling)));
    } else if let Value::Map(entries) = &mut node.value {
        for (key, node) in entries {
            keep_sets(
                node,
                is_patterns
                    || key == "repos"
                    || key.starts_with("allow")
                    || key.starts_with("deny"),
            );
        }
    }
}

/// One source for each of `accounts`, with the section's other keys.
fn per_account(
    section: &mut Node,
    out: &mut Translation,
) -> Result<Vec<(Node, Node)>, ConfigError> {
    let accounts = section.take("accounts");
    let accounts: Vec<Node> = match &accounts {
        Some(one) if one.text().is_some() => vec![one.clone()],
        Some(list) => list.read::<Vec<serde::de::IgnoredAny>>().map(|_| list.items().to_vec())?,
        None => Vec::new(),
    };
    if accounts.is_empty() {
        out.skip(&mut section.clone(), "it lists no accounts")?;
    }
    Ok(accounts.into_iter().map(|account| (section.clone(), account)).collect())
}

fn imap(mut section: Node, out: &mut Translation) -> Result<(), ConfigError> {
    let passwords = section.take("passwords");
    for (mut source, account) in per_account(&mut section, out)? {
        let username: String = account
            .get("username")
            .ok_or_else(|| account.error("the key `username` is missing"))?
            .read()?;
        let label =
            account.text_at("label").or(username.split('@').next()).unwrap_or_default().to_owned();
        source.lay_over(account);
        source.set("label", &label);
        match passwords.as_ref().filter(|passwords| passwords.text_at(&username).is_some()) {
            Some(passwords) => source.put("password", passwords.get(&username).cloned()),
            None => {
                out.skip(&mut source, &format!("sync.imap.passwords has none for {username}"))?
            }
        }
        out.add(&format!("imap:{label}"), "imap", source)?;
    }
    Ok(())
}

fn gmail(mut section: Node, out: &mut Translation) -> Result<(), ConfigError> {
    for (mut source, account) in per_account(&mut section, out)? {
        let name = format!("gmail:{}", account.read::<String>()?);
        source.put("account", account);
        source.set_default("via", "gog");
        if let Some(variable) =
            source.get("keyring_password").and_then(Node::unset_variable).map(str::to_owned)
        {
            out.skip(&mut source, &format!("the variable {variable} is not set"))?;
        }
        out.add(&name, "gmail", source)?;
    }
    Ok(())
}

fn telegram_account(mut source: Node, out: &mut Translation) -> Result<(), ConfigError> {
    if source.text_at("api_id").is_none_or(|id| id == "0") || source.text_at("api_hash").is_none() {
        out.skip(&mut source, "it needs api_id and api_hash")?;
    }
    out.add("telegram", "telegram_account", source)
}

fn github(mut source: Node, root: &Node, out: &mut Translation) -> Result<(), ConfigError> {
    if let Some(inbox) = source.take("inbox") {
        source.set("participating", !inbox.read::<String>()?.eq_ignore_ascii_case("all"));
    }
    if !is_hosted(&mut source, out)? {
        // There it does nothing without a gateway, and the gate asks GitHub by itself.
        let jobs = root.get("jobs").map_or(&[][..], Node::items).iter();
        let mut gates = jobs.filter_map(|job| job.get("run_if")).flat_map(Node::items);
        source
            .set("pr_watch", gates.any(|gate| gate.text_at("type") == Some("github_pr_activity")));
    }
    out.add("github", "github", source)
}

fn is_hosted(source: &mut Node, out: &mut Translation) -> Result<bool, ConfigError> {
    let is_hosted = source.text_at("mode").is_some_and(|mode| mode.eq_ignore_ascii_case("hosted"));
    if is_hosted && source.get("gateway").is_none() {
        out.skip(source, &format!("it is hosted. {OUR_GATEWAY}"))?;
    }
    Ok(is_hosted)
}

fn chat(
    root: &mut Node,
    key: &str,
    (name, kind): (&str, &str),
    tokens: &[&str],
    users: &str,
    out: &mut Translation,
) -> Result<(), ConfigError> {
    let Some(mut section) = root.take(key) else { return Ok(()) };
    let mut source = section.blank();
    let of_slack: &[&str] = if kind == "slack" { &["mode", "gateway"] } else { &[] };
    for key in [tokens, of_slack, &["enabled", "api_url", users]].concat() {
        source.put(key, section.take(key));
    }
    if let Some(mut grant) = section.take("source") {
        // Messages are stored as they come, so there is no buffer to drain.
        for key in ["schedule", "batch_size"].iter().chain(&LEFTOVERS) {
            grant.take(key);
        }
        source.put("condense", grant.take("condense"));
        source.put("source", grant);
    }
    let narrows = |(key, node): &&(String, Node)| {
        (key.starts_with("allow") || key.starts_with("deny"))
            && (node.text().is_some() || !node.items().is_empty())
    };
    if let Some((_, rule)) = section.entries().iter().find(narrows)
        && source.take(users).is_some()
    {
        out.warn(rule, &format!("the live route goes by {users} alone, so it is closed rather than opened wider than this"));
    }
    out.ignore_rest(key, &section);
    if !is_hosted(&mut source, out)? && tokens.iter().any(|token| source.text_at(token).is_none()) {
        out.skip(&mut source, &format!("it needs {}", tokens.join(" and ")))?;
    }
    out.add(name, kind, source)
}

/// Without a key for the model, records are stored whole and images go unread.
fn model(root: &mut Node, variable: Variable, out: &mut Translation) -> Result<(), ConfigError> {
    let name = root
        .get_mut("memory")
        .and_then(|memory| memory.take("fast_model"))
        .filter(|name| name.text() != Some(""));
    let key = root.take("anthropic_api_key").and_then(|key| key.text().map(str::to_owned));
    let key =
        key.into_iter().chain(variable("ANTHROPIC_API_KEY")).find(|key| !key.trim().is_empty());
    if root.get("model").is_some_and(|model| model.get("name").is_some()) {
        return Ok(());
    }
    let mut users = Vec::new();
    let Value::Map(sources) = &mut out.sources.value else { return Ok(()) };
    for (name, source) in sources {
        let sees =
            source.get("vision").map_or(Ok(false), |vision| vision.flag("enabled", false))?;
        if source.flag("enabled", true)? && (sees || source.flag("condense", false)?) {
            users.push(name.as_str());
            if key.is_none() {
                source.take("condense");
                source
                    .get_mut("vision")
                    .into_iter()
                    .for_each(|vision| vision.set("enabled", false));
            }
        }
    }
    match key {
        _ if users.is_empty() && name.is_none() => {}
        Some(key) => {
            let mut model = root.blank();
            model.put("name", name);
            model.set_default("name", FAST_MODEL);
            model.set("api_key", key);
            root.put("model", model);
        }
        None if users.is_empty() => {}
        None => out.warnings.push(format!(
            "ANTHROPIC_API_KEY is not set, so no model condenses or reads images for {}",
            users.join(", ")
        )),
    }
    Ok(())
}

fn debounce(root: &mut Node) -> Result<(), ConfigError> {
    let Some(seconds) =
        root.get_mut("cron").and_then(|cron| cron.take("delivery_debounce_seconds"))
    else {
        return Ok(());
    };
    let seconds = seconds.read::<f64>()?.clamp(0.0, 600.0);
    root.get_mut("jobs")
        .into_iter()
        .flat_map(Node::items_mut)
        .for_each(|job| job.set_default("debounce_seconds", seconds));
    Ok(())
}
