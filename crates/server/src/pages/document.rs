//! One file or block: its history, what each version changed, and the way back to it.

use axum::response::Response;
use maud::{Markup, html};
use serde::Deserialize;
use tidings_core::text;
use tidings_documents::owner::{Owned, Stakes};
use tidings_engine::Error;

use super::{
    frame::Tab,
    visit::Visit,
    widgets::{address, as_it_is, diff, nothing, pill},
};
use crate::http::error::Result;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct View {
    source: String,
    path: String,
    /// Default the newest.
    version: Option<i64>,
    before: Option<i64>,
}

pub(super) async fn show(
    visit: Visit,
    View { source, path, version, before }: View,
) -> Result<Response> {
    let document = Owned::find(&visit.inbox, &source, &path).await?;
    let back = html! { a.back href=(address("/sources/documents", &[("source", &source)])) { "← All documents" } };
    let history = match document.history(before).await {
        Err(Error::NotFound(_)) => {
            let why = match document.why_unversioned().await {
                Some(why) => nothing("It has no history", html! { (why) "." }),
                None => nothing(
                    "It does not exist yet",
                    html! { (path) " has no history until it is first written." },
                ),
            };
            let body = html! { (back) section { (why) } };
            return visit.page(Tab::Documents, body).await;
        }
        history => history?,
    };
    let first = history.versions.first().map_or(0, |row| row.version);
    let shown = version.filter(|&version| version > 0).unwrap_or(first);
    let is_newest = before.is_none() && shown == first;
    // The oldest version that is kept has nothing before it to differ from.
    let change = match document.change(shown).await {
        Err(Error::NotFound(_)) => None,
        change => Some(change?),
    };
    let stakes = if is_newest { None } else { Some(document.stakes_of_rollback(shown).await) };
    let (whole, (permission, rule)) = (document.text_at(shown).await?, &document.access);
    let last = history.versions.last().map(|row| row.version.to_string()).unwrap_or_default();
    let body = html! {
        (back)
        header.title { h2 { (text::one_line(&path)) " " span.dim { "in " (source) } } p.facts { span { "for agents it is " (pill("calm", &permission.to_string())) " by " (rule) } } }
        div.columns.narrow {
            // First, so that a phone and the keyboard reach it first.
            div id="version" data-live {
                @if let Some(stakes) = stakes { (way_back(&visit, &source, &path, shown, stakes)) }
                section {
                    header { h3 { "What version " (shown) " changed" } }
                    @match &change {
                        Some(change) => {
                            (diff(&change.diff))
                            @if change.truncated { p.notice { "The diff is too long to show whole." } }
                        },
                        None => p.notice { "The version before it is no longer kept." },
                    }
                    @if let Some(whole) = whole {
                        details.run id="whole" open[change.is_none()] { summary { "The whole text" } (as_it_is(&whole)) }
                    }
                }
            }
            section.list id="versions" data-live aria-label="History" {
                ol { @for row in &history.versions { li {
                    a id={ "version-" (row.version) } href=(visit.here_with(&[("version", &row.version.to_string())])) aria-current=[(row.version == shown).then_some("true")] {
                        span.source { "Version " (row.version) }
                        span.summary { (row.author) " " span.dim { @if row.deleted { "deleted it" } @else { (row.note) } } }
                        (visit.when(row.time))
                    }
                } } }
                (visit.pager(before.is_none(), &[("before", last)], history.has_more))
            }
        }
    };
    visit.page(Tab::Documents, body).await
}

fn way_back(
    visit: &Visit,
    source: &str,
    path: &str,
    to: i64,
    stakes: tidings_engine::Result<Stakes>,
) -> Markup {
    let from_newest =
        Visit { address: visit.here_with(&[("version", ""), ("before", "")]), ..visit.clone() };
    html! {
        section id="way-back" {
            @match stakes {
                Ok(Stakes { diff, deletes: false, .. }) if diff.is_empty() => p.notice { "It reads as in this version now." },
                Ok(Stakes { version, diff: change, deletes }) => {
                    header { h3 { "What rolling back would change" } }
                    (diff(&change))
                    footer {
                        @let fields = [("source", source), ("path", path), ("version", &to.to_string()), ("seen", &version.to_string())];
                        (from_newest.form("/sources/do/rollback", &fields, html! {
                            button.primary id="rollback" { @if deletes { "Delete it again" } @else { "Roll back to version " (to) } }
                        }))
                    }
                },
                Err(error) => p.notice { "It cannot be rolled back: " (error) "." },
            }
        }
    }
}
