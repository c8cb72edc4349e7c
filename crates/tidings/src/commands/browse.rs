//! Commands that read the inbox and move nobody's position.

use std::io::{self, Write};

use anyhow::Result;
use serde_json::json;
use tidings_engine::inbox::{self, Inbox, ListSources, Search, Shown, SourceRow};

use crate::{
    cli::{Browse, Filter},
    output::{Output, table, when},
};

pub(super) async fn run(command: Browse, inbox: &Inbox, out: Output) -> Result<()> {
    let page = match command {
        Browse::Sources(whose) => return sources(inbox, whose.consumer, out).await,
        Browse::Tail { source, after_seq } => {
            return tail(inbox, source.as_deref(), after_seq, out).await;
        }
        Browse::Show { seq, raw: true } => return raw(inbox, seq, out).await,
        Browse::Show { seq, raw: false } => inbox.whole_message(seq).await?,
        Browse::Read {
            source,
            after_seq,
            filter: Filter { limit, before_seq, since, summaries_only, max_tokens },
        } => {
            let summaries_only = Some(summaries_only);
            inbox
                .read(inbox::Read {
                    source,
                    limit,
                    before_seq,
                    after_seq,
                    since,
                    summaries_only,
                    max_tokens,
                })
                .await?
        }
        Browse::Search {
            query,
            source,
            filter: Filter { limit, before_seq, since, summaries_only, max_tokens },
        } => {
            let (query, summaries_only) = (query.join(" "), Some(summaries_only));
            inbox
                .search(Search {
                    query,
                    source,
                    limit,
                    before_seq,
                    since,
                    summaries_only,
                    max_tokens,
                })
                .await?
        }
    };
    out.print(&page, &page)
}

async fn sources(inbox: &Inbox, consumer: Option<String>, out: Output) -> Result<()> {
    let list = inbox.list_sources(ListSources { consumer }).await?;
    let row = |source: &SourceRow| {
        let state = match source {
            SourceRow { enabled: false, .. } => "off",
            SourceRow { paused: true, .. } => "paused",
            SourceRow { state, .. } => state.as_str(),
        };
        [
            source.name.clone(),
            source.kind.clone(),
            source.messages.to_string(),
            if source.subscribed { source.unread.to_string() } else { "-".into() },
            state.to_owned(),
            when(source.last_contact, &inbox.engine().settings().zone),
        ]
    };
    let headings = ["SOURCE", "TYPE", "MESSAGES", "UNREAD", "STATE", "LAST CONTACT"];
    let mut text = table(
        headings,
        list.sources.iter().map(row),
        "There are no sources. `tidings add` adds one.",
    );
    text.extend(list.notices.iter().map(|notice| format!("\n{notice}")));
    text.extend(list.sources.iter().filter_map(|source| {
        Some(format!("\n> {}: {}", source.name, source.last_error.as_ref()?))
    }));
    out.print(&list, text)
}

async fn raw(inbox: &Inbox, seq: i64, out: Output) -> Result<()> {
    let content = inbox.message(seq).await?.content;
    let bytes = inbox.engine().store().raw(seq).await?.unwrap_or_else(|| content.into_bytes());
    if out.json {
        return out.print(json!({"seq": seq, "raw": String::from_utf8_lossy(&bytes)}), "");
    }
    let mut stdout = io::stdout().lock();
    stdout.write_all(&bytes)?;
    Ok(stdout.flush()?)
}

async fn tail(
    inbox: &Inbox,
    source: Option<&str>,
    after_seq: Option<i64>,
    out: Output,
) -> Result<()> {
    let engine = inbox.engine();
    let mut seq = match after_seq {
        Some(seq) => seq,
        None => engine.store().head().await?,
    };
    loop {
        for message in inbox.next_after(source, seq).await? {
            seq = message.seq;
            let line = format!(
                "{}  {seq}  {}  {}",
                when(message.created_at, &engine.settings().zone),
                message.source,
                message.summary
            );
            out.print(Shown::from(message), line)?;
        }
    }
}
