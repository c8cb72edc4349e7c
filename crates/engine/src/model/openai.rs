//! OpenAI's Chat Completions, as most local servers speak it too.

use std::sync::atomic::{AtomicBool, Ordering};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tidings_io::http::Request;
use tidings_store::Usage;

use super::{
    client::{Completion, Dialect, tokens},
    question::Question,
};

const LIMIT_KEY: &str = "max_completion_tokens";
/// OpenAI's reasoning models refuse it. Ollama knows no other, and passes over the new one in silence.
const OLD_LIMIT_KEY: &str = "max_tokens";

pub(super) struct OpenAi {
    takes_schema: bool,
    needs_old_key: AtomicBool,
}

impl OpenAi {
    pub(super) fn new(takes_schema: bool, is_at_openai: bool) -> Self {
        Self { takes_schema, needs_old_key: AtomicBool::new(!is_at_openai) }
    }
}

impl Dialect for OpenAi {
    fn body(&self, model: &str, question: &Question) -> Value {
        let content = match &question.image {
            None => json!(question.text),
            Some(image) => {
                let url = format!(
                    "data:{};base64,{}",
                    image.media_type,
                    BASE64_STANDARD.encode(&image.bytes)
                );
                json!([{"type": "text", "text": question.text}, {"type": "image_url", "image_url": {"url": url}}])
            }
        };
        let system =
            question.instructions.iter().map(|text| json!({"role": "system", "content": text}));
        let messages: Value = system.chain([json!({"role": "user", "content": content})]).collect();
        let limit =
            if self.needs_old_key.load(Ordering::Relaxed) { OLD_LIMIT_KEY } else { LIMIT_KEY };
        let mut body = json!({"model": model, "messages": messages, limit: question.max_tokens});
        if let Some(form) = question.form.as_ref().filter(|_| self.takes_schema) {
            body["response_format"] =
                json!({"type": "json_schema", "json_schema": {"name": "answer", "schema": form}});
        }
        body
    }

    fn with_headers(&self, request: Request, key: Option<&str>) -> Request {
        key.into_iter().fold(request, Request::bearer)
    }

    fn read(&self, reply: &Value) -> Option<Completion> {
        let (choice, usage) = (reply["choices"].get(0)?, &reply["usage"]);
        let refusal = choice["message"]["refusal"].as_str().filter(|words| !words.is_empty());
        let reason = choice["finish_reason"].as_str().filter(|&reason| reason != "stop");
        Some(Completion {
            text: without_thoughts(choice["message"]["content"].as_str().unwrap_or_default())
                .to_owned(),
            stopped_by: refusal.and(Some("refusal")).or(reason).map(Into::into),
            usage: Usage {
                input_tokens: tokens(&usage["prompt_tokens"]),
                output_tokens: tokens(&usage["completion_tokens"]),
            },
        })
    }

    fn adapts_to(&self, request: &Value, complaint: &str) -> bool {
        let sent = if request.get(LIMIT_KEY).is_some() { LIMIT_KEY } else { OLD_LIMIT_KEY };
        // A limit that is too high is complained of by its name too.
        let is_unknown = complaint.contains(sent)
            && (complaint.contains(LIMIT_KEY) || complaint.to_lowercase().contains("support"));
        if is_unknown {
            self.needs_old_key.store(sent == LIMIT_KEY, Ordering::Relaxed);
        }
        is_unknown
    }
}

/// Some servers leave a model's reasoning at the start of its answer.
fn without_thoughts(text: &str) -> &str {
    let thoughts = text.trim_start().strip_prefix("<think>");
    thoughts.map_or(text, |rest| {
        rest.split_once("</think>").map_or("", |(_, answer)| answer.trim_start())
    })
}
