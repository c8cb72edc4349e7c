//! The keys that every chat bot takes, and what sets one service apart.

use schemars::JsonSchema;
use serde::Deserialize;
use tidings_core::OneOrMany;

pub(crate) const LEAST_STORED: u64 = 100;

/// What routing has to know of a chat service.
#[derive(Debug, Clone, Copy)]
pub struct Service {
    /// Such as `slack_message`.
    pub record_type: &'static str,
    /// The keys that its records have besides those of every chat.
    pub fields: &'static [&'static str],
    /// What its users call conversations in keys: `channels` or `chats`.
    pub conversations: &'static str,
    /// Its key for those who may use the live route, such as `allow_users`.
    pub users_key: &'static str,
    /// Whether a pattern in a list is an id. Any other is a name.
    pub is_id: fn(&str) -> bool,
    /// Whether it has [assigned](crate::Names::Known) names. If not, a name in an allow list is an error.
    pub assigns_names: bool,
}

/// Whose messages in shared conversations are collected.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Grant {
    /// Nothing is collected unless this is true.
    pub enabled: bool,
    /// The conversations to collect, also written allow_chats. With none, nothing is collected.
    #[serde(alias = "allow_chats")]
    pub allow_channels: OneOrMany<String>,
    /// Conversations that are never collected, also written deny_chats.
    #[serde(alias = "deny_chats")]
    pub deny_channels: OneOrMany<String>,
    /// The senders to collect. With none, anyone in an allowed conversation.
    pub allow_senders: OneOrMany<String>,
    /// Senders who are never collected.
    pub deny_senders: OneOrMany<String>,
    /// Whether a message that the live route accepts is collected too.
    pub include_handled_messages: bool,
    /// How many unread messages are kept, at least 100.
    pub max_stored_messages: u64,
}

impl Default for Grant {
    fn default() -> Self {
        Self {
            enabled: false,
            allow_channels: OneOrMany::default(),
            deny_channels: OneOrMany::default(),
            allow_senders: OneOrMany::default(),
            deny_senders: OneOrMany::default(),
            include_handled_messages: false,
            max_stored_messages: 10_000,
        }
    }
}
