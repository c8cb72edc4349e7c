//! Holds the arguments of a call to their schema, whichever door they came through.

use serde::de::DeserializeOwned;
use serde_json::Value;
use tidings_core::text;
use tidings_engine::{Error, Result};

use crate::schema::Object;

/// Refuses what the operation does not take, even if it is empty, and what it lacks.
pub(crate) fn check(
    op: &str,
    schema: &Object,
    given: Object,
    empty_is_absent: bool,
) -> Result<Object> {
    let mut arguments = Object::new();
    for (name, value) in given {
        // Where an empty text means something, the schema says so.
        let keeps_empty = property(op, schema, &name)?["minLength"] == 0 || !empty_is_absent;
        let tidied = tidy(value).filter(|value| keeps_empty || value != "");
        arguments.extend(tidied.map(|value| (name, value)));
    }
    match required(schema).find(|&name| !arguments.contains_key(name)) {
        Some(missing) => Err(Error::Invalid(format!("{op} needs the argument {missing}"))),
        None => Ok(arguments),
    }
}

pub(crate) fn read<A: DeserializeOwned>(op: &str, arguments: Object) -> Result<A> {
    serde_path_to_error::deserialize(Value::Object(arguments)).map_err(|error| {
        Error::Invalid(format!("{op}: {}", text::shorten(&error.to_string(), 400)))
    })
}

/// Gives each text of a query, a form or a command line the type that the schema has for it. Only a
/// list may be given twice.
pub(crate) fn from_texts(
    op: &str,
    schema: &Object,
    texts: Vec<(String, String)>,
) -> Result<Object> {
    let mut arguments = Object::new();
    for (name, text) in texts {
        match (typed(property(op, schema, &name)?, &text), arguments.get_mut(&name)) {
            (value, None) => drop(arguments.insert(name, value)),
            (Value::Array(more), Some(Value::Array(items))) => items.extend(more),
            _ => return Err(twice(op, &name)),
        }
    }
    Ok(arguments)
}

pub(crate) fn twice(op: &str, name: &str) -> Error {
    Error::Invalid(format!("{op} takes the argument {name} once"))
}

pub(crate) fn properties(schema: &Object) -> impl Iterator<Item = (&String, &Value)> {
    schema.get("properties").and_then(Value::as_object).into_iter().flatten()
}

pub(crate) fn required(schema: &Object) -> impl Iterator<Item = &str> {
    schema.get("required").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str)
}

fn property<'a>(op: &str, schema: &'a Object, name: &str) -> Result<&'a Value> {
    schema.get("properties").and_then(|properties| properties.get(name)).ok_or_else(|| {
        let known: Vec<&str> = properties(schema).map(|(name, _)| name.as_str()).collect();
        let known =
            if known.is_empty() { " none".into() } else { format!(": {}", known.join(", ")) };
        Error::Invalid(format!(
            "{op} has no argument {:?}; it takes{known}",
            text::shorten(name, 80)
        ))
    })
}

/// What does not read as its type stays text, to be refused by name.
fn typed(schema: &Value, text: &str) -> Value {
    let word = || text.trim().to_lowercase();
    match schema["type"].as_str() {
        _ if text.is_empty() => text.into(),
        Some("array") => text.split(',').map(|item| typed(&schema["items"], item)).collect(),
        Some("integer") => text.trim().parse::<i64>().map_or_else(|_| text.into(), Value::from),
        Some("number") => text
            .trim()
            .parse()
            .ok()
            .and_then(serde_json::Number::from_f64)
            .map_or_else(|| text.into(), Value::Number),
        Some("boolean") => word().parse::<bool>().map_or_else(|_| text.into(), Value::from),
        _ if schema.get("enum").is_some() => word().into(),
        _ => text.into(),
    }
}

/// Models send null for what they mean to leave out, and 50.0 for 50.
fn tidy(value: Value) -> Option<Value> {
    match value.as_f64() {
        _ if value.is_null() => None,
        Some(number) if value.is_f64() && number.fract() == 0.0 && number.abs() < 1e15 => {
            Some((number as i64).into())
        }
        _ => Some(value),
    }
}
