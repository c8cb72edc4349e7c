//! The flags and questions of each source type. They come from its schema, so a new type needs nothing here.

use std::io;

use clap::{Arg, ArgAction, Command};
use serde_json::{Map, Value};
use tidings_config::{
    Common,
    registry::{SOURCE_TYPES, SourceType, properties, schema_of},
};

pub(super) const ARGUMENT: &str = "the argument";

/// One key that can be given as a flag.
pub(super) struct Setting {
    pub(super) key: String,
    pub(super) help: String,
    pub(super) is_required: bool,
    /// Other keys, and the values of theirs with which this one is needed.
    pub(super) ask_if: Map<String, Value>,
    /// Asked for at a terminal, though it may be left out.
    pub(super) is_offered: bool,
    pub(super) is_secret: bool,
    pub(super) is_list: bool,
    /// A value that is written if none is given, unless the other key is given.
    pub(super) when_added: Option<(Value, String)>,
    /// What it is called where it is given with no flag.
    pub(super) argument: Option<String>,
}

impl Setting {
    /// A path on the command line starts here, but one in the config starts at the config's folder.
    pub(super) fn as_saved(&self, text: &str) -> io::Result<String> {
        let is_path = self.key == "paths" || self.key.ends_with("_file");
        if !is_path || text.starts_with(['~', '$']) {
            return Ok(text.to_owned());
        }
        Ok(std::path::absolute(text)?.to_string_lossy().into_owned())
    }
}

pub(super) fn settings(kind: &SourceType) -> Vec<Setting> {
    let mut settings = Vec::new();
    for schema in [(kind.schema)(), schema_of::<Common>()] {
        let required =
            schema.get("required").and_then(Value::as_array).cloned().unwrap_or_default();
        for (key, property) in properties(&schema) {
            let has_type = |name: &str| {
                property["type"] == name
                    || property["type"].as_array().is_some_and(|types| types.contains(&name.into()))
            };
            if key != "type" && !has_type("object") && property["items"]["type"] != "object" {
                settings.push(Setting {
                    key: key.clone(),
                    help: property["description"].as_str().unwrap_or_default().replace('\n', " "),
                    is_required: required.contains(&key.as_str().into()),
                    ask_if: property["x-ask-if"].as_object().cloned().unwrap_or_default(),
                    is_offered: property["x-offered"] == true,
                    is_secret: property["writeOnly"] == true,
                    is_list: has_type("array"),
                    when_added: serde_json::from_value(property["x-when-added"].clone()).ok(),
                    argument: property["x-argument"].as_str().map(Into::into),
                });
            }
        }
    }
    settings
}

pub(super) fn with_types(command: Command) -> Command {
    let for_type = |kind: &SourceType| {
        let about = (kind.schema)()
            .get("description")
            .and_then(Value::as_str)
            .unwrap_or_default()
            .to_owned();
        let flag = |setting: Setting| {
            let action = if setting.is_list { ArgAction::Append } else { ArgAction::Set };
            let (dashed, value) = (setting.key.replace('_', "-"), setting.key.to_uppercase());
            Arg::new(setting.key)
                .long(dashed)
                .value_name(value)
                .help(setting.help)
                .action(action)
                .allow_hyphen_values(true)
        };
        let argument =
            settings(kind).into_iter().find_map(|Setting { key, help, argument, .. }| {
                Some(Arg::new(ARGUMENT).value_name(argument?).help(help).conflicts_with(key))
            });
        Command::new(kind.name)
            .about(about)
            .args(argument)
            .arg(
                Arg::new("name")
                    .long("name")
                    .value_name("NAME")
                    .default_value(kind.name)
                    .help("The name of the source"),
            )
            .args(settings(kind).into_iter().map(flag))
            .arg(
                Arg::new("no-check")
                    .long("no-check")
                    .action(ArgAction::SetTrue)
                    .help("Save it without logging in or testing the connection"),
            )
            .arg(
                Arg::new("no-browser")
                    .long("no-browser")
                    .action(ArgAction::SetTrue)
                    .help("Only print the address of a login page, without opening it"),
            )
    };
    command
        .subcommands(SOURCE_TYPES.iter().map(for_type))
        .subcommand_required(true)
        .subcommand_value_name("TYPE")
        .subcommand_help_heading("Types")
}
