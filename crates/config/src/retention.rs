//! The keys that say how long things are kept.

use std::time::Duration;

use tidings_engine::storage::Keep;

use crate::{error::ConfigError, tree::Node};

pub(crate) const MESSAGES: &str = "message_ttl_days";
pub(crate) const CONSUMERS: &str = "consumer_cursor_ttl_days";

/// What the owner has said under a key, if anything.
pub(crate) fn told(node: &Node, key: &str) -> Result<Option<Keep>, ConfigError> {
    let Some(days) = node.get(key) else { return Ok(None) };
    let time = Duration::try_from_secs_f64(days.read::<f64>()? * 86_400.0)
        .ok()
        .filter(|time| !time.is_zero());
    time.map(|time| Some(Keep::as_told(time)))
        .ok_or_else(|| days.error("it must be a number of days above 0"))
}
