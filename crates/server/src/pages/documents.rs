//! The files and blocks, what has lately changed in them, and the conflicts that are open.

use axum::response::Response;
use maud::{Markup, html};
use serde::Deserialize;
use tidings_core::text::size;
use tidings_documents::{
    files::{self, List},
    owner,
    source::documents_of,
};
use tidings_engine::storage::archive::{BLOCKS, Version};
use tidings_ops::entries::documents::{Conflict, conflicts};

use super::{
    frame::Tab,
    visit::Visit,
    widgets::{PAGE, address, chip, diff, document_link, nothing, number, pill},
};
use crate::http::error::Result;

const RECENT: usize = 20;
/// The budget in which about a page of files is listed.
const LIST_TOKENS: i64 = 3500;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct View {
    source: Option<String>,
    /// A part of a name.
    #[serde(default)]
    q: String,
    #[serde(default)]
    offset: usize,
}

pub(super) async fn show(visit: Visit, view: View) -> Result<Response> {
    let with_files = visit.inbox.visible().filter(|source| documents_of(source).is_some());
    let shelves: Vec<&str> =
        with_files.map(|source| source.name.as_str()).chain([BLOCKS]).collect();
    let shelf = view.source.as_deref().unwrap_or(shelves[0]);
    // Listing files walks their folders, which is too much to do on every change.
    let listing = match shelf {
        _ if visit.is_scripted => html! {},
        BLOCKS => blocks(&visit, &view).await?,
        source => {
            html! { (files(&visit, source, &view).await) (deleted(&visit, source, &view).await?) }
        }
    };
    let (recent, open) =
        (owner::recent_edits(&visit.inbox, RECENT).await?, conflicts(&visit.inbox).await?);
    let body = html! {
        div id="conflicts" data-live { @for edit in &open { (conflict(&visit, edit)) } }
        div.toolbar {
            nav.chips aria-label="Shelves" {
                @for name in shelves.iter().copied() {
                    (chip(&address("/sources/documents", &[("source", name)]), if name == BLOCKS { "Blocks" } else { name }, name == shelf))
                }
            }
            form.inline role="search" action="/sources/documents" {
                input type="hidden" name="source" value=(shelf);
                input id="search" type="search" name="q" value=(view.q) placeholder="Find by name  /" aria-label="Find by name";
            }
        }
        div.columns {
            section id="listing" { header { h2 { @if shelf == BLOCKS { "Blocks" } @else { "Files" } } } (listing) }
            section id="recent" data-live { header { h2 { "Recent changes" } } (changes(&visit, &recent)) }
        }
    };
    visit.page(Tab::Documents, body).await
}

async fn files(visit: &Visit, source: &str, view: &View) -> Markup {
    let path = Some(format!("*{}*", view.q.trim().replace('[', "[[]")));
    let list = List {
        source: Some(source.to_owned()),
        path,
        offset: Some(view.offset),
        max_tokens: Some(LIST_TOKENS),
    };
    match files::list(&visit.inbox, list).await {
        Err(error) => nothing("These files cannot be listed", html! { (error) }),
        Ok(list) if list.files.is_empty() => nothing(
            "No files",
            html! { "The source's " code { "paths" } " hold none by that name that agents may see." },
        ),
        Ok(list) => html! {
            table {
                thead { tr { th { "Path" } th { "Permission" } th.number { "Size" } } }
                @for file in &list.files { tbody { tr {
                    th scope="row" { (document_link(&file.source, &file.path)) }
                    td { (pill("calm", &file.permission.to_string())) }
                    td.number { (size(file.bytes)) }
                } } }
            }
            (visit.pager(view.offset == 0, &[("offset", (view.offset + list.files.len()).to_string())], list.remaining > 0))
        },
    }
}

async fn deleted(visit: &Visit, source: &str, view: &View) -> Result<Markup> {
    let paths = owner::deleted(&visit.inbox, source, view.q.trim()).await?;
    Ok(html! {
        @for path in paths.iter().take(PAGE) { div.entry { p { (document_link(source, path)) } (pill("bad", "deleted")) } }
        @if paths.len() > PAGE { p.notice { (paths.len() - PAGE) " more have been deleted. Find one by its name." } }
    })
}

async fn blocks(visit: &Visit, view: &View) -> Result<Markup> {
    let offset = view.offset.min(i32::MAX as usize);
    let blocks = owner::block_labels(&visit.inbox, view.q.trim(), offset, PAGE + 1).await?;
    Ok(html! {
        @if blocks.is_empty() {
            (nothing("No blocks", html! {
                "An agent makes its own with the " code { "block" } " tool. To share a folder with it too, run " code { "tidings add file" } "."
            }))
        } @else {
            table {
                thead { tr { th { "Label" } th.number { "Characters" } } }
                @for (label, length) in blocks.iter().take(PAGE) { tbody { tr {
                    th scope="row" { (document_link(BLOCKS, label)) } td.number { (number(*length)) }
                } } }
            }
        }
        (visit.pager(offset == 0, &[("offset", (offset + PAGE).to_string())], blocks.len() > PAGE))
    })
}

fn changes(visit: &Visit, recent: &[(String, String, Version)]) -> Markup {
    html! {
        @if recent.is_empty() { (nothing("Nothing has been edited", html! { "Each edit, an agent's or yours, appears here and can be undone." })) }
        table { @for (source, path, version) in recent { tbody { tr {
            th scope="row" { (document_link(source, path)) @if version.hash.is_none() { " " (pill("bad", "deleted")) } }
            td { "version " (version.version) " by " (version.author) }
            td.number.zero { (visit.when(version.created_at)) }
        } } } }
    }
}

fn conflict(visit: &Visit, edit: &Conflict) -> Markup {
    html! {
        section id={ "conflict-" (edit.id) } data-conflict=(edit.id) data-stays="Settled" {
            header {
                h2 { (pill("bad", "conflict")) " " (document_link(&edit.source, &edit.path)) }
                p.facts { span { strong { (edit.author) } " edited version " (edit.base) ", and the same lines have changed since" } span { (visit.when(edit.created_at)) } }
            }
            @match edit.version {
                Some(version) => {
                    p.notice { "What taking the agent's side would change:" }
                    (diff(&edit.diff))
                    footer {
                        (visit.form("/sources/do/settle", &[("id", &edit.id.to_string()), ("seen", &version.to_string())], html! {
                            button name="side" value="current" { "Keep it as it is now" }
                            button name="side" value="agent" { "Take the agent's side" }
                        }))
                        span.dim { "The other side stays in the history." }
                    }
                },
                None => {
                    p.notice.warn { "It can only be dismissed: " (edit.problem.as_deref().unwrap_or_default()) "." }
                    (diff(&edit.diff))
                    footer {
                        (visit.form("/sources/do/settle", &[("id", &edit.id.to_string()), ("seen", "0")], html! { button name="side" value="dismiss" { "Dismiss" } }))
                        span.dim { "The edit is thrown away." }
                    }
                },
            }
        }
    }
}
