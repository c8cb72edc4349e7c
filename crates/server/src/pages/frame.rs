//! What surrounds every page.

use axum::response::{Html, IntoResponse, Response};
use maud::{DOCTYPE, Markup, html};
use tidings_documents::owner;

use super::{banner::Banner, visit::Visit};
use crate::http::error::Result;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tab {
    Overview,
    Inbox,
    Runs,
    Dropped,
    Consumers,
    Documents,
    Approvals,
    Outbox,
}

const TABS: [(Tab, &str, &str); 8] = [
    (Tab::Overview, "Overview", "/sources"),
    (Tab::Inbox, "Inbox", "/sources/inbox"),
    (Tab::Runs, "Runs", "/sources/runs"),
    (Tab::Dropped, "Dropped", "/sources/dropped"),
    (Tab::Consumers, "Consumers", "/sources/consumers"),
    (Tab::Documents, "Documents", "/sources/documents"),
    (Tab::Approvals, "Approvals", "/sources/approvals"),
    (Tab::Outbox, "Outbox", "/sources/outbox"),
];

impl Visit {
    /// The script keeps each element that has `data-live` and an id up to date. Within those, whatever
    /// holds a form needs an id, or it would be changed into its neighbour.
    pub(super) async fn page(&self, current: Tab, body: Markup) -> Result<Response> {
        let (approvals, conflicts) =
            (self.inbox.count_approvals().await?, owner::count_conflicts(&self.inbox).await?);
        let waiting = |tab| match tab {
            Tab::Approvals => approvals,
            Tab::Documents => conflicts,
            _ => 0,
        };
        let flash = match &self.session {
            Some(session) if !self.is_scripted => session.take_flash().await?,
            _ => None,
        };
        let banner = flash.and_then(|json| serde_json::from_str::<Banner>(&json).ok());
        let title = TABS.iter().find(|(tab, ..)| *tab == current).map_or("", |(_, title, _)| title);
        let page = html! {
            (head(title))
            body {
                a.skip href="#main" { "Skip to the content" }
                header.top {
                    (brand())
                    nav id="tabs" data-live aria-label="Sections" {
                        @for (tab, name, path) in TABS {
                            a href=(path) aria-current=[(tab == current).then_some("page")] {
                                (name)
                                @if waiting(tab) > 0 { " " span.badge { (waiting(tab)) } }
                            }
                        }
                    }

                    (self.form("/sources/sign-out", &[], html! { button.quiet { "Sign out" } }))
                }
                main.answered[banner.is_some()] id="main" {
                    h1.unseen { (title) }
                    p id="link" role="status" {}
                    div id="banner" role="status" { @if let Some(banner) = banner { (banner.show(self)) } }
                    (body)
                }
                script type="module" src="/sources/live.js" {}
            }
        };
        Ok(Html(page.into_string()).into_response())
    }

    /// A form that posts these fields with its own, and comes back to this page.
    pub(super) fn form(&self, action: &str, fields: &[(&str, &str)], controls: Markup) -> Markup {
        self.named_form(None, action, fields, controls)
    }

    /// The same, with an id by which a field that lies outside it can join it.
    pub(super) fn named_form(
        &self,
        id: Option<String>,
        action: &str,
        fields: &[(&str, &str)],
        controls: Markup,
    ) -> Markup {
        let csrf =
            self.session.as_ref().map(|session| session.csrf.to_string()).unwrap_or_default();
        html! {
            form.inline id=[id] method="post" action=(action) {
                @for (name, value) in [("csrf", &*csrf), ("back", &self.address)].iter().chain(fields) {
                    input type="hidden" name=(name) value=(value);
                }
                (controls)
            }
        }
    }
}

/// A page for someone who may not be signed in.
pub(super) fn bare(title: &str, body: Markup) -> Markup {
    html! { (head(title)) body { main.alone { (brand()) h1 { (title) } (body) } } }
}

fn head(title: &str) -> Markup {
    html! {
        (DOCTYPE)
        (maud::PreEscaped(r#"<html lang="en">"#))
        head {
            meta charset="utf-8";
            meta name="viewport" content="width=device-width, initial-scale=1";
            title { (title) " · Tidings" }
            link rel="stylesheet" href="/sources/style.css";
            link rel="icon" href="/sources/icon.svg";
        }
    }
}

fn brand() -> Markup {
    html! { a.brand href="/sources" { img src="/sources/icon.svg" alt="" width="20" height="20"; "Tidings" } }
}
