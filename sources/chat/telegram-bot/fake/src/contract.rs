//! Holds values to the Bot API's description, which lists the fields of each type and method.

use std::sync::LazyLock;

use serde_json::Value;
use tidings_testkit::specimen;

static DESCRIPTION: LazyLock<Option<Value>> = LazyLock::new(|| {
    let path = specimen("telegram/bot-api-10.1.min.json")?;
    Some(serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap())
});

pub(super) fn check_call(method: &str, parameters: &Value) -> Result<(), String> {
    let Some(description) = &*DESCRIPTION else { return Ok(()) };
    let method = description["methods"].get(method).ok_or("there is no such method")?;
    check_fields(&method["fields"], parameters)
}

pub(super) fn check_result(method: &str, result: &Value) -> Result<(), String> {
    let Some(description) = &*DESCRIPTION else { return Ok(()) };
    check_any(&description["methods"][method]["returns"], result)
}

pub(super) fn check_type(name: &str, value: &Value) -> Result<(), String> {
    let Some(description) = &*DESCRIPTION else { return Ok(()) };
    let fits = match (name, name.strip_prefix("Array of "), value) {
        (_, Some(item), Value::Array(items)) => {
            return items.iter().try_for_each(|value| check_type(item, value));
        }
        (_, Some(_), _) => false,
        ("Integer", ..) => value.is_i64(),
        ("Float", ..) => value.is_number(),
        ("Boolean", ..) => value.is_boolean(),
        ("String", ..) => value.is_string(),
        _ => {
            let described = &description["types"][name];
            return match described.get("subtypes") {
                Some(subtypes) => check_any(subtypes, value),
                None => check_fields(&described["fields"], value),
            };
        }
    };
    if fits { Ok(()) } else { Err(format!("{value} is no {name}")) }
}

fn check_any(names: &Value, value: &Value) -> Result<(), String> {
    let mut faults = Vec::new();
    for name in names.as_array().unwrap() {
        match check_type(name.as_str().unwrap(), value) {
            Ok(()) => return Ok(()),
            Err(fault) => faults.push(fault),
        }
    }
    Err(faults.join(", or "))
}

fn check_fields(fields: &Value, value: &Value) -> Result<(), String> {
    let given = value.as_object().ok_or_else(|| format!("{value} is no object"))?;
    let fields = fields.as_array().map_or(&[][..], Vec::as_slice);
    for (name, value) in given {
        let field = fields.iter().find(|field| field["name"] == *name);
        let field = field.ok_or_else(|| format!("there is no field {name}"))?;
        check_any(&field["types"], value).map_err(|fault| format!("{name}: {fault}"))?;
    }
    let required = fields.iter().filter(|field| field["required"] == true);
    match required.filter_map(|field| field["name"].as_str()).find(|it| !given.contains_key(*it)) {
        Some(name) => Err(format!("{name} is missing")),
        None => Ok(()),
    }
}
