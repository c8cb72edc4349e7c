//! An event's JSON, kept as text. As a tree of values it can take thirty times the room.

use std::fmt;

use serde::{
    Deserializer as _,
    de::{MapAccess, SeqAccess, Visitor},
};
use serde_json::{Deserializer, Serializer, Value, value::RawValue};

/// Without indentation, and without escapes that hide characters. Empty if there is none.
#[derive(Default)]
pub(super) struct Json(String);

impl Json {
    pub(super) fn read(written: &[u8]) -> serde_json::Result<Self> {
        let (mended, mut compact) = (crate::mend_json(written), Vec::with_capacity(written.len()));
        let mut reader = Deserializer::from_slice(&mended);
        serde_transcode::transcode(&mut reader, &mut Serializer::new(&mut compact))?;
        reader.end()?;
        String::from_utf8(compact).map(Self).map_err(serde::de::Error::custom)
    }

    /// An object of these members, with `data` among them.
    pub(super) fn with_data(mut members: serde_json::Map<String, Value>, data: &Self) -> Self {
        members.remove("data");
        let members = Value::from(members).to_string();
        let comma = if members == "{}" { "" } else { "," };
        Self(format!(r#"{{"data":{}{comma}{}"#, data.0, &members[1..]))
    }

    pub(super) fn as_str(&self) -> &str {
        &self.0
    }

    /// The JSON at a pointer, as in RFC 6901. Null counts as none.
    pub(super) fn at(&self, pointer: &str) -> Option<&str> {
        let step = |json, name: &str| {
            Deserializer::from_str(json)
                .deserialize_any(Member(&name.replace("~1", "/").replace("~0", "~")))
                .ok()?
        };
        pointer
            .split('/')
            .skip(1)
            .try_fold(&*self.0, step)
            .filter(|json| !matches!(*json, "" | "null"))
    }

    pub(super) fn string(&self, pointer: &str) -> Option<String> {
        serde_json::from_str(self.at(pointer)?).ok()
    }

    /// A string as it is, and anything else as JSON.
    pub(super) fn text(&self, pointer: &str) -> Option<String> {
        self.at(pointer).map(|json| serde_json::from_str(json).unwrap_or_else(|_| json.into()))
    }
}

impl From<Value> for Json {
    fn from(value: Value) -> Self {
        Self(value.to_string())
    }
}

/// Finds one member of an object or an array, and keeps nothing of the others.
struct Member<'a>(&'a str);

impl<'de> Visitor<'de> for Member<'_> {
    type Value = Option<&'de str>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object or an array")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Self::Value, A::Error> {
        let mut found = None;
        while let Some((name, json)) = members.next_entry::<String, &RawValue>()? {
            found = (name == self.0).then_some(json.get()).or(found);
        }
        Ok(found)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        let (wanted, mut found, mut index) = (self.0.parse().ok(), None, 0_usize);
        while let Some(json) = items.next_element::<&RawValue>()? {
            (found, index) = (found.or((wanted == Some(index)).then_some(json.get())), index + 1);
        }
        Ok(found)
    }
}
