//! The parts of an event's JSON that the owner has picked for its record.

use std::collections::BTreeMap;

use tidings_core::{InvalidSetting, Record, limits};

use super::json::Json;

pub(super) struct Pointers {
    pub id: Option<Pointer>,
    pub summary: Option<Pointer>,
    pub content: Option<Pointer>,
    pub metadata: BTreeMap<String, Pointer>,
}

/// As in RFC 6901.
pub(super) struct Pointer(String);

impl Pointer {
    pub(super) fn new(key: &'static str, text: String) -> Result<Self, InvalidSetting> {
        if text.starts_with('/') {
            return Ok(Self(text));
        }
        let problem = format!("{text:?} is no JSON pointer; write it like /data/items/0/name");
        Err(InvalidSetting::new(key, problem))
    }

    fn text(&self, json: &Json) -> Option<String> {
        json.text(&self.0).filter(|text| !text.is_empty())
    }

    /// What is too long for any metadata stays text, to be cut.
    fn value(&self, json: &Json) -> Option<serde_json::Value> {
        match json.at(&self.0)? {
            r#""""# => None,
            found if found.len() > limits::METADATA_BYTES => Some(found.into()),
            found => serde_json::from_str(found).ok(),
        }
    }
}

impl Pointers {
    /// A sender has events of many shapes, so a pointer that finds nothing refuses none. The
    /// record keeps its default and says so, which also shows up a misspelt pointer.
    pub(super) fn apply(&self, json: &Json, record: &mut Record) {
        let mut missing = Vec::new();
        let mut text_at = |pointer: &Option<Pointer>| {
            let pointer = pointer.as_ref()?;
            let text = pointer.text(json);
            missing.extend(text.is_none().then(|| pointer.0.clone()));
            text
        };
        if let Some(id) = text_at(&self.id) {
            (record.id, record.immutable) = (id, false);
        }
        if let Some(summary) = text_at(&self.summary) {
            record.summary = summary;
        }
        if let Some(content) = text_at(&self.content) {
            record.content = content;
        }
        for (key, pointer) in &self.metadata {
            record.metadata.extend(pointer.value(json).map(|value| (key.clone(), value)));
        }
        if !missing.is_empty() {
            let problem = format!("the event has nothing at {}", missing.join(" or "));
            record.metadata.insert("problem".into(), problem.into());
        }
    }
}
