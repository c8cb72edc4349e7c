//! The methods that Tidings may call.

use std::{sync::Arc, time::Duration};

use axum::{
    Json,
    body::Body,
    extract::{Path, State},
    http::{StatusCode, Uri},
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};
use tokio::{sync::watch, time::timeout};

use super::{BOT_ID, TOKEN, World, conflict, contract, message, overlay, refusal, user};

type Shared = Arc<watch::Sender<World>>;
/// A result, or a refusal.
type Outcome = Result<Value, Value>;

pub(super) async fn serve(
    State(world): State<Shared>,
    address: Uri,
    Json(parameters): Json<Value>,
) -> Response {
    let outcome = match address.path().strip_prefix(&format!("/bot{TOKEN}/")) {
        Some(method) => call(&world, method, parameters).await,
        None => Err(refusal(401, "Unauthorized")),
    };
    if world.send_if_modified(|world| std::mem::take(&mut world.cuts_next_poll)) {
        let broken = futures::stream::iter([Err::<String, _>("cut")]);
        return Body::from_stream(broken).into_response();
    }
    let reply =
        outcome.map_or_else(|refusal| refusal, |result| json!({"ok": true, "result": result}));
    let status = reply["error_code"].as_u64().unwrap_or(200).try_into().unwrap();
    (StatusCode::from_u16(status).unwrap(), Json(reply)).into_response()
}

pub(super) async fn file(State(world): State<Shared>, Path(id): Path<String>) -> Vec<u8> {
    world.borrow().files[&id].clone()
}

async fn call(shared: &Shared, method: &str, parameters: Value) -> Outcome {
    let surprised = |reason: String| {
        // Printed too, since the test may well fail on its consequences first.
        eprintln!("unexpected: {method}: {reason}");
        shared.send_modify(|world| world.surprises.push(format!("{method}: {reason}")));
        refusal(400, &reason)
    };
    contract::check_call(method, &parameters).map_err(surprised)?;
    check_habits(method, &parameters).map_err(|habit| surprised(habit.into()))?;
    if method == "getUpdates" {
        return get_updates(shared, parameters).await;
    }
    let mut outcome = None;
    shared.send_modify(|world| outcome = world.answer(method, parameters));
    let result = outcome.ok_or_else(|| surprised("there is no reason to call it".into()))??;
    contract::check_result(method, &result).map_err(surprised)?;
    Ok(result)
}

/// What Telegram allows, and Tidings must not do.
fn check_habits(method: &str, parameters: &Value) -> Result<(), &'static str> {
    match method {
        "getUpdates" if parameters["allowed_updates"].is_null() => Err("it names no kinds"),
        "getUpdates" if parameters["offset"].as_i64().is_some_and(i64::is_negative) => {
            Err("a negative offset discards updates")
        }
        "sendMessage" if !parameters["parse_mode"].is_null() => Err("its text would be markup"),
        "sendMessage" if parameters["link_preview_options"]["is_disabled"] != true => {
            Err("Telegram would fetch its links")
        }
        _ => Ok(()),
    }
}

/// Counts a poll until it is answered or its connection closes.
struct InFlight<'a>(&'a Shared);

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        self.0.send_modify(|world| world.polls_in_flight -= 1);
    }
}

async fn get_updates(shared: &Shared, parameters: Value) -> Outcome {
    let hold = Duration::from_secs(parameters["timeout"].as_u64().unwrap_or(0).min(50));
    let limit = parameters["limit"].as_u64().unwrap_or(100).clamp(1, 100) as usize;
    let mut number = 0;
    shared.send_modify(|world| {
        world.overlaps += world.polls_in_flight;
        world.polls_in_flight += 1;
        if let Some(offset) = parameters["offset"].as_i64().filter(|_| world.refusal().is_none()) {
            world.confirm(offset);
        }
        world.polls.push(parameters);
        number = world.polls.len();
    });
    let _in_flight = InFlight(shared);

    let is_displaced = |world: &World| world.polls.len() > number;
    let has_news = |world: &World| {
        !world.queue.is_empty()
            || world.refusal().is_some()
            || is_displaced(world)
            || world.cuts_next_poll
    };
    let mut changes = shared.subscribe();
    // A hold that runs out is answered with an empty list.
    drop(timeout(hold, changes.wait_for(has_news)).await);
    let world = changes.wait_for(|world| !world.is_stalled).await.unwrap();
    match world.refusal().or_else(|| is_displaced(&world).then(conflict)) {
        Some(refusal) => Err(refusal),
        None => Ok(world.queue.iter().take(limit).cloned().collect()),
    }
}

