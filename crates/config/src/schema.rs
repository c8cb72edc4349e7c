//! A JSON Schema of the config, for editors. It is made from the types that read the config.

use serde_json::{Map, Value, json};

use crate::{
    jobs::{ActionConfig, AgentConfig},
    registry::{REGISTERED_TYPE, SOURCE_TYPES, SourceType, schema_of},
    sources::Common,
    top::Top,
};

/// Keys that have a second spelling.
const ALIASES: [(&str, &str); 2] =
    [("allow_channels", "allow_chats"), ("deny_channels", "deny_chats")];

pub fn schema() -> Value {
    let mut schema = schema_of::<Top>().to_value();
    let kinds = || SOURCE_TYPES.iter().chain([&REGISTERED_TYPE]);
    let of_kind = |kind: &SourceType| {
        let mut keys = with_keys_of((kind.schema)().to_value(), schema_of::<Common>().to_value());
        // The local file may have them.
        keys.as_object_mut().map(|keys| keys.shift_remove("required"));
        json!({"if": {"properties": {"type": {"const": kind.name}}, "required": ["type"]}, "then": keys})
    };
    let source = &mut schema["properties"]["sources"]["additionalProperties"];
    source["properties"]["type"]["enum"] = kinds().map(|kind| kind.name).collect();
    source["allOf"] = kinds().map(of_kind).collect();
    let job = &mut schema["properties"]["jobs"]["items"];
    *job = with_keys_of(job.take(), schema_of::<ActionConfig>().to_value());
    *job = with_keys_of(job.take(), schema_of::<AgentConfig>().to_value());
    schema["additionalProperties"] = false.into();
    loosen(&mut schema);
    schema["$schema"] = "https://json-schema.org/draft/2020-12/schema".into();
    schema["title"] = "The config of Tidings".into();
    schema
}

fn with_keys_of(mut schema: Value, mut other: Value) -> Value {
    for (key, property) in
        other["properties"].as_object_mut().map(std::mem::take).unwrap_or_default()
    {
        schema["properties"][key] = property;
    }
    schema["additionalProperties"] = false.into();
    schema
}

/// Allows what the loader does: a variable for any scalar, and any bare scalar for text.
fn loosen(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else { return };
    for noise in ["$schema", "title", "format"] {
        keywords.shift_remove(noise);
    }
    if let Some(kind) = keywords.get_mut("type") {
        let mut kinds = kind.as_array().cloned().unwrap_or_else(|| vec![kind.clone()]);
        let has = |kinds: &[Value], name: &str| kinds.contains(&name.into());
        let added: &[&str] = match ["integer", "number", "boolean"].iter().any(|it| has(&kinds, it))
        {
            true => &["string"],
            false if has(&kinds, "string") => &["number", "boolean"],
            false => &[],
        };
        for name in added {
            if !has(&kinds, name) {
                kinds.push((*name).into());
            }
        }
        *kind = kinds.into();
    }
    for (keyword, inner) in keywords {
        match (keyword.as_str(), inner) {
            ("properties", Value::Object(properties)) => {
                add_aliases(properties);
                properties.values_mut().for_each(loosen);
            }
            ("allOf" | "anyOf" | "oneOf", Value::Array(each)) => each.iter_mut().for_each(loosen),
            ("items" | "additionalProperties" | "then", inner) => loosen(inner),
            _ => {}
        }
    }
}

fn add_aliases(properties: &mut Map<String, Value>) {
    for (key, alias) in ALIASES {
        properties
            .extend(properties.get(key).cloned().map(|property| (alias.to_owned(), property)));
    }
}
