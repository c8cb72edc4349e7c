//! Posts plain text that mentions nobody and has no link preview.

use async_trait::async_trait;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tidings_core::{SourceError, chat::Voice};

use crate::{
    api::{Api, Failure},
    place::Place,
};

/// In UTF-16 units.
const MESSAGE_LENGTH: usize = 4096;
/// Telegram ignores the entities of a message past this many.
const MOST_ENTITIES: usize = 100;

#[async_trait]
impl Voice for Api {
    fn check_place(&self, place: &str) -> Result<(), String> {
        Place::parse(place).map(drop)
    }

    fn split(&self, text: &str) -> Vec<String> {
        tidings_chat::split(text, MESSAGE_LENGTH)
    }

    async fn say(&self, place: &str, piece: &str) -> Result<(), SourceError> {
        let place = Place::parse(place)
            .map_err(|cause| SourceError::Fix { cause, remedy: "correct it".into() })?;
        match self.send(place, piece).await {
            Err(Failure::Upgraded(chat)) => self.send(Place { chat, ..place }, piece).await?,
            sent => sent?,
        };
        Ok(())
    }
}

impl Api {
    async fn send(&self, place: Place, text: &str) -> Result<IgnoredAny, Failure> {
        let mut parameters = place.parameters();
        parameters["text"] = text.into();
        parameters["entities"] = handles_as_code(text).into();
        parameters["link_preview_options"] = json!({"is_disabled": true});
        self.call("sendMessage", parameters).await
    }
}

/// Telegram finds each `@name` even in plain text and notifies its owner, but not inside code.
fn handles_as_code(text: &str) -> Vec<Value> {
    let units: Vec<u16> = text.encode_utf16().collect();
    let is_in_name = |unit: &&u16| {
        u8::try_from(**unit).is_ok_and(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    };
    let signs = (0..units.len()).filter(|&at| units[at] == u16::from(b'@'));
    let handles: Vec<Value> = signs
        // Not the one of a mail address.
        .filter(|&at| !units[..at].last().iter().any(is_in_name))
        .map(|at| (at, units[at + 1..].iter().take_while(is_in_name).count()))
        .filter(|&(_, name)| name > 0)
        .map(|(at, name)| json!({"type": "code", "offset": at, "length": name + 1}))
        .collect();
    if handles.len() > MOST_ENTITIES {
        return vec![json!({"type": "pre", "offset": 0, "length": units.len()})];
    }
    handles
}