impl World {
    /// Why a poll would be refused now.
    fn refusal(&self) -> Option<Value> {
        let why = "Conflict: can't use getUpdates method while webhook is active; use deleteWebhook to delete the webhook first";
        self.fault.clone().or_else(|| (!self.webhook.is_empty()).then(|| refusal(409, why)))
    }

    /// An offset well past the end of the queue is ignored.
    fn confirm(&mut self, offset: i64) {
        if offset <= self.next_update_id + 10 {
            let is_below = |update: &&Value| update["update_id"].as_i64() < Some(offset);
            self.queue.drain(..self.queue.iter().take_while(is_below).count());
        }
    }

    fn answer(&mut self, method: &str, parameters: Value) -> Option<Outcome> {
        if let Some(fault) = &self.fault {
            return Some(Err(fault.clone()));
        }
        Some(match method {
            "getMe" => {
                let reads_all = json!({"can_read_all_group_messages": !self.has_privacy_mode});
                Ok(overlay(user(BOT_ID), reads_all))
            }
            "getWebhookInfo" => Ok(json!({
                "url": self.webhook,
                "has_custom_certificate": false,
                "pending_update_count": self.queue.len(),
            })),
            "getChatMember" => self.status_in(&parameters).map(member),
            "sendMessage" => self.send(parameters),
            "getFile" => {
                match parameters["file_id"].as_str().filter(|&id| self.files.contains_key(id)) {
                    Some(id) => Ok(
                        json!({"file_id": id, "file_unique_id": id, "file_path": format!("documents/{id}")}),
                    ),
                    None => Err(refusal(400, "Bad Request: file is too big")),
                }
            }
            _ => return None,
        })
    }

    fn status_in(&self, parameters: &Value) -> Result<&'static str, Value> {
        let chat = parameters["chat_id"].as_i64().unwrap_or_default();
        if let Some(new) = self.upgrades.get(&chat) {
            let upgraded =
                refusal(400, "Bad Request: group chat was upgraded to a supergroup chat");
            return Err(overlay(upgraded, json!({"parameters": {"migrate_to_chat_id": new}})));
        }
        self.chats.get(&chat).copied().ok_or_else(|| refusal(400, "Bad Request: chat not found"))
    }

    fn send(&mut self, parameters: Value) -> Outcome {
        if self.status_in(&parameters)? == "left" {
            return Err(refusal(403, "Forbidden: bot is not a member of the supergroup chat"));
        }
        let text = parameters["text"].as_str().unwrap_or_default();
        if text.trim().is_empty() {
            return Err(refusal(400, "Bad Request: message text is empty"));
        }
        if text.encode_utf16().count() > 4096 {
            return Err(refusal(400, "Bad Request: message is too long"));
        }
        self.last_message_id += 1;
        let sent = message(self.last_message_id, parameters["chat_id"].as_i64().unwrap(), BOT_ID);
        let sent = overlay(sent, json!({"text": text}));
        self.sent.push(parameters);
        Ok(sent)
    }
}

fn member(status: &str) -> Value {
    let mut member = json!({"status": status, "user": user(BOT_ID)});
    if status == "administrator" {
        let rights = "be_edited manage_chat delete_messages manage_video_chats restrict_members \
            promote_members change_info invite_users post_stories edit_stories delete_stories";
        rights.split(' ').for_each(|right| member[format!("can_{right}")] = false.into());
        member["is_anonymous"] = false.into();
    }
    member
}
