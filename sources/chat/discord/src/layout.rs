//! Embeds, components and polls, as text.

use serde_json::Value;
use tidings_chat::pieces::items;

use crate::wire::Body;

/// `has_own_embeds` is false for a person's message, where an embed is only the preview of a link.
pub(crate) fn lines(body: &Body, has_own_embeds: bool) -> Vec<String> {
    let is_own =
        |embed: &&Value| has_own_embeds && embed["type"].as_str().is_none_or(|kind| kind == "rich");
    let answers = body.poll.iter().flat_map(|poll| &poll.answers);
    let mut lines = vec![body.content.clone()];
    lines.extend(answers.map(|answer| format!("- {}", text(&answer["poll_media"]["text"]))));
    lines.extend(body.embeds.iter().filter(is_own).flat_map(embed));
    lines.extend(body.components.iter().flat_map(component));
    lines.retain(|line| !line.is_empty());
    lines
}

fn embed(it: &Value) -> Vec<String> {
    let fields = items(&it["fields"])
        .map(|field| format!("{}: {}", text(&field["name"]), text(&field["value"])));
    let head =
        [text(&it["author"]["name"]), linked(&it["title"], &it["url"]), text(&it["description"])];
    let image = it.get("image").map(|_| "[Image]".into());
    head.into_iter().chain(fields).chain(image).chain([text(&it["footer"]["text"])]).collect()
}

fn component(it: &Value) -> Vec<String> {
    match it["type"].as_u64().unwrap_or_default() {
        // A row, a section and a container.
        1 | 9 | 17 => {
            items(&it["components"]).chain(it.get("accessory")).flat_map(component).collect()
        }
        2 => vec![format!("[Button: {}]", linked(&it["label"], &it["url"]))],
        10 => vec![text(&it["content"])],
        11 | 12 => vec!["[Image]".into()],
        // A separator.
        14 => Vec::new(),
        other => vec![format!("[Not understood: component {other}]")],
    }
}

fn linked(label: &Value, address: &Value) -> String {
    address.as_str().map_or_else(|| text(label), |address| format!("{} ({address})", text(label)))
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}
