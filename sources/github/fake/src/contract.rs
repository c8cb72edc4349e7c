//! Holds the fake's replies to GitHub's OpenAPI description.

use std::sync::LazyLock;

use serde_json::Value;
use tidings_testkit::{Description, specimen};

static DESCRIPTION: LazyLock<Option<Description>> =
    LazyLock::new(|| specimen("github/openapi-subset.json").map(|path| Description::read(&path)));

/// Checks a reply, or each item of a list, against a schema of the description.
pub(super) fn check(schema: &str, reply: &Value) -> Result<(), String> {
    let Some(description) = &*DESCRIPTION else { return Ok(()) };
    let pointer = match schema.starts_with('/') {
        true => format!(
            "/paths/{}/get/responses/200/content/application~1json/schema",
            schema.replace('/', "~1")
        ),
        false => format!("/components/schemas/{schema}"),
    };
    let items = reply.as_array().map_or(std::slice::from_ref(reply), Vec::as_slice);
    let mut described = items.iter().filter(|item| !is_undescribed(item));
    described.try_for_each(|item| description.check(&pointer, item))
}

/// What GitHub is known to send although its description does not allow it.
fn is_undescribed(item: &Value) -> bool {
    item.pointer("/subject/url").is_some_and(Value::is_null)
        || matches!(item["event"].as_str(), Some("merged" | "closed"))
}
