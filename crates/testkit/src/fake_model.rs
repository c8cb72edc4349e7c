//! A model's server that speaks both APIs, and refuses every request that the real ones would.

use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::fake_http::{Answer, FakeHttp, Reply, Request};

pub const KEY: &str = "sk-test-0123456789";
pub const APIS: [&str; 2] = ["anthropic", "openai"];

/// A request, whichever API it came by.
#[derive(Debug, Clone, PartialEq)]
pub struct Asked {
    pub system: String,
    pub text: String,
    /// Its media type and its bytes.
    pub image: Option<(String, Vec<u8>)>,
    pub body: Value,
}

pub enum Says {
    Text(String),
    /// Some text, and then this `stop_reason` or `finish_reason`.
    Stopped(&'static str),
    /// A status, and the error's `type` and `code`.
    Error(u16, &'static str),
    Raw(Answer),
}

/// Each answer costs 100 tokens in and 10 out.
pub struct FakeModel {
    pub http: FakeHttp,
    asked: Arc<Mutex<Vec<Asked>>>,
}

impl FakeModel {
    pub async fn start(mind: impl Fn(&Asked) -> Says + Send + Sync + 'static) -> Self {
        let asked = Arc::<Mutex<Vec<Asked>>>::default();
        let log = asked.clone();
        let http = FakeHttp::start(move |request| {
            let is_anthropic = request.path == "/v1/messages";
            match read(request, is_anthropic) {
                Ok(asked) => {
                    log.lock().unwrap().push(asked.clone());
                    write(mind(&asked), is_anthropic)
                }
                Err(problem) => Answer::Unexpected(problem.into()),
            }
        });
        Self { http: http.await, asked }
    }

    /// The config's `model`.
    pub fn config(&self, api: &str) -> Value {
        json!({"api": api, "name": "small", "api_key": KEY, "base_url": self.http.url()})
    }

    pub fn asked(&self) -> Vec<Asked> {
        self.asked.lock().unwrap().clone()
    }
}

fn need(holds: bool, problem: &'static str) -> Result<(), &'static str> {
    holds.then_some(()).ok_or(problem)
}

fn read(request: &Request, is_anthropic: bool) -> Result<Asked, &'static str> {
    need(
        request.method == "POST" && (is_anthropic || request.path == "/v1/chat/completions"),
        "no such route",
    )?;
    need(request.header("content-type") == Some("application/json"), "not JSON")?;
    let body: Value = serde_json::from_slice(&request.body).or(Err("bad JSON"))?;
    let mut messages = body["messages"].as_array().ok_or("no messages")?.clone();
    let (known, system): (&[&str], _) = if is_anthropic {
        let headers =
            ["anthropic-version", "x-api-key", "authorization"].map(|name| request.header(name));
        need(
            headers == [Some("2023-06-01"), Some(KEY), None],
            "the version and the key do not pair",
        )?;
        (&["system", "max_tokens"], body["system"].clone())
    } else {
        need(request.header("authorization") == Some(&format!("Bearer {KEY}")), "no key")?;
        let system = messages.extract_if(.., |message| message["role"] == "system").next();
        (
            &["max_tokens", "max_completion_tokens", "response_format"],
            system.unwrap_or_default()["content"].take(),
        )
    };
    let mut keys = body.as_object().unwrap().keys().map(String::as_str);
    need(
        keys.all(|key| matches!(key, "model" | "messages") || known.contains(&key)),
        "an unknown key",
    )?;
    need(body["model"].is_string(), "no model")?;
    need(body["max_tokens"].is_u64() != body["max_completion_tokens"].is_u64(), "not one limit")?;
    need(messages.len() == 1 && messages[0]["role"] == "user", "not one turn of the user's")?;

    let content = &messages[0]["content"];
    let image = |media_type: Option<&str>, data: Option<&str>| {
        Some((media_type?.to_owned(), BASE64_STANDARD.decode(data?).ok()?))
    };
    let (text, image) = match content.as_array().map(Vec::as_slice) {
        None => (content, None),
        Some([first, text])
            if is_anthropic && first["type"] == "image" && first["source"]["type"] == "base64" =>
        {
            let source = &first["source"];
            (
                &text["text"],
                Some(
                    image(source["media_type"].as_str(), source["data"].as_str())
                        .ok_or("a bad image")?,
                ),
            )
        }
        Some([text, last]) if !is_anthropic && last["type"] == "image_url" => {
            let url = last["image_url"]["url"].as_str().and_then(|url| url.strip_prefix("data:"));
            let (media_type, data) = url.and_then(|url| url.split_once(";base64,")).unzip();
            (&text["text"], Some(image(media_type, data).ok_or("a bad image")?))
        }
        Some(_) => return Err("unknown content"),
    };
    let text = text.as_str().filter(|text| !text.is_empty()).ok_or("no text")?.to_owned();
    Ok(Asked { system: system.as_str().unwrap_or_default().to_owned(), text, image, body })
}

fn write(says: Says, is_anthropic: bool) -> Answer {
    let (text, reason) = match says {
        Says::Raw(answer) => return answer,
        Says::Error(status, kind) => {
            let message = format!("{kind} for {KEY}");
            let body = match is_anthropic {
                true => {
                    json!({"type": "error", "error": {"type": kind, "message": message}, "request_id": "req_1"})
                }
                false => {
                    json!({"error": {"message": message, "type": kind, "param": null, "code": kind}})
                }
            };
            return Reply::json(status, &body).header("retry-after-ms", 0).into();
        }
        Says::Text(text) => (text, if is_anthropic { "end_turn" } else { "stop" }),
        Says::Stopped(reason) => ("Half an".into(), reason),
    };
    let body = match is_anthropic {
        true => json!({
            "id": "msg_1", "type": "message", "role": "assistant", "model": "small", "stop_reason": reason,
            "content": [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": text}],
            "usage": {"input_tokens": 100, "output_tokens": 10},
        }),
        false => json!({
            "choices": [{"message": {"role": "assistant", "content": text, "refusal": null}, "finish_reason": reason}],
            "usage": {"prompt_tokens": 100, "completion_tokens": 10},
        }),
    };
    Reply::json(200, &body).into()
}
