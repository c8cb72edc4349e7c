//! Anthropic's Messages API.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tidings_io::http::Request;
use tidings_store::Usage;

use super::{
    client::{Completion, Dialect, tokens},
    question::Question,
};

/// The version that goes with `x-api-key`, and that proxies and local servers know.
const VERSION: &str = "2023-06-01";

pub(super) struct Anthropic;

impl Dialect for Anthropic {
    fn body(&self, model: &str, question: &Question) -> Value {
        let content = match &question.image {
            None => json!(question.text),
            Some(image) => json!([
                {"type": "image", "source": {"type": "base64", "media_type": image.media_type, "data": BASE64_STANDARD.encode(&image.bytes)}},
                {"type": "text", "text": question.text},
            ]),
        };
        let mut body = json!({"model": model, "max_tokens": question.max_tokens, "messages": [{"role": "user", "content": content}]});
        if let Some(instructions) = &question.instructions {
            body["system"] = json!(instructions);
        }
        body
    }

    fn with_headers(&self, request: Request, key: Option<&str>) -> Request {
        key.into_iter().fold(request.header("anthropic-version", VERSION), |request, key| {
            request.header("x-api-key", key)
        })
    }

    fn read(&self, reply: &Value) -> Option<Completion> {
        let texts = reply["content"].as_array()?.iter().filter(|block| block["type"] == "text");
        let usage = &reply["usage"];
        Some(Completion {
            text: texts.filter_map(|block| block["text"].as_str()).collect(),
            stopped_by: reply["stop_reason"]
                .as_str()
                .filter(|reason| !matches!(*reason, "end_turn" | "stop_sequence"))
                .map(Into::into),
            usage: Usage {
                input_tokens: tokens(&usage["input_tokens"])
                    + tokens(&usage["cache_read_input_tokens"])
                    + tokens(&usage["cache_creation_input_tokens"]),
                output_tokens: tokens(&usage["output_tokens"]),
            },
        })
    }
}
