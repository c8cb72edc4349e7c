//! The config as it was understood, with its secrets hidden.

use std::{collections::BTreeSet, fmt};

use serde::Serialize;
use serde_json::Value as Json;

use crate::{
    config::Config,
    schema::schema,
    tree::{Node, Value},
};

const HIDDEN: &str = "[hidden]";

/// The keys that hold a program and its arguments, any of which may be a secret.
const COMMANDS: [&str; 3] = ["run", "watch", "drop_hook"];

/// It prints as YAML.
#[derive(Serialize)]
pub struct Shown(Json);

/// The keys that the schema has, at whatever depth.
#[derive(Default)]
struct Keys {
    known: BTreeSet<String>,
    secret: BTreeSet<String>,
    /// Those under which the user chooses the keys.
    open: BTreeSet<String>,
}

impl Config {
    /// Hides whatever has come from a variable, or is under a key that holds a secret anywhere in the
    /// config, or under one that is unknown. Not every part has been checked, and a secret's key may
    /// be misplaced or misspelt.
    pub fn shown(&self) -> Shown {
        let mut keys = Keys::default();
        collect_keys(&schema(), &mut keys);
        Shown(to_json(&self.tree, "", &keys, false))
    }
}

fn collect_keys(schema: &Json, found: &mut Keys) {
    for (key, inner) in schema["properties"].as_object().into_iter().flatten() {
        found.known.insert(key.clone());
        if inner["writeOnly"] == true || inner["additionalProperties"]["writeOnly"] == true {
            found.secret.insert(key.clone());
        }
        if inner["additionalProperties"].is_object() {
            found.open.insert(key.clone());
        }
    }
    let values = schema.as_object().into_iter().flat_map(|keywords| keywords.values());
    for inner in values.chain(schema.as_array().into_iter().flatten()) {
        collect_keys(inner, found);
    }
}

fn to_json(node: &Node, under: &str, keys: &Keys, hides: bool) -> Json {
    match &node.value {
        Value::Nothing => Json::Null,
        Value::Unset(name) => format!("[{name} is not set]").into(),
        Value::Text(_) if hides || node.place.is_expanded => HIDDEN.into(),
        // A webhook's address is a secret, and is easily written without its `url`.
        Value::Text(text) if under == "webhook" || may_sign_in(text) => HIDDEN.into(),
        Value::Text(text)
            if under == "allow_commands"
                && let Some((program, _)) = text.split_once(' ') =>
        {
            format!("{program} {HIDDEN}").into()
        }
        Value::Text(text) => text.as_str().into(),
        Value::List(items) if COMMANDS.contains(&under) => {
            let word = |(index, item): (usize, &Node)| {
                to_json(
                    item,
                    under,
                    keys,
                    hides || index > 0 && !item.text().is_some_and(is_bare_flag),
                )
            };
            items.iter().enumerate().map(word).collect()
        }
        Value::List(items) => items.iter().map(|item| to_json(item, under, keys, hides)).collect(),
        Value::Map(entries) => {
            let entry = |(key, inner): &(String, Node)| {
                let is_secret = keys.secret.contains(key) && inner.text() != Some("sqlite");
                let is_unknown = !keys.known.contains(key) && !keys.open.contains(under);
                (key.clone(), to_json(inner, key, keys, hides || is_secret || is_unknown))
            };
            entries.iter().map(entry).collect()
        }
    }
}

/// Such as `-v` or `--token`, but not `-phunter2` or `--token=hunter2`.
fn is_bare_flag(word: &str) -> bool {
    match word.strip_prefix("--") {
        Some(name) => name.chars().all(|letter| letter.is_ascii_lowercase() || letter == '-'),
        None => word.starts_with('-') && word.len() == 2,
    }
}

/// Whether it holds an address with a login or a query.
fn may_sign_in(text: &str) -> bool {
    text.split_whitespace().filter_map(|word| word.split_once("://")).any(|(_, rest)| {
        rest.contains('?') || rest.split('/').next().is_some_and(|host| host.contains('@'))
    })
}

impl fmt::Display for Shown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(block(&self.0, "").trim_start())
    }
}

/// What follows a key's colon or an item's dash.
fn block(value: &Json, indent: &str) -> String {
    let deeper = format!("{indent}  ");
    match value {
        Json::Object(entries) if !entries.is_empty() => entries
            .iter()
            .map(|(key, value)| format!("\n{indent}{}:{}", scalar(key), block(value, &deeper)))
            .collect(),
        Json::Array(items) if items.iter().any(Json::is_object) => items
            .iter()
            .map(|item| format!("\n{indent}- {}", block(item, &deeper).trim_start()))
            .collect(),
        Json::Array(items) => {
            format!(
                " [{}]",
                items
                    .iter()
                    .map(|item| block(item, "").trim_start().to_owned())
                    .collect::<Vec<_>>()
                    .join(", ")
            )
        }
        Json::String(text) => format!(" {}", scalar(text)),
        other => format!(" {other}"),
    }
}

fn scalar(text: &str) -> String {
    let is_plain = text.starts_with(char::is_alphanumeric)
        && text.chars().all(|letter| letter.is_alphanumeric() || "_-./@".contains(letter))
        && !text.eq_ignore_ascii_case("null");
    if is_plain { text.to_owned() } else { Json::from(text.replace("${", "$${")).to_string() }
}
