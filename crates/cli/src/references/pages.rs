//! Writes the references of commands, tools and config keys from the code.

use std::collections::BTreeMap;

use clap::{Arg, Command};
use serde_json::Value;
use tidings_ops::table::built_in_tools;

use crate::{grammar::grammar, help::SECTIONS};

pub(super) fn commands() -> String {
    let root = grammar();
    let section = |(title, names): (&str, &[&str])| {
        let entries = names.iter().map(|name| command("", root.find_subcommand(name).unwrap()));
        format!("\n## {title}\n\n{}", String::from_iter(entries))
    };
    SECTIONS.map(section).concat()
}

fn command(parent: &str, command: &Command) -> String {
    let spell = |argument: &Arg| {
        let name = argument.get_value_names().and_then(<[_]>::first);
        let name =
            name.map_or_else(|| argument.get_id().as_str().to_uppercase(), ToString::to_string);
        match (argument.get_long(), argument.is_required_set()) {
            (Some(flag), true) => Some(format!(" --{flag} {name}")),
            (None, true) => Some(format!(" {name}")),
            (None, false) => Some(format!(" [{name}]")),
            (Some(_), false) => None,
        }
    };
    let name = format!("{parent}{}", command.get_name());
    // Each type of source is a subcommand of `add`, with its keys as flags.
    let inner =
        Vec::from_iter(command.get_subcommands().filter(|it| name != "add" && !it.is_hide_set()));
    let arguments = if name == "add" {
        " TYPE".into()
    } else {
        String::from_iter(command.get_arguments().filter_map(spell))
    };
    let mut entries = String::new();
    if inner.is_empty() || !command.is_subcommand_required_set() {
        entries = format!("- `{name}{arguments}`: {}.\n", command.get_about().unwrap());
    }
    entries.extend(inner.iter().map(|it| self::command(&format!("{name} "), it)));
    entries
}

pub(super) fn tools() -> String {
    let mut told = BTreeMap::new();
    let entries = built_in_tools().map(|tool| {
        let (mut lines, mut plain) = (String::new(), Vec::new());
        for key in keys_in("", &tool.input.clone().into()) {
            // An argument is explained under the first tool that has it.
            match key.meaning.is_empty()
                || told.insert((key.name.clone(), key.meaning.clone()), ()).is_some()
            {
                true => plain.push(format!("`{}`", key.name)),
                false => lines += &format!("  {}", key.entry()),
            }
        }
        let plain =
            if plain.is_empty() { String::new() } else { format!(" Takes {}.", plain.join(", ")) };
        format!("- **`{}`**: {}{plain}\n{lines}", tool.name, tool.summary)
    });
    format!("\n{}", String::from_iter(entries))
}

pub(super) fn keys() -> String {
    let mut schema = tidings_config::schema();
    let jobs = schema["properties"]["jobs"]["items"].take();
    let mut source = schema["properties"]["sources"]["additionalProperties"].take();
    let kinds = source["allOf"].take();
    let common = keys_in("", &source);
    let mut sections = vec![
        ("Top level", keys_in("", &schema)),
        ("Jobs", keys_in("", &jobs)),
        ("Every source", keys_in("", &source)),
    ];
    for kind in kinds.as_array().unwrap() {
        let mut own = keys_in("", &kind["then"]);
        own.retain(|key| common.iter().all(|it| it.name != key.name));
        sections.push((kind["if"]["properties"]["type"]["const"].as_str().unwrap(), own));
    }

    let (mut page, mut first_in) = (String::new(), BTreeMap::new());
    for (title, keys) in sections.into_iter().filter(|(_, keys)| !keys.is_empty()) {
        page += &format!("\n## {title}\n\n");
        let mut repeated = BTreeMap::<_, Vec<String>>::new();
        let unexplained =
            Vec::from_iter(keys.iter().filter(|key| key.meaning.is_empty()).map(|key| &key.name));
        assert!(unexplained.is_empty(), "under {title:?}, {unexplained:?} have no doc comment");
        for key in keys {
            match *first_in.entry(key.entry()).or_insert(title) {
                first if first == title => page += &key.entry(),
                first => repeated.entry(first).or_default().push(key.name),
            }
        }
        for (first, names) in repeated {
            let is_inside_another = |name: &&String| {
                name.rsplit_once('.').is_some_and(|(outer, _)| names.iter().any(|it| it == outer))
            };
            let names = Vec::from_iter(
                names
                    .iter()
                    .filter(|name| !is_inside_another(name))
                    .map(|name| format!("`{name}`")),
            );
            page +=
                &format!("- {}: as for [{first}](#{}).\n", names.join(", "), super::anchor(first));
        }
    }
    page
}

struct Key {
    name: String,
    meaning: String,
}

impl Key {
    fn entry(&self) -> String {
        format!("- `{}`: {}\n", self.name, self.meaning)
    }
}

/// With those inside them, under dotted names. An inner one that needs no words is only named.
fn keys_in(prefix: &str, schema: &Value) -> Vec<Key> {
    let mut keys = Vec::new();
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        if property["description"]
            .as_str()
            .is_some_and(|text| text.contains(&format!("also written {name}")))
        {
            continue;
        }
        let (name, mut sentences) = (format!("{prefix}{name}"), Vec::new());
        sentences.extend(property["description"].as_str().map(|text| text.replace('\n', " ")));
        let choices = property["enum"].as_array().into_iter().flatten().filter_map(Value::as_str);
        if !choices.clone().all(|choice| sentences.concat().contains(choice)) {
            sentences.push(format!("One of `{}`.", Vec::from_iter(choices).join("`, `")));
        }
        sentences.extend(default_of(property).map(|default| format!("Default {default}.")));

        let mut inner = keys_in(&format!("{name}."), property);
        let own_name = |key: Key| format!("`{}`", &key.name[name.len() + 1..]);
        let plain =
            Vec::from_iter(inner.extract_if(.., |key| key.meaning.is_empty()).map(own_name));
        sentences.extend((!plain.is_empty()).then(|| format!("It has {}.", plain.join(", "))));
        keys.push(Key { name, meaning: sentences.join(" ") });
        keys.extend(inner);
    }
    let forms =
        ["anyOf", "oneOf"].iter().flat_map(|word| schema[word].as_array().into_iter().flatten());
    keys.extend(forms.chain(schema.get("items")).flat_map(|form| keys_in(prefix, form)));
    keys.extend(
        schema
            .get("additionalProperties")
            .into_iter()
            .flat_map(|each| keys_in(&format!("{prefix}NAME."), each)),
    );
    keys
}

/// A switch is off, and a list or a text empty, unless the page says otherwise.
fn default_of(property: &Value) -> Option<String> {
    let default = property["default"].to_string();
    (!["null", "false", "[]", "{}", "\"\""].contains(&&*default))
        .then(|| format!("`{}`", default.trim_matches('"')))
}
