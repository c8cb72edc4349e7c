//! Blocks and attachments, where apps put their text and people their tables, as markup.

use serde_json::Value;
use tidings_chat::{
    Citation, Party,
    pieces::{items, lines},
};

use crate::mrkdwn::escape;

/// What a message shows. A person's blocks repeat their text, and an app's text may only stand in for its blocks.
pub(crate) fn markup(text: &str, is_an_apps: bool, blocks: &Value, attachments: &Value) -> String {
    let more = lines(
        items(blocks)
            .filter(|it| is_an_apps || text.is_empty() || it["type"] != "rich_text")
            .map(block),
    );
    let own = if more.contains(text) { String::new() } else { text.to_owned() };
    let attached = items(attachments).filter(|it| !is_forward(it) && !is_preview(it));
    lines([own, more].into_iter().chain(attached.map(attachment)))
}

pub(crate) fn forwards(attachments: &Value) -> impl Iterator<Item = Citation> {
    items(attachments).filter(|it| is_forward(it)).map(cite)
}

/// The messages whose links it has. They may come later, and so are no part of its words.
pub(crate) fn linked(attachments: &Value) -> impl Iterator<Item = Citation> {
    items(attachments).filter(|it| it["is_msg_unfurl"] == true && !is_forward(it)).map(cite)
}

fn cite(shared: &Value) -> Citation {
    let author =
        Party { title: string(&shared["author_name"]), ..Party::new(string(&shared["author_id"])) };
    let blocks = &shared["message_blocks"][0]["message"]["blocks"];
    let files =
        items(&shared["files"]).map(|file| format!("[File: {}]", escape(&string(&file["name"]))));
    let text = lines(files.chain([markup(
        &string(&shared["text"]),
        false,
        blocks,
        &shared["attachments"],
    )]));
    let text = if text.is_empty() { string(&shared["fallback"]) } else { text };
    Citation {
        conversation: shared["channel_id"].as_str().map(Party::new),
        ..Citation::forward(author, text)
    }
}

fn is_forward(attachment: &Value) -> bool {
    attachment["is_share"] == true
}

/// Slack adds it later, from a link in the text.
fn is_preview(attachment: &Value) -> bool {
    ["from_url", "original_url", "app_unfurl_url"].iter().any(|key| attachment.get(key).is_some())
}

fn attachment(it: &Value) -> String {
    let title = link(&it["title_link"], string(&it["title"]));
    let fields = items(&it["fields"])
        .map(|field| format!("{}: {}", string(&field["title"]), string(&field["value"])));
    let head = [string(&it["pretext"]), string(&it["author_name"]), title, string(&it["text"])];
    let buttons = items(&it["actions"])
        .map(|it| format!("[Button: {}]", link(&it["url"], string(&it["text"]))));
    let image = it.get("image_url").map(|address| format!("[{}]", link(address, "Image".into())));
    let shown = lines(
        head.into_iter()
            .chain(fields)
            .chain(buttons)
            .chain(image)
            .chain(items(&it["blocks"]).map(block))
            .chain([string(&it["footer"])]),
    );
    if shown.is_empty() { string(&it["fallback"]) } else { shown }
}

fn block(it: &Value) -> String {
    let inner = || items(&it["elements"]).map(block);
    let plain = |key: &str| escape(&string(&it[key]));
    match it["type"].as_str().unwrap_or_default() {
        "" | "divider" => String::new(),
        "mrkdwn" => string(&it["text"]),
        "plain_text" | "text" | "raw_text" | "raw_number" | "markdown" => plain("text"),
        "section" | "header" => lines(
            [&it["text"]]
                .into_iter()
                .chain(items(&it["fields"]))
                .chain([&it["accessory"]])
                .map(block),
        ),
        "rich_text" | "context" | "actions" => lines(inner()),
        "rich_text_section" | "rich_text_preformatted" | "rich_text_quote" => inner().collect(),
        "rich_text_list" => lines(inner().map(|item| format!("- {item}"))),
        "table" | "data_table" => lines(items(&it["rows"]).map(row)),
        "link" => link(&it["url"], plain("text")),
        "user" => format!("<@{}>", plain("user_id")),
        "channel" => format!("<#{}>", plain("channel_id")),
        "usergroup" => format!("<!subteam^{}>", plain("usergroup_id")),
        "broadcast" => format!("<!{}>", plain("range")),
        "emoji" => format!(":{}:", plain("name")),
        "date" => plain("fallback"),
        "image" => format!("[Image: {}]", plain("alt_text")),
        "button" => format!("[Button: {}]", link(&it["url"], block(&it["text"]))),
        other => format!("[Not understood: {}]", escape(other)),
    }
}

/// An empty cell keeps its place.
fn row(cells: &Value) -> String {
    let cells = items(cells).map(|cell| block(cell).replace('\n', " "));
    format!("| {} |", Vec::from_iter(cells).join(" | "))
}

fn link(address: &Value, label: String) -> String {
    match address.as_str().filter(|it| !it.is_empty()) {
        Some(address) => {
            format!("<{}|{}>", escape(address).replace('|', "%7C"), label.replace(['<', '>'], ""))
        }
        None => label,
    }
}

fn string(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Number(number) => number.to_string(),
        _ => String::new(),
    }
}
