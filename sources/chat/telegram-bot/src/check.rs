//! What `doctor` asks Telegram. It never polls, since that would cut off the daemon's poll.

use serde::Deserialize;
use serde_json::json;
use tidings_core::SourceError;

use crate::api::{Api, Failure, webhook_conflict};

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

#[derive(Deserialize)]
struct Member {
    status: String,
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
        match status(api, id, me.id).await {
            Ok(status) if status == "administrator" => {}
            Ok(status) if status == "left" || status == "kicked" => {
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

async fn status(api: &Api, chat: i64, bot: i64) -> Result<String, Failure> {
    let parameters = json!({"chat_id": chat, "user_id": bot});
    Ok(api.call::<Member>("getChatMember", parameters).await?.status)
}
