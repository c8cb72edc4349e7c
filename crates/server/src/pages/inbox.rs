//! The list of messages, newest first, beside the one that is open.

use axum::response::Response;
use maud::{Markup, html};
use serde::Deserialize;
use tidings_core::Priority;
use tidings_engine::{
    Error,
    inbox::{MAX_TOKENS, Search, Shown},
};

use super::{
    frame::Tab,
    message,
    visit::Visit,
    widgets::{PAGE, nothing, number, pill},
};
use crate::http::error::Result;

const FILTERS: [(&str, &str); 6] = [
    ("\"a phrase\" prefix* this OR that -word", "Words, in any letter case"),
    ("from:ada to:team subject:invoice", "Who wrote to whom, and about what"),
    ("has:attachment filename:pdf", "What came attached, whose text is searched too"),
    ("after:2026-05-01 before:monday", "When it arrived"),
    ("list_id:news", "Any key of the metadata"),
    ("after:2d", "With no word, all of that time"),
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct View {
    source: Option<String>,
    /// What to search for.
    q: Option<String>,
    before: Option<i64>,
    /// The message that is open.
    seq: Option<i64>,
}

#[derive(Default)]
struct Listing {
    messages: Vec<Shown>,
    remaining: u64,
    notices: Vec<String>,
}

pub(super) async fn show(visit: Visit, view: View) -> Result<Response> {
    let listing = listing(&visit, &view).await?;
    let detail = match view.seq {
        Some(seq) => Some(message::detail(&visit, seq).await?),
        None => None,
    };
    let (source, query) = (view.source.as_deref(), view.q.as_deref().unwrap_or_default());
    let body = html! {
        div.mailbox.reading[detail.is_some()] {
            // First, so that the keyboard reaches it first.
            @if let Some(detail) = detail { (detail) }
            div.toolbar {
                (visit.source_filter("/sources/inbox", source, &[("q", query)]))
                form.inline role="search" action="/sources/inbox" {
                    @if let Some(source) = source { input type="hidden" name="source" value=(source); }
                    input id="search" type="search" name="q" value=(query) maxlength="250" placeholder="Search  /" aria-label="Search";
                }
                details.filters {
                    summary { "Search filters" }
                    dl.fields { @for (filter, meaning) in FILTERS { dt { code { (filter) } } dd { (meaning) } } }
                }
            }
            section.list id="list" data-live aria-label="Messages" { (list(&visit, &view, &listing)) }

        }
    };
    visit.page(Tab::Inbox, body).await
}

async fn listing(visit: &Visit, view: &View) -> Result<Listing> {
    let Some(query) = view.q.clone() else {
        let sources = visit.sources(view.source.as_deref())?;
        let (messages, remaining) =
            visit.inbox.newest(&sources, view.before.unwrap_or(i64::MAX), PAGE).await?;
        return Ok(Listing {
            messages: messages.into_iter().map(Shown::from).collect(),
            remaining,
            notices: Vec::new(),
        });
    };
    let search = Search {
        until: None,
        query,
        source: view.source.clone(),
        limit: Some(PAGE as i64),
        before_seq: view.before,
        since: None,
        summaries_only: Some(true),
        max_tokens: Some(MAX_TOKENS as i64),
    };
    Ok(match visit.inbox.search_for_a_person(search).await {
        Ok(page) => {
            Listing { messages: page.messages, remaining: page.remaining, notices: page.notices }
        }
        Err(Error::Invalid(why)) => {
            Listing { notices: vec![format!("Not searched: {why}.")], ..Listing::default() }
        }
        Err(error) => return Err(error.into()),
    })
}

fn list(visit: &Visit, view: &View, Listing { messages, remaining, notices }: &Listing) -> Markup {
    let last = messages.last().map(|message| message.seq.to_string()).unwrap_or_default();
    html! {
        @for notice in notices { p.notice { (super::widgets::prose(notice)) } }
        ol {
            @for message in messages {
                li { a id={ "message-" (message.seq) } href=(visit.here_with(&[("seq", &message.seq.to_string())]))
                    aria-current=[(view.seq == Some(message.seq)).then_some("true")] {
                    span.source { (message.source) }
                    span.summary {
                        @if message.priority > Priority::Normal { (pill("warn", message.priority.as_str())) " " }
                        @if message.revision > 1 { (pill("calm", "revised")) " " }
                        bdi { (without_label(message)) }
                    }
                    (visit.when(message.timestamp))
                } }
            }
        }
        @match (messages.is_empty(), &view.q) {
            (true, Some(_)) => (nothing("No message matches", html! { "Try fewer words, a " code { "prefix*" } " or " code { "this OR that" } "." })),
            (true, None) => (nothing("No messages yet", html! {
                "They appear here as they arrive. " code { "tidings add" } " connects a source, and "
                code { "tidings push" } " stores a file or a line of text."
            })),
            (false, None) if *remaining > 0 => p.notice { (number(*remaining)) " older" },
            _ => {},
        }
        (visit.pager(view.before.is_none(), &[("before", last)], *remaining > 0))
    }
}

/// The source has a column of its own.
fn without_label(Shown { summary, source, .. }: &Shown) -> &str {
    summary.strip_prefix(&format!("[{source}] ")).unwrap_or(summary)
}
