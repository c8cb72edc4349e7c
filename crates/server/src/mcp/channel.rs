//! Claude Code's channel: a nudge that there is something to poll.
//!
//! A push there is never acknowledged, and may be dropped unseen. So it moves no consumer. Nor does it
//! hold any outside text, since it lands in the conversation with no warning around it.

use std::{sync::Arc, time::Duration};

use rmcp::{
    Peer, RoleServer,
    model::{CustomNotification, ServerNotification},
};
use serde_json::json;
use tidings_core::text::count;

use super::client::Served;

pub(super) const CAPABILITY: &str = "claude/channel";
pub(super) const INSTRUCTIONS: &str = " A <channel> element from this server says only how many messages are unread. \
    Take them with poll_all_sources.";
/// Lets a burst be one nudge.
const GATHER: Duration = Duration::from_secs(2);

/// The config may have gained a source.
const LOOK_AGAIN: Duration = Duration::from_mins(1);

/// Returns when the client has gone.
pub(super) async fn nudge(served: Arc<dyn Served>, peer: Peer<RoleServer>) {
    let mut told = 0;
    loop {
        tokio::time::sleep(GATHER).await;
        let inbox = served.now().await.inbox;
        let mut watch = inbox.watch();
        match inbox.news_after(told).await {
            Ok(Some((newest, unread))) => {
                let total: u64 = unread.iter().map(|(_, unread)| unread).sum();
                let each: Vec<String> =
                    unread.iter().map(|(source, unread)| format!("{source}: {unread}")).collect();
                let content = format!(
                    "{} ({}). Take them with poll_all_sources.",
                    count(total, "unread message"),
                    each.join(", ")
                );
                let params = json!({"content": content, "meta": {"unread": total.to_string()}});
                let notification =
                    CustomNotification::new("notifications/claude/channel", Some(params));
                if let Err(error) = peer
                    .send_notification(ServerNotification::CustomNotification(notification))
                    .await
                {
                    return tracing::debug!("the channel has closed: {error}");
                }
                told = newest;
            }
            Ok(None) => {}
            Err(error) => {
                tracing::warn!("cannot look for news: {error}; trying again");
                continue;
            }
        }
        tokio::select! { () = watch.changed() => {}
        () = tokio::time::sleep(LOOK_AGAIN) => {} }
    }
}
