//! Reads the tree into types, turning text into what each field wants.

use serde::{
    Deserializer,
    de::{
        DeserializeOwned, Error as _, IntoDeserializer, Visitor,
        value::{MapDeserializer, SeqDeserializer},
    },
    forward_to_deserialize_any,
};

use crate::{
    error::{ConfigError, suggest},
    tree::{Node, Value},
};

type Result<T> = std::result::Result<T, ConfigError>;

impl Node {
    /// Every struct refuses keys that it does not know.
    pub(crate) fn read<T: DeserializeOwned>(&self) -> Result<T> {
        self.read_beside(&[])
    }

    /// Reads a struct from a map that also holds another's keys.
    pub(crate) fn read_beside<T: DeserializeOwned>(&self, other_keys: &[String]) -> Result<T> {
        T::deserialize(Reader { node: self, other_keys })
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Reader<'a> {
    node: &'a Node,
    other_keys: &'a [String],
}

impl<'a> IntoDeserializer<'a, ConfigError> for &'a Node {
    type Deserializer = Reader<'a>;

    fn into_deserializer(self) -> Reader<'a> {
        Reader { node: self, other_keys: &[] }
    }
}

impl<'a> Reader<'a> {
    fn here<T>(self, outcome: Result<T>) -> Result<T> {
        outcome.map_err(|error| error.at(&self.node.place))
    }

    fn mismatch(self, expected: &str) -> ConfigError {
        self.node.error(match &self.node.value {
            Value::Unset(name) => format!("the variable {name} is not set; set it, give it a default with ${{{name}:-default}}, or write $${{ for a plain ${{"),
            _ => format!("expected {expected}"),
        })
    }

    fn scalar<T>(self, expected: &str, parse: impl Fn(&'a str) -> Option<T>) -> Result<T> {
        let text =
            if let Value::Text(text) = &self.node.value { Some(text.as_str()) } else { None };
        text.and_then(parse).ok_or_else(|| self.mismatch(expected))
    }

    fn map<V: Visitor<'a>>(
        self,
        visitor: V,
        wanted: impl Fn(&str, &Node) -> bool,
    ) -> Result<V::Value> {
        if !matches!(self.node.value, Value::Map(_) | Value::Nothing) {
            return Err(self.mismatch("keys with values"));
        }
        let entries = self.node.entries().iter().filter(|(key, node)| wanted(key, node));
        self.here(
            visitor
                .visit_map(MapDeserializer::new(entries.map(|(key, node)| (key.as_str(), node)))),
        )
    }
}

macro_rules! integers {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
            self.here(visitor.visit_i64(self.scalar("a whole number", |text| text.trim().replace('_', "").parse().ok())?))
        }
    )*};
}

impl<'a> Deserializer<'a> for Reader<'a> {
    type Error = ConfigError;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        match &self.node.value {
            Value::Nothing => self.here(visitor.visit_unit()),
            Value::Text(_) | Value::Unset(_) => self.deserialize_str(visitor),
            Value::List(_) => self.deserialize_seq(visitor),
            Value::Map(_) => self.deserialize_map(visitor),
        }
    }

    fn deserialize_str<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        self.here(
            visitor.visit_str(self.scalar("text; if it has { or [ in it, put it in quotes", Some)?),
        )
    }

    fn deserialize_string<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_str(visitor)
    }

    fn deserialize_bool<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        let flag = self.scalar("true or false", |text| match text.trim().to_lowercase().as_str() {
            "true" | "yes" | "y" | "on" | "1" => Some(true),
            "false" | "no" | "n" | "off" | "0" => Some(false),
            _ => None,
        });
        self.here(visitor.visit_bool(flag?))
    }

    integers!(deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64);
    integers!(deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64);

    fn deserialize_f64<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        self.here(visitor.visit_f64(self.scalar("a number", |text| text.trim().parse().ok())?))
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        self.here(if matches!(self.node.value, Value::Nothing) {
            visitor.visit_none()
        } else {
            visitor.visit_some(self)
        })
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(self, _: &str, visitor: V) -> Result<V::Value> {
        self.here(visitor.visit_newtype_struct(self))
    }

    fn deserialize_seq<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        if !matches!(self.node.value, Value::List(_) | Value::Nothing) {
            return Err(self.mismatch("a list, such as [one, two]"));
        }
        self.here(visitor.visit_seq(SeqDeserializer::new(self.node.items().iter())))
    }

    fn deserialize_map<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        self.map(visitor, |_, _| true)
    }

    /// A key with nothing after it is the same as no key.
    fn deserialize_struct<V: Visitor<'a>>(
        self,
        _: &str,
        keys: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        let known = || keys.iter().copied().chain(self.other_keys.iter().map(String::as_str));
        if let Some((key, node)) =
            self.node.entries().iter().find(|(key, _)| known().all(|known| known != key))
        {
            return Err(unknown_key(self.node, key, node, known()));
        }
        self.map(visitor, |key, node| keys.contains(&key) && !matches!(node.value, Value::Nothing))
    }

    fn deserialize_enum<V: Visitor<'a>>(
        self,
        _: &str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        let given = self.scalar(&format!("one of: {}", names.join(", ")), Some)?;
        let name = names.iter().find(|name| name.eq_ignore_ascii_case(given.trim()));
        self.here(
            name.ok_or_else(|| ConfigError::unknown_variant(given, names))
                .and_then(|name| visitor.visit_enum(name.into_deserializer())),
        )
    }

    fn deserialize_ignored_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_unit()
    }

    forward_to_deserialize_any! { <W: Visitor<'a>> i128 u128 f32 char bytes byte_buf unit unit_struct tuple tuple_struct identifier }
}

/// In `{password:secret}`, with its space forgotten, the secret is part of the key.
fn unknown_key<'a>(
    map: &Node,
    key: &str,
    node: &Node,
    known: impl Iterator<Item = &'a str>,
) -> ConfigError {
    let word =
        key.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c)).next().unwrap_or_default();
    let problem = match word == key {
        true => format!("unknown key `{key}`; {}", suggest(key, known)),
        false => format!("unknown key `{word}…`; a key is followed by a colon and a space"),
    };
    crate::place::Place { keys: map.place.keys.clone(), ..node.place.clone() }.error(problem)
}
