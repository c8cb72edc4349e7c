//! Commands that act as a consumer, or on one.

use anyhow::Result;
use serde_json::json;
use tidings_core::text::count;
use tidings_engine::inbox::{Ack, ConsumerRow, DeadLetterRow, Inbox, Poll};
use tidings_server::tools::Reply;

use crate::{
    cli::{Consume, DeadLetters},
    output::{Output, table, when},
};

pub(super) async fn run(command: Consume, inbox: &Inbox, out: Output) -> Result<()> {
    match command {
        Consume::Poll { source, whose, limit, max_tokens, wait, lease } => {
            let consumer = whose.consumer;
            let poll = Poll {
                source,
                consumer,
                limit,
                max_tokens,
                wait_seconds: wait,
                lease_seconds: lease,
                limit_is_per_source: false,
            };
            let (page, unconfirmed) = inbox.poll(poll).await?;
            out.reply(Reply::new(&page, unconfirmed)).await
        }
        Consume::Ack { receipt } => {
            let acked = inbox.ack(Ack { receipt }).await?;
            out.print(&acked, &acked)
        }
        Consume::Seek { source, whose, to } => {
            let unread = inbox.seek(whose.consumer.as_deref(), source.as_deref(), to).await?;
            out.print(
                json!({"unread": unread}),
                format!("Moved, with {} unread.", count(unread, "message")),
            )
        }
        Consume::Consumers => {
            let (consumers, zone) = (inbox.consumers(None).await?, &inbox.engine().settings().zone);
            let row = |row: &ConsumerRow| {
                [
                    row.consumer.clone(),
                    row.source.clone(),
                    row.unread.to_string(),
                    row.leased.to_string(),
                    row.dead_letters.to_string(),
                    when(row.expires_at, zone),
                    row.session_id.clone().unwrap_or_else(|| "-".into()),
                ]
            };
            let headings =
                ["CONSUMER", "SOURCE", "UNREAD", "LEASED", "DEAD", "EXPIRES", "LAST READ BY"];
            out.print(
                json!({"consumers": consumers}),
                table(headings, consumers.iter().map(row), "There are no sources to consume."),
            )
        }
        Consume::DeadLetters(DeadLetters::List(whose)) => {
            let letters = inbox.dead_letters(whose.consumer.as_deref()).await?;
            let row = |row: &DeadLetterRow| {
                [
                    row.seq.to_string(),
                    row.source.clone(),
                    row.deliveries.to_string(),
                    row.summary.clone(),
                ]
            };
            let text = table(
                ["SEQ", "SOURCE", "DELIVERIES", "SUMMARY"],
                letters.iter().map(row),
                "There are no dead letters.",
            );
            out.print(json!({"dead_letters": letters}), text)
        }
        Consume::DeadLetters(DeadLetters::Retry { seq, whose }) => {
            let retried = inbox.retry_dead_letters(whose.consumer.as_deref(), seq).await?;
            out.print(
                json!({"retried": retried}),
                format!("{} unread again.", count(retried, "message")),
            )
        }
    }
}
