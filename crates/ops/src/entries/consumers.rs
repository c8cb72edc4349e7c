//! Where the consumers are, moving them, and their dead letters.

use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tidings_core::text::count;
use tidings_engine::storage::SeekTo;
use tidings_engine::{
    Error, Result,
    access::Can,
    inbox::{ConsumerRow, Inbox, Operator},
    storage::DeadLetter,
};

use crate::{
    op::{
        Method::{Get, Post},
        Op,
    },
    outcome::{Outcome, Question},
    words::{table, when},
};

pub(crate) fn ops() -> Vec<Op> {
    vec![
        Op::scoped(
            "consumers",
            Can::Read,
            "List each consumer's position in each source, and who last read as it",
            list,
        )
        .route(Get, "/api/sources/consumers")
        .command("consumers"),
        Op::operators("seek", "Move a consumer, voiding its receipts", seek)
            .route(Post, "/api/consumers/seek")
            .command("seek [source]")
            .for_a_consumer()
            .form(),
        Op::scoped(
            "dead_letters",
            Can::Read,
            "List the messages that were never acknowledged, oldest first",
            dead_letters,
        )
        .route(Get, "/api/dead-letters")
        .command("dead-letters list")
        .for_a_consumer(),
        Op::operators("retry_dead_letters", "Make dead letters unread again", retry)
            .route(Post, "/api/dead-letters/retry")
            .command("dead-letters retry [seq]")
            .for_a_consumer()
            .form(),
    ]
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct List {
    /// Default all.
    consumer: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Consumers {
    consumers: Vec<ConsumerRow>,
}

async fn list(inbox: Inbox, List { consumer }: List) -> Result<Consumers> {
    Ok(Consumers { consumers: inbox.consumers(consumer.as_deref()).await? })
}

impl Outcome for Consumers {
    fn text(&self, zone: &TimeZone) -> String {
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
        table(headings, self.consumers.iter().map(row), "There are no sources to consume.")
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Seek {
    /// A name, family or glob. Default the consumer's sources.
    source: Option<String>,
    /// Default inbox.
    consumer: Option<String>,
    /// Where the next poll begins: start, end or a seq.
    #[schemars(extend("type" = ["string", "integer"]))]
    to: Value,
    /// The most unread messages that it may pass. Default any.
    may_skip: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
struct Moved {
    unread: u64,
    /// It has not moved, since it would pass this many unread messages.
    #[serde(skip_serializing_if = "Option::is_none")]
    would_skip: Option<u64>,
}

async fn seek(operator: Operator, Seek { source, consumer, to, may_skip }: Seek) -> Result<Moved> {
    let to = to.as_str().map_or_else(|| to.to_string().parse(), str::parse);
    let to = to.map_err(|problem| Error::Invalid(format!("seek: to: {problem}")))?;
    let (consumer, source) = (consumer.as_deref(), source.as_deref());
    let skipped = operator.skipped_by(consumer, source, to).await?;
    if may_skip.is_some_and(|most| skipped > most) {
        return Ok(Moved {
            unread: operator.skipped_by(consumer, source, SeekTo::End).await?,
            would_skip: Some(skipped),
        });
    }
    Ok(Moved { unread: operator.seek(consumer, source, to).await?, would_skip: None })
}

impl Outcome for Moved {
    fn text(&self, _: &TimeZone) -> String {
        match self.would_skip {
            Some(skipped) => {
                format!("Not moved: that would skip {}.", count(skipped, "unread message"))
            }
            None => format!("Moved, with {}.", count(self.unread, "unread message")),
        }
    }

    fn has_failed(&self) -> bool {
        self.would_skip.is_some()
    }

    fn question(&self) -> Option<Question> {
        Some(Question { yes: "Seek anyway", argument: ("may_skip", self.would_skip?.to_string()) })
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Whose {
    /// Default inbox.
    consumer: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct DeadLetters {
    dead_letters: Vec<DeadLetter>,
}

async fn dead_letters(inbox: Inbox, Whose { consumer }: Whose) -> Result<DeadLetters> {
    Ok(DeadLetters { dead_letters: inbox.dead_letters(consumer.as_deref()).await? })
}

impl Outcome for DeadLetters {
    fn text(&self, _: &TimeZone) -> String {
        let row = |row: &DeadLetter| {
            [
                row.seq.to_string(),
                row.source.clone(),
                row.deliveries.to_string(),
                row.summary.clone(),
            ]
        };
        table(
            ["SEQ", "SOURCE", "DELIVERIES", "SUMMARY"],
            self.dead_letters.iter().map(row),
            "There are no dead letters.",
        )
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Retry {
    /// Only this one.
    seq: Option<i64>,
    /// Default inbox.
    consumer: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Retried {
    retried: u64,
}

async fn retry(operator: Operator, Retry { seq, consumer }: Retry) -> Result<Retried> {
    Ok(Retried { retried: operator.retry_dead_letters(consumer.as_deref(), seq).await? })
}

impl Outcome for Retried {
    fn text(&self, _: &TimeZone) -> String {
        format!("Unread again: {}.", count(self.retried, "message"))
    }
}
