//! How a source stands with the gateway that collects for it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The note in which a hosted source keeps its [`Hosting`] while it is connected.
pub const NOTE: &str = "gateway:state";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Hosting {
    #[default]
    Waiting,
    Connected,
    NoCredential,
}

impl Hosting {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Waiting => "waiting for the gateway",
            Self::Connected => "connected to the gateway",
            Self::NoCredential => "no credential connected",
        }
    }

    pub fn from_note(note: Option<&String>) -> Self {
        let connected = [Self::Connected, Self::NoCredential];
        connected
            .into_iter()
            .find(|state| note.is_some_and(|note| note == state.as_str()))
            .unwrap_or_default()
    }
}
