//! The REST API, version 10.

use jiff::Timestamp;
use serde_json::{Value, json};
use tidings_testkit::fake_http::{Answer, Reply, Request};

use super::{
    BOT, SERVER, TOKEN,
    world::{World, is_user, roles},
};

const CONTENT_INTENT_FLAG: u64 = 1 << 19;
const SUPPRESS_EMBEDS: u64 = 1 << 2;

pub(super) fn answer(world: &mut World, request: &Request) -> Answer {
    if world.is_stalled {
        return Answer::Stall;
    }
    route(world, request).map_or_else(|reason| Answer::Unexpected(reason.into()), Answer::Reply)
}

fn route(world: &mut World, request: &Request) -> Result<Reply, &'static str> {
    if let Some(name) = request.path.strip_prefix("/attachments/") {
        require(request.header("authorization").is_none(), "a file's host got the token")?;
        return Ok(world
            .files
            .get(name)
            .map_or(Reply::new(404, ""), |bytes| Reply::new(200, bytes.clone())));
    }
    let agent = request.header("user-agent").unwrap_or_default();
    require(agent.starts_with("DiscordBot ("), "Discord blocks other user agents")?;
    if request.header("authorization") != Some(&format!("Bot {TOKEN}")) {
        return Ok(error(401, 0, "401: Unauthorized"));
    }
    let path = request.path.strip_prefix("/api/v10/").ok_or("not version 10")?;
    let body = match (&*request.method, &path.split('/').collect::<Vec<_>>()[..]) {
        ("GET", ["gateway", "bot"]) => json!({
            "url": world.gateway_url, "shards": 1,
            "session_start_limit": {
                "total": 1000, "remaining": world.starts_left, "reset_after": 14_400_000,
                "max_concurrency": 1,
            },
        }),
        ("GET", ["applications", "@me"]) => {
            let flags = if world.has_content_intent { CONTENT_INTENT_FLAG } else { 0 };
            json!({"id": BOT.to_string(), "flags": flags})
        }
        ("GET", ["users", "@me", "guilds"]) if !world.is_member => json!([]),
        ("GET", ["users", "@me", "guilds"]) => json!([{"id": SERVER.to_string(), "name": "Acme"}]),
        ("GET", ["guilds", id, "roles"]) if id.parse() == Ok(SERVER) => roles(),
        ("POST", ["users", "@me", "channels"]) => {
            let user = json_body(request)?["recipient_id"].as_str().and_then(|id| id.parse().ok());
            let Some(user) = user.filter(|&id| is_user(id)) else {
                return Ok(error(400, 50033, "Invalid Recipient(s)"));
            };
            let id = world.direct(user);
            world.channels[&id].clone()
        }
        (_, ["channels", id, rest @ ..]) => {
            return in_channel(world, id.parse().map_err(|_| "no id")?, rest, request);
        }
        _ => return Err("no such route"),
    };
    Ok(Reply::json(200, &body))
}

fn in_channel(
    world: &mut World,
    channel: u64,
    path: &[&str],
    request: &Request,
) -> Result<Reply, &'static str> {
    if !world.channels.contains_key(&channel) {
        return Ok(error(404, 10003, "Unknown Channel"));
    }
    if world.hidden.contains(&channel) {
        return Ok(error(403, 50001, "Missing Access"));
    }
    if path == ["messages"]
        && let Some(Some(fault)) = world.message_faults.pop_front()
    {
        return Ok(fault);
    }
    let body = match (&*request.method, path) {
        ("GET", []) => world.channels[&channel].clone(),
        ("GET", ["messages"]) => history(world, channel, request)?,
        ("GET", ["threads", "archived", "public"]) => archived(world, channel, request)?,
        ("POST", ["messages"]) => post(world, channel, &json_body(request)?)?,
        _ => return Err("no such route"),
    };
    Ok(Reply::json(200, &body))
}

/// The oldest messages after an id, with the newest of them first.
fn history(world: &World, channel: u64, request: &Request) -> Result<Value, &'static str> {
    let after: u64 = request.param("after").and_then(|id| id.parse().ok()).ok_or("no `after`")?;
    if world.without_history.contains(&channel) {
        return Ok(json!([]));
    }
    let later = world.messages.range((channel, after + 1)..(channel + 1, 0));
    let mut page: Vec<_> = later.take(limit(request)?).map(|(_, message)| message).collect();
    page.reverse();
    Ok(json!(page))
}

/// The threads that were archived last come first.
fn archived(world: &World, channel: u64, request: &Request) -> Result<Value, &'static str> {
    let before = request.param("before").map_or(Ok(Timestamp::MAX), str::parse);
    let (before, parent) = (before.map_err(|_| "`before` is no time")?, channel.to_string());
    let archived_at = |thread: &Value| -> Timestamp {
        thread["thread_metadata"]["archive_timestamp"].as_str().unwrap().parse().unwrap()
    };
    let mut threads: Vec<_> = (world.channels.values())
        .filter(|it| it["parent_id"] == *parent && it["thread_metadata"]["archived"] == true)
        .filter(|thread| archived_at(thread) < before)
        .collect();
    threads.sort_by_key(|thread| std::cmp::Reverse(archived_at(thread)));
    let has_more = threads.len() > limit(request)?;
    threads.truncate(limit(request)?);
    Ok(json!({"threads": threads, "members": [], "has_more": has_more}))
}

fn post(world: &mut World, channel: u64, body: &Value) -> Result<Value, &'static str> {
    let text = body["content"].as_str().unwrap_or_default();
    require(!text.trim().is_empty() && text.chars().count() <= 2000, "empty or too long")?;
    require(body["allowed_mentions"] == json!({"parse": []}), "it could notify people")?;
    require(body["flags"] == SUPPRESS_EMBEDS, "its links would be previewed")?;
    world.said.push((channel, text.to_owned()));
    let id = world.post(channel, BOT, text, json!({}));
    Ok(world.messages[&(channel, id)].clone())
}

fn limit(request: &Request) -> Result<usize, &'static str> {
    let limit = request.param("limit").map_or(Ok(50), str::parse);
    limit.ok().filter(|limit| (1..=100).contains(limit)).ok_or("`limit` is not from 1 to 100")
}

fn json_body(request: &Request) -> Result<Value, &'static str> {
    require(request.header("content-type") == Some("application/json"), "not marked as JSON")?;
    serde_json::from_slice(&request.body).map_err(|_| "not JSON")
}

fn require(holds: bool, otherwise: &'static str) -> Result<(), &'static str> {
    holds.then_some(()).ok_or(otherwise)
}

fn error(status: u16, code: u32, message: &str) -> Reply {
    Reply::json(status, &json!({"message": message, "code": code}))
}
