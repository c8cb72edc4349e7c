//! The parts of an event's JSON that the owner has picked for its record.

use std::collections::BTreeMap;

use serde_json::Value;
use tidings_core::{InvalidSetting, Record};

use super::event::as_text;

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

    fn find<'a>(&self, json: &'a Value) -> Option<&'a Value> {
        json.pointer(&self.0).filter(|value| !value.is_null() && *value != "")
    }
}

impl Pointers {
    /// A sender has events of many shapes, so a pointer that finds nothing refuses none. The
    /// record keeps its default and says so, which also shows up a misspelt pointer.
    pub(super) fn apply(&self, json: &Value, record: &mut Record) {
        let mut missing = Vec::new();
        let mut text_at = |pointer: &Option<Pointer>| {
            let pointer = pointer.as_ref()?;
            let text = pointer.find(json).map(as_text);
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
            record.metadata.extend(pointer.find(json).map(|value| (key.clone(), value.clone())));
        }
        if !missing.is_empty() {
            let problem = format!("the event has nothing at {}", missing.join(" or "));
            record.metadata.insert("problem".into(), problem.into());
        }
    }
}
