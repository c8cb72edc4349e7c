//! What `tidings doctor` says of an app that answers.

use serde::Deserialize;
use tidings_core::SourceError;

use crate::{bot::Bot, directory::Conversation};

const FOR_CHANNELS: [&str; 6] = [
    "channels:history",
    "channels:read",
    "files:read",
    "groups:history",
    "groups:read",
    "users:read",
];
const FOR_LIVE_ROUTE: [&str; 5] =
    ["im:history", "im:read", "mpim:history", "mpim:read", "chat:write"];
const MOST_CHANNELS: usize = 999;

#[derive(Deserialize)]
struct Joined {
    channels: Vec<Conversation>,
}

pub(crate) async fn warnings(bot: &Bot) -> Result<Vec<String>, SourceError> {
    let policy = bot.router.policy();
    let reply = bot.api.send("auth.test", &[]).await?;
    if let Some(granted) = reply.header("x-oauth-scopes") {
        let live = FOR_LIVE_ROUTE.into_iter().filter(|_| policy.has_live_route());
        let addresses = policy.needs_addresses().then_some("users:read.email");
        let mut missing: Vec<&str> =
            FOR_CHANNELS.into_iter().chain(live).chain(addresses).collect();
        missing.retain(|scope| granted.split(',').all(|given| given.trim() != *scope));
        if !missing.is_empty() {
            let missing = missing.join(", ");
            return Ok(vec![format!("the app lacks {missing}; add that scope and reinstall it")]);
        }
    }
    if !policy.has_source() {
        return Ok(Vec::new());
    }
    let limit = MOST_CHANNELS.to_string();
    let arguments = [("types", "public_channel,private_channel"), ("limit", &limit)];
    let Joined { channels } = bot.api.call("users.conversations", &arguments).await?;
    let unheard =
        bot.router.unheard(&Vec::from_iter(channels.iter().map(Conversation::party))).join(", ");
    let warning =
        format!("the bot is not in {unheard}, which source.allow_channels names; /invite it there");
    Ok(Vec::from_iter((!unheard.is_empty() && channels.len() < MOST_CHANNELS).then_some(warning)))
}
