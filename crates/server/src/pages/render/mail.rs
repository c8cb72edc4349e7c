//! A mail, in a frame where nothing runs or loads.
//!
//! Three things keep it so, of which any one is nearly enough: the frame's sandbox, its policy, and
//! the removal of all that could fetch or navigate.

use std::{borrow::Cow, sync::LazyLock};

use maud::{Markup, html};
use regex::Regex;

use super::pieces::{Original, fact, fields};
use crate::pages::widgets::as_it_is;

pub(in crate::pages) const FRAME_POLICY: &str = "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'none'; frame-ancestors 'self'";

const HEADERS: [(&str, &str); 4] =
    [("From", "from"), ("To", "to"), ("Cc", "cc"), ("Problem", "problem")];
const LOOKS: [&str; 17] = [
    "align",
    "bgcolor",
    "border",
    "cellpadding",
    "cellspacing",
    "class",
    "color",
    "dir",
    "face",
    "height",
    "hidden",
    "id",
    "size",
    "style",
    "text",
    "valign",
    "width",
];

pub(in crate::pages) fn is_mail(record_type: &str) -> bool {
    matches!(record_type, "imap_message" | "gmail_message" | "mail_message")
}

pub(super) fn render(Original { message, mail, .. }: &Original) -> Markup {
    let text = as_it_is(mail.text.as_deref().unwrap_or(&message.content));
    html! {
        (fields(HEADERS.iter().map(|(label, key)| (*label, fact(message, key)))))
        @if mail.html.is_some() {
            div.toggle {
                label { input id="as-text" type="checkbox"; " Show as text" }
                span.dim { "Remote images and links are off" }
                iframe tabindex="0" sandbox="" title="The mail" src={ "/sources/inbox/" (message.seq) "/frame" } {}
                (text)
            }
        } @else { (text) }
    }
}

/// The page for the frame: the mail's look, with no address in it but those of its own images.
pub(in crate::pages) fn inert(html: &str) -> String {
    static BODY: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?i)<body((?:\s(?:"[^"]*"|'[^']*'|[^'">])*)?)>"#).expect("a valid pattern")
    });
    // The cleaner takes only what is inside a body, so the body's own look passes it as that of a div.
    let look = BODY.captures(html).and_then(|tag| tag.get(1)).map_or("", |it| it.as_str());
    let div = clean(&format!("<div{look}></div>"));
    let body = div.strip_prefix("<div").and_then(|it| it.strip_suffix("</div>")).unwrap_or(">");
    format!(
        "<!doctype html><meta charset=utf-8><style>body{{font:14px/1.45 system-ui,sans-serif;overflow-wrap:anywhere}}</style><body{body}{}",
        clean(html)
    )
}

fn clean(html: &str) -> String {
    ammonia::Builder::default()
        .rm_clean_content_tags(["style"])
        .add_clean_content_tags(["title"])
        .add_tags(["address", "big", "font", "main", "section", "style", "tfoot"])
        .add_generic_attributes(LOOKS)
        .add_url_schemes(["data"])
        .attribute_filter(|_, attribute, value| match attribute {
            "href" | "cite" => None,
            "src" => value.starts_with("data:image/").then_some(Cow::Borrowed(value)),
            _ => Some(value.into()),
        })
        .clean(html)
        .to_string()
}
