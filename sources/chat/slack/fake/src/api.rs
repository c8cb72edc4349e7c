//! The Web API.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tidings_testkit::fake_http::{Answer, Reply, Request};

use super::{APP_TOKEN, BOT_ID, BOT_TOKEN, BOT_USER, Fault, TEAM, World, world::type_of};

type Arguments = BTreeMap<String, String>;
/// The fields of a reply, or Slack's word for what is wrong.
type Outcome = Result<Value, &'static str>;

/// Each method with the arguments that this fake knows.
const METHODS: [(&str, &[&str]); 8] = [
    ("apps.connections.open", &[]),
    ("auth.test", &[]),
    ("users.info", &["user"]),
    ("users.conversations", &["types", "limit", "cursor"]),
    ("conversations.info", &["channel"]),
    ("conversations.history", &["channel", "oldest", "limit", "cursor"]),
    ("conversations.replies", &["channel", "ts", "oldest", "limit", "cursor"]),
    (
        "chat.postMessage",
        &["channel", "text", "thread_ts", "parse", "mrkdwn", "unfurl_links", "unfurl_media"],
    ),
];

impl World {
    pub(super) fn answer(&mut self, request: &Request, socket_url: &str) -> Answer {
        if let Some(name) = request.path.strip_prefix("/files-pri/") {
            let may = request.header("authorization") == Some(&format!("Bearer {BOT_TOKEN}"))
                && self.needs("files:read").is_ok();
            return match self.files.get(name) {
                Some(bytes) if may => {
                    Reply::new(200, bytes.clone()).header("content-disposition", "attachment")
                }
                Some(_) => Reply::new(200, "<h1>Sign in</h1>")
                    .header("content-type", "text/html; charset=utf-8"),
                None => Reply::new(404, ""),
            }
            .into();
        }
        let method = request.path.strip_prefix("/api/").unwrap_or_default();
        let arguments = arguments(request);
        let Some((_, known)) = METHODS.iter().find(|(name, _)| *name == method) else {
            return Answer::Unexpected("no such method".into());
        };
        if let Some(odd) = arguments.keys().find(|key| !known.contains(&key.as_str())) {
            return Answer::Unexpected(format!("no such argument: {odd}"));
        }
        *self.calls.entry(method.into()).or_default() += 1;
        let token = if method == "apps.connections.open" { APP_TOKEN } else { BOT_TOKEN };
        let outcome = match self.faults.get(method) {
            _ if self.is_stalled => return Answer::Stall,
            Some(Fault::Stall) => return Answer::Stall,
            Some(Fault::Throttle(seconds)) => {
                let body = json!({"ok": false, "error": "ratelimited"});
                return Reply::json(429, &body).header("retry-after", seconds).into();
            }
            Some(Fault::Refuse(error)) => Err(*error),
            None => match request.header("authorization") {
                None => Err("not_authed"),
                Some(given) if given != format!("Bearer {token}") => Err("invalid_auth"),
                Some(_) => self.call(method, &arguments, socket_url),
            },
        };
        let mut body = outcome.clone().unwrap_or_else(|error| json!({"error": error}));
        body["ok"] = outcome.is_ok().into();
        let reply = Reply::json(200, &body);
        match &self.scopes {
            Some(scopes) => reply.header("x-oauth-scopes", scopes.join(",")).into(),
            None => reply.into(),
        }
    }

    fn call(&mut self, method: &str, arguments: &Arguments, socket_url: &str) -> Outcome {
        let argument = |key: &str| arguments.get(key).map_or("", String::as_str);
        match method {
            "apps.connections.open" => {
                let address = format!("/link/?ticket={}", self.next_number());
                self.tickets.insert(address.clone());
                Ok(json!({"url": format!("{socket_url}{address}")}))
            }
            "auth.test" => Ok(json!({"team_id": TEAM, "user_id": BOT_USER, "bot_id": BOT_ID})),
            "users.info" => {
                self.needs("users:read")?;
                let mut user = self.members.get(argument("user")).ok_or("user_not_found")?.clone();
                if self.needs("users:read.email").is_err()
                    && let Some(Value::Object(profile)) = user.get_mut("profile")
                {
                    profile.remove("email");
                }
                Ok(json!({"user": user}))
            }
            "users.conversations" => {
                let types: Vec<&str> = argument("types").split(',').collect();
                types.iter().try_for_each(|kind| self.needs(&scope(kind, "read")))?;
                let joined = self.conversations.values().filter(|it| types.contains(&type_of(it)));
                self.page("channels", joined, arguments)
            }
            _ => self.call_on(argument("channel"), method, arguments),
        }
    }

