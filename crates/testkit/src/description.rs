//! Holds a fake to the official description of the service that it stands for.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Mutex,
};

use boon::{Compiler, SchemaIndex, Schemas};
use serde_json::{Value, json};

const ADDRESS: &str = "file:///description.json";

/// A file in the folder that `TIDINGS_SPECIMENS` names. Without that it says that the check is off.
pub fn specimen(path: &str) -> Option<PathBuf> {
    let folder = std::env::var_os("TIDINGS_SPECIMENS");
    if folder.is_none() {
        eprintln!("not run: the check against {path} needs TIDINGS_SPECIMENS");
    }
    Some(Path::new(&folder?).join(path))
}

/// An OpenAPI 3.0 or Google Discovery document.
pub struct Description {
    document: Value,
    compiled: Mutex<HashMap<String, (Schemas, SchemaIndex)>>,
}

impl Description {
    pub fn read(path: &Path) -> Self {
        let mut document = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
        to_json_schema(&mut document);
        Self { document, compiled: Mutex::default() }
    }

    pub fn document(&self) -> &Value {
        &self.document
    }

    /// Says how `value` departs from the schema at a JSON pointer, such as `/schemas/Message`.
    pub fn check(&self, pointer: &str, value: &Value) -> Result<(), String> {
        let mut compiled = self.compiled.lock().unwrap();
        let (schemas, index) = compiled.entry(pointer.to_owned()).or_insert_with(|| {
            let (mut compiler, mut schemas) = (Compiler::new(), Schemas::new());
            compiler.add_resource(ADDRESS, self.document.clone()).unwrap();
            let fragment = pointer.replace('{', "%7B").replace('}', "%7D");
            let index = compiler.compile(&format!("{ADDRESS}#{fragment}"), &mut schemas);
            (schemas, index.unwrap_or_else(|error| panic!("{error:#}")))
        });
        schemas.validate(value, *index).map_err(|error| format!("{error:#}"))
    }
}

/// Rewrites the few places where either dialect is not JSON Schema.
fn to_json_schema(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(to_json_schema),
        Value::Object(schema) => {
            schema.values_mut().for_each(to_json_schema);
            schema.retain(|key, value| match key.as_str() {
                "type" => value != "any",
                "examples" => value.is_array(),
                _ => true,
            });
            if let Some(Value::String(name)) = schema.get_mut("$ref")
                && !name.starts_with('#')
            {
                name.insert_str(0, "#/schemas/");
            }
            // GitHub's alternatives overlap, so that nothing could match only one.
            if let Some(alternatives) = schema.remove("oneOf") {
                schema.insert("anyOf".into(), alternatives);
            }
            if schema.get("nullable") == Some(&Value::Bool(true)) {
                *value = json!({"anyOf": [{"type": "null"}, schema]});
            }
        }
        _ => {}
    }
}
