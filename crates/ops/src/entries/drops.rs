//! What the rules have kept out, and letting it in after all. No agent reaches either.

use std::collections::BTreeMap;

use jiff::{Timestamp, tz::TimeZone};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tidings_core::text;
use tidings_engine::{Error, Result, inbox::Operator, storage::DropRow};

use super::messages::{Latest, page_size};
use crate::{
    op::{
        Method::{Get, Post},
        Op,
    },
    outcome::Outcome,
    words::{table, when},
};

pub(crate) fn ops() -> Vec<Op> {
    vec![
        Op::operators("dropped", "List what the rules have kept out lately, newest first", list)
            .route(Get, "/api/dropped")
            .command("dropped [source]")
            .by_a_person(),
        Op::operators("release", "Let dropped records into the inbox", release)
            .route(Post, "/api/dropped/release")
            .command("release <ids>...")
            .by_a_person()
            .going_on_alone()
            .form(),
    ]
}

#[derive(Serialize, JsonSchema)]
struct Listed {
    dropped: Vec<Item>,
    /// By source and reason, how many messages a chat has passed over.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    skipped: BTreeMap<String, BTreeMap<String, u64>>,
}

#[derive(Serialize, JsonSchema)]
struct Item {
    /// What `release` takes.
    id: i64,
    source: String,
    record_id: String,
    summary: String,
    /// Why it was dropped, and the rule as it was then.
    rule: String,
    #[schemars(with = "String")]
    time: Timestamp,
    /// Whether its content is kept.
    held: bool,
}

async fn list(operator: Operator, Latest { source, limit, before }: Latest) -> Result<Listed> {
    let item =
        |DropRow { number, source, dropped_at, held_bytes, record_id, rule, summary, .. }| Item {
            id: number,
            source,
            record_id,
            summary,
            rule,
            time: dropped_at,
            held: held_bytes > 0,
        };
    let dropped =
        operator.dropped(source.as_deref(), before, page_size(limit, Latest::MOST)?).await?;
    let skipped = operator.skipped(source.as_deref()).await?;
    Ok(Listed { dropped: dropped.into_iter().map(item).collect(), skipped })
}

impl Outcome for Listed {
    fn text(&self, zone: &TimeZone) -> String {
        let row = |Item { id, source, record_id, summary, rule, time, .. }: &Item| {
            let name = if summary.is_empty() { record_id } else { summary };
            [
                id.to_string(),
                when(*time, zone),
                source.clone(),
                text::shorten(name, 60).into_owned(),
                rule.clone(),
            ]
        };
        let skipped = self.skipped.iter().flat_map(|(source, counts)| {
            counts.iter().map(move |(why, count)| format!("{source} skipped {count} {why}.\n"))
        });
        table(
            ["ID", "TIME", "SOURCE", "SUMMARY", "RULE"],
            self.dropped.iter().map(row),
            "No rule has dropped anything lately.",
        ) + &skipped.collect::<String>()
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Release {
    /// As `dropped` lists them.
    ids: Vec<i64>,
}

#[derive(Serialize, JsonSchema)]
struct Released {
    released: Vec<Stored>,
    /// One for each that could not be released.
    errors: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
struct Stored {
    id: i64,
    seq: i64,
}

/// One that cannot be had holds up no other. They enter in the order in which they came.
async fn release(operator: Operator, Release { mut ids }: Release) -> Result<Released> {
    ids.sort_unstable();
    ids.dedup();
    let (mut released, mut errors) = (Vec::new(), Vec::new());
    for id in ids {
        match operator.release(id).await {
            Ok(seq) => released.push(Stored { id, seq }),
            Err(error) => errors.push(error),
        }
    }
    if released.is_empty() && errors.len() <= 1 {
        return Err(errors
            .pop()
            .unwrap_or_else(|| Error::Invalid("release: name at least one id".into())));
    }
    Ok(Released { released, errors: errors.iter().map(Error::to_string).collect() })
}

impl Outcome for Released {
    fn text(&self, _: &TimeZone) -> String {
        let released = self
            .released
            .iter()
            .map(|Stored { id, seq }| format!("Released {id}, as message {seq}.\n"));
        released.chain(self.errors.iter().map(|error| format!("Not released: {error}\n"))).collect()
    }

    fn has_failed(&self) -> bool {
        !self.errors.is_empty()
    }
}