    fn call_on(&mut self, channel: &str, method: &str, arguments: &Arguments) -> Outcome {
        let conversation = self.conversations.get(channel).ok_or("channel_not_found")?;
        let needed = match method {
            "chat.postMessage" => "chat:write".into(),
            "conversations.info" => scope(type_of(conversation), "read"),
            _ => scope(type_of(conversation), "history"),
        };
        self.needs(&needed)?;
        let none = BTreeMap::new();
        let messages = self.messages.get(channel).unwrap_or(&none);
        let oldest = arguments.get("oldest");
        let recent = messages.iter().filter(|(ts, _)| Some(*ts) > oldest).map(|(_, it)| it);
        match method {
            "conversations.info" => Ok(json!({"channel": conversation})),
            "conversations.history" => {
                let is_top = |it: &&Value| it["thread_ts"].is_null() || it["thread_ts"] == it["ts"];
                self.page("messages", recent.rev().filter(is_top), arguments)
            }
            "conversations.replies" => {
                let ts = arguments.get("ts").ok_or("invalid_arguments")?;
                let parent = messages.get(ts).ok_or("thread_not_found")?;
                let replies = recent.filter(|it| it["thread_ts"] == *ts && it["ts"] != *ts);
                self.page("messages", [parent].into_iter().chain(replies), arguments)
            }
            _ => {
                let text = arguments.get("text").filter(|it| !it.is_empty()).ok_or("no_text")?;
                let mut message = json!({"user": BOT_USER, "bot_id": BOT_ID, "text": text});
                if let Some(thread) = arguments.get("thread_ts") {
                    message["thread_ts"] = thread.as_str().into();
                }
                Ok(json!({"channel": channel, "ts": self.post(channel, message)}))
            }
        }
    }

    /// A cursor names the first item of its page, so that a new message does not shift the pages.
    fn page<'a>(
        &self,
        key: &str,
        items: impl Iterator<Item = &'a Value>,
        arguments: &Arguments,
    ) -> Outcome {
        let name = |item: &Value| format!("at={}", item.get("ts").unwrap_or(&item["id"]));
        let limit = arguments.get("limit").map_or(Ok(100), |limit| limit.parse());
        let limit = limit.ok().filter(|limit| (1..1000).contains(limit)).ok_or("invalid_limit")?;
        let cursor = arguments.get("cursor");
        let mut rest = items.skip_while(|item| cursor.is_some_and(|at| *at != name(item)));
        let page: Vec<&Value> = rest.by_ref().take(self.page_size.min(limit)).collect();
        if cursor.is_some() && page.is_empty() {
            return Err("invalid_cursor");
        }
        let next = rest.next().map(name).unwrap_or_default();
        Ok(
            json!({key: page, "has_more": !next.is_empty(), "response_metadata": {"next_cursor": next}}),
        )
    }

    fn needs(&self, scope: &str) -> Result<(), &'static str> {
        let has_it = self.scopes.as_ref().is_none_or(|scopes| scopes.contains(&scope));
        if has_it { Ok(()) } else { Err("missing_scope") }
    }
}

fn scope(conversation_type: &str, action: &str) -> String {
    match conversation_type {
        "public_channel" => format!("channels:{action}"),
        "private_channel" => format!("groups:{action}"),
        direct => format!("{direct}:{action}"),
    }
}

/// From the query, and from a form or JSON.
fn arguments(request: &Request) -> Arguments {
    let mut arguments = request.query.clone();
    if request.header("content-type").is_some_and(|kind| kind.starts_with("application/json")) {
        let fields: BTreeMap<String, Value> = serde_json::from_slice(&request.body).unwrap();
        let text = |value: Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
        arguments.extend(fields.into_iter().map(|(key, value)| (key, text(value))));
    } else {
        arguments.extend(request.form());
    }
    arguments
}
