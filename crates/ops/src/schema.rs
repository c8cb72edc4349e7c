//! JSON Schemas of arguments and results, without the noise that agents would pay for.

use schemars::{JsonSchema, Schema, generate::SchemaSettings, transform::RecursiveTransform};
use serde_json::{Map, Value};

pub type Object = Map<String, Value>;

/// An argument that may be left out is not also described as nullable.
pub fn of_input<T: JsonSchema>() -> Object {
    let not_null = |schema: &mut Schema| {
        if let Some(Value::Array(values)) = schema.get_mut("enum") {
            values.retain(|value| !value.is_null());
        }
        if let Some(Value::Array(types)) = schema.get_mut("type") {
            types.retain(|kind| kind != "null");
            if let [only] = types.as_slice() {
                let only = only.clone();
                schema.insert("type".into(), only);
            }
        }
    };
    generate::<T>(SchemaSettings::draft2020_12().with_transform(RecursiveTransform(not_null)))
}

pub fn of_output<T: JsonSchema>() -> Object {
    generate::<T>(SchemaSettings::draft2020_12().for_serialize())
}

fn generate<T: JsonSchema>(mut settings: SchemaSettings) -> Object {
    settings.inline_subschemas = true;
    settings.meta_schema = None;
    let trim = |schema: &mut Schema| {
        // Formats such as uint64 are not in the standard, and strict clients refuse them.
        schema.remove("format");
        schema.remove("title");
    };
    let generator = settings.with_transform(RecursiveTransform(trim)).into_generator();
    std::mem::take(generator.into_root_schema_for::<T>().ensure_object())
}
