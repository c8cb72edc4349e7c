//! What a block may hold. Text is kept as it is; all else as indented JSON, which merges by line.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tidings_core::{limits::BLOCK_BYTES, time};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Shape {
    pub(super) schema: Schema,
    /// The most characters.
    pub(super) max_chars: Option<usize>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase", deny_unknown_fields)]
pub(super) enum Schema {
    Text {},
    /// With no fields, it takes any.
    Map {
        #[serde(default)]
        fields: Vec<Field>,
    },
    List {
        item: Option<Box<Schema>>,
        max_items: Option<usize>,
    },
    /// Only ever added to. It keeps every entry, and shows the last few.
    Log {
        show: Option<usize>,
    },
    Composite {
        sections: Vec<Section>,
    },
}

impl Default for Schema {
    fn default() -> Self {
        Self::Text {}
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Field {
    name: String,
    #[serde(default, rename = "type")]
    kind: Kind,
    #[serde(default)]
    required: bool,
    #[serde(default)]
    read_only: bool,
    default: Option<Value>,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    #[default]
    Text,
    Number,
    Boolean,
    List,
    Timestamp,
    Counter,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Section {
    name: String,
    #[serde(default)]
    schema: Schema,
    #[serde(default)]
    read_only: bool,
}

impl Shape {
    /// The shape of a new block, and its first text.
    pub(super) fn filled(
        schema: Option<Value>,
        max_chars: Option<usize>,
        content: Option<Value>,
    ) -> Result<(Self, String), String> {
        let schema = schema
            .map(serde_json::from_value)
            .transpose()
            .map_err(|error| format!("schema: {error}"))?;
        let shape = Self { schema: schema.unwrap_or_default(), max_chars };
        let text = shape.print(&shape.schema.complete(content));
        shape.check(None, &text)?;
        Ok((shape, text))
    }

    pub(super) fn parse(&self, content: &str) -> Result<Value, String> {
        match self.schema {
            Schema::Text {} => Ok(content.into()),
            _ => serde_json::from_str(content)
                .map_err(|error| format!("its content must be JSON: {error}")),
        }
    }

    pub(super) fn print(&self, value: &Value) -> String {
        match (&self.schema, value) {
            (Schema::Text {}, Value::String(text)) => text.clone(),
            _ => format!("{value:#}\n"),
        }
    }

    /// Says why a block may not go from one content to the other.
    pub(crate) fn check(&self, before: Option<&str>, after: &str) -> Result<(), String> {
        if let Some(most) = self.max_chars.filter(|&most| after.chars().count() > most) {
            return Err(format!("it would be over its limit of {most} characters"));
        }
        if after.len() > BLOCK_BYTES || after.contains('\0') {
            return Err(format!(
                "a block holds up to {} MiB of text, with no NUL",
                BLOCK_BYTES >> 20
            ));
        }
        self.schema
            .check(before.and_then(|before| self.parse(before).ok()).as_ref(), &self.parse(after)?)
    }

    pub(crate) fn appends(&self, before: &str, after: &str) -> bool {
        self.parse(before)
            .is_ok_and(|before| self.parse(after).is_ok_and(|after| appends(&before, &after)))
    }

    /// `now`, with what `after` has added to the end of `before`. `None` unless that is all that it did.
    pub(crate) fn append_again(&self, before: &str, after: &str, now: &str) -> Option<String> {
        let [before, after, now] = [before, after, now].map(|content| self.parse(content).ok());
        Some(self.print(&append_again(&before?, &after?, now?)?))
    }

    /// The content with each log cut to its last entries.
    pub(super) fn shown(&self, content: &str) -> String {
        let Ok(whole) = self.parse(content) else { return content.to_owned() };
        let mut shown = whole.clone();
        self.schema.trim_logs(&mut shown);
        if shown == whole { content.to_owned() } else { self.print(&shown) }
    }
}

fn appends(before: &Value, after: &Value) -> bool {
    match (before, after) {
        (Value::String(before), Value::String(after)) => after.starts_with(before),
        (Value::Array(before), Value::Array(after)) => after.starts_with(before),
        (Value::Object(before), Value::Object(after)) => {
            before.iter().all(|(key, was)| after.get(key).is_some_and(|is| appends(was, is)))
        }
        _ => before == after,
    }
}

fn append_again(before: &Value, after: &Value, now: Value) -> Option<Value> {
    match (before, after, now) {
        (_, _, now) if before == after => Some(now),
        (Value::String(before), Value::String(after), Value::String(now)) => {
            Some((now + after.strip_prefix(before)?).into())
        }
        (Value::Array(before), Value::Array(after), Value::Array(now)) => {
            Some([&now, after.strip_prefix(&**before)?].concat().into())
        }
        (Value::Object(before), Value::Object(after), Value::Object(mut now)) => {
            for (key, added_to) in after {
                let value = now.get_mut(key)?;
                *value = append_again(before.get(key)?, added_to, value.take())?;
            }
            Some(now.into())
        }
        _ => None,
    }
}

impl Schema {
    /// A new block's value: what was given, with defaults for what was not.
    pub(super) fn complete(&self, given: Option<Value>) -> Value {
        let object = |given: Option<Value>| given.unwrap_or_else(|| Map::new().into());
        match self {
            Self::Text {} => given.unwrap_or_else(|| "".into()),
            Self::List { .. } | Self::Log { .. } => {
                given.unwrap_or_else(|| Value::Array(Vec::new()))
            }
            Self::Map { fields } => match object(given) {
                Value::Object(mut map) => {
                    for Field { name, default, kind, .. } in fields {
                        if let Some(default) =
                            default.clone().or(matches!(kind, Kind::Counter).then(|| 0.into()))
                        {
                            map.entry(name).or_insert(default);
                        }
                    }
                    map.into()
                }
                other => other,
            },
            Self::Composite { sections } => match object(given) {
                Value::Object(mut map) => {
                    for Section { name, schema, .. } in sections {
                        let value = schema.complete(map.shift_remove(name));
                        map.insert(name.clone(), value);
                    }
                    map.into()
                }
                other => other,
            },
        }
    }

    fn check(&self, before: Option<&Value>, after: &Value) -> Result<(), String> {
        let unchanged = |name: &str, read_only: bool| match before {
            Some(before) if read_only && before.get(name) != after.get(name) => {
                Err(format!("{name} is read-only"))
            }
            _ => Ok(()),
        };
        let only = |names: Vec<&str>, map: &Map<String, Value>| match map
            .keys()
            .find(|key| !names.contains(&key.as_str()))
        {
            Some(key) if !names.is_empty() => {
                Err(format!("it has no {key:?}, only: {}", names.join(", ")))
            }
            _ => Ok(()),
        };
        match (self, after) {
            (Self::Text {}, Value::String(_)) => Ok(()),
            (Self::Log { .. }, Value::Array(_))
                if before.is_none_or(|before| appends(before, after)) =>
            {
                Ok(())
            }
            (Self::Log { .. }, Value::Array(_)) => Err("a log is only ever added to".into()),
            (Self::List { max_items: Some(most), .. }, Value::Array(items))
                if items.len() > *most =>
            {
                Err(format!("it holds at most {most} items"))
            }
            (Self::List { item, .. }, Value::Array(items)) => item
                .iter()
                .try_for_each(|schema| items.iter().try_for_each(|item| schema.check(None, item))),
            (Self::Map { fields }, Value::Object(map)) => {
                only(fields.iter().map(|field| field.name.as_str()).collect(), map)?;
                fields.iter().try_for_each(|field| {
                    unchanged(&field.name, field.read_only)
                        .and_then(|()| field.check(map.get(&field.name)))
                })
            }
            (Self::Composite { sections }, Value::Object(map)) => {
                only(sections.iter().map(|section| section.name.as_str()).collect(), map)?;
                sections.iter().try_for_each(|Section { name, schema, read_only }| {
                    unchanged(name, *read_only)?;
                    schema
                        .check(before.and_then(|before| before.get(name)), &after[name])
                        .map_err(|problem| format!("{name}: {problem}"))
                })
            }
            (Self::Text {}, _) => Err("it must be text".into()),
            (Self::List { .. } | Self::Log { .. }, _) => Err("it must be a list".into()),
            (Self::Map { .. } | Self::Composite { .. }, _) => Err("it must be an object".into()),
        }
    }

    fn trim_logs(&self, value: &mut Value) {
        match (self, value) {
            (Self::Log { show }, Value::Array(entries)) => {
                drop(entries.drain(..entries.len().saturating_sub(show.unwrap_or(20))))
            }
            (Self::Composite { sections }, Value::Object(map)) => {
                for section in sections {
                    map.get_mut(&section.name)
                        .into_iter()
                        .for_each(|value| section.schema.trim_logs(value));
                }
            }
            _ => {}
        }
    }
}

impl Field {
    fn check(&self, value: Option<&Value>) -> Result<(), String> {
        let name = &self.name;
        let Some(value) = value.filter(|value| !value.is_null()) else {
            return if self.required { Err(format!("{name} is required")) } else { Ok(()) };
        };
        let is_time = |text: &str| time::parse_timestamp(text, &jiff::tz::TimeZone::UTC).is_ok();
        let (fits, wanted) = match self.kind {
            Kind::Text => (value.is_string(), "text"),
            Kind::Number => (value.is_number(), "a number"),
            Kind::Boolean => (value.is_boolean(), "true or false"),
            Kind::List => (value.is_array(), "a list"),
            Kind::Timestamp => (value.as_str().is_some_and(is_time), "a time"),
            Kind::Counter => (value.is_i64(), "a whole number"),
        };
        fits.then_some(()).ok_or_else(|| format!("{name} must be {wanted}"))
    }
}
