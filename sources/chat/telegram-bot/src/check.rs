//! What `doctor` and health ask Telegram. It never polls, since that would cut off the daemon's poll.

use serde::Deserialize;
use serde_json::json;
use tidings_core::SourceError;

use crate::api::{Api, Failure, webhook_conflict};
use crate::wire::Member;

#[derive(Deserialize)]
struct Me {
    id: i64,
    #[serde(default)]
    can_read_all_group_messages: bool,
}

#[derive(Deserialize)]
struct Webhook {
    url: String,
}

/// Says in which of the `collected` chats, each an id or a pattern, the bot will hear too little.
pub(crate) async fn warnings(api: &Api, collected: &[String]) -> Result<Vec<String>, SourceError> {
    let me: Me = api.call("getMe", json!({})).await?;
    if !api.call::<Webhook>("getWebhookInfo", json!({})).await?.url.is_empty() {
        return Err(webhook_conflict("the bot has a webhook, so it cannot be polled".into()));
    }
    let (mut warnings, mut not_admin) = (Vec::new(), Vec::new());
    for chat in collected.iter().map(|chat| chat.trim()) {
        let Ok(id) = chat.parse() else {
            not_admin.push(chat);
            continue;
        };
        match member(api, id, me.id).await {
            Ok(bot) if bot.status == "administrator" => {}
            Ok(bot) if bot.is_gone() => {
                warnings.push(format!("the bot is not in chat {chat}; add it"));
            }
            Ok(_) => not_admin.push(chat),
            Err(failure) => {
                warnings.push(format!("chat {chat}: {}", SourceError::from(failure)));
                not_admin.push(chat);
            }
        }
    }
    if !me.can_read_all_group_messages && !not_admin.is_empty() {
        warnings.push(format!(
            "privacy mode is on, so in {} the bot hears only commands and replies unless it is an admin; make it one, or send /setprivacy to @BotFather and then remove the bot from the group and add it again",
            not_admin.join(", ")
        ));
    }
    Ok(warnings)
}

/// Those of the chats, by id, that the bot is not in.
pub(crate) async fn absent_from(api: &Api, chats: &[String]) -> Result<Vec<i64>, SourceError> {
    let (mut absent, bot) = (Vec::new(), api.bot_id().unwrap_or_default());
    for id in chats.iter().filter_map(|chat| chat.trim().parse().ok()) {
        let found = match member(api, id, bot).await {
            Err(Failure::Upgraded(new)) => member(api, new, bot).await,
            found => found,
        };
        match found {
            Ok(bot) if !bot.is_gone() => {}
            Err(Failure::Other(error)) => return Err(error),
            _ => absent.push(id),
        }
    }
    Ok(absent)
}

async fn member(api: &Api, chat: i64, bot: i64) -> Result<Member, Failure> {
    api.call("getChatMember", json!({"chat_id": chat, "user_id": bot})).await
}
