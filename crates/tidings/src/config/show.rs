//! The config as it was understood, with its secrets hidden.

use std::{collections::BTreeSet, fmt};

use serde::Serialize;
use serde_json::Value as Json;

use super::{Config, Node, schema, tree::Value};

const HIDDEN: &str = "[hidden]";

/// It prints as YAML.
#[derive(Serialize)]
pub(crate) struct Shown(Json);

impl Config {
    /// Hides whatever has come from a variable, and whatever is under a key that holds a secret
    /// anywhere in the config. So a key that is misplaced, or of a source that is off, is hidden too.
    pub(crate) fn shown(&self) -> Shown {
        let mut secret = BTreeSet::new();
        collect_secret_keys(&schema(), &mut secret);
        Shown(to_json(&self.tree, &secret, false))
    }
}

fn collect_secret_keys(schema: &Json, found: &mut BTreeSet<String>) {
    for (key, inner) in schema.as_object().into_iter().flatten() {
        if inner["writeOnly"] == true || inner["additionalProperties"]["writeOnly"] == true {
            found.insert(key.clone());
        }
        collect_secret_keys(inner, found);
    }
    schema.as_array().into_iter().flatten().for_each(|inner| collect_secret_keys(inner, found));
}

fn to_json(node: &Node, secret: &BTreeSet<String>, hides: bool) -> Json {
    match &node.value {
        Value::Nothing => Json::Null,
        Value::Unset(name) => format!("[{name} is not set]").into(),
        Value::Text(_) if hides || node.place.is_expanded => HIDDEN.into(),
        Value::Text(text) => text.as_str().into(),
        Value::List(items) => items.iter().map(|item| to_json(item, secret, hides)).collect(),
        Value::Map(entries) => {
            let entry = |(key, inner): &(String, Node)| {
                let is_secret = secret.contains(key) && inner.text() != Some("sqlite");
                (key.clone(), to_json(inner, secret, hides || is_secret))
            };
            entries.iter().map(entry).collect()
        }
    }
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
