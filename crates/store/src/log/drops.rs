//! What the rules have kept out lately: for the operator, who may release it, and for a source's hook.

use std::{collections::HashSet, time::Duration};

use jiff::Timestamp;

use crate::{
    Result, Store,
    backend::{
        Region,
        sql::{AnyOf, ToValue, Tx, Value, columns, values},
    },
    tasks::queue::{self, NewTask},
};

/// The kind of task whose payload is the input of one run of a hook.
pub const DROP_HOOK: &str = "drop_hook";
pub(crate) const LISTED_FOR: Duration = Duration::from_hours(30 * 24);
/// How many drops of one source are remembered, so that a re-listed one is not reported again.
const REMEMBERED: usize = 4096;
/// The most content that one source holds. Past it, the oldest is given up.
const HELD_BYTES: u64 = 256 << 20;
/// A batch with more than this reaches the hook in several runs.
const INPUT_BYTES: usize = 16 << 20;

const DETAILS: &str = "dropped_at, held_bytes, record_id, field, rule, cause, summary, handle, sender, held, held_raw";
const UNLIST: &str =
    "UPDATE drops SET dropped_at = NULL, held_bytes = 0, record_id = NULL, rule = NULL,
    summary = NULL, handle = NULL, sender = NULL, held = NULL, held_raw = NULL";

#[derive(Debug, Clone, Default)]
pub struct NewDrop {
    /// The same for a record that is listed again.
    pub key: String,
    pub record_id: String,
    pub field: String,
    /// What the rule was, and why the record failed it.
    pub rule: String,
    /// The same for all records that failed in that way.
    pub cause: String,
    pub summary: String,
    pub handle: Option<String>,
    pub sender: Option<String>,
    pub held: Option<Held>,
    /// What the hook is told, if there is one.
    pub line: Option<String>,
}

/// A dropped record's content.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Held {
    pub record: String,
    pub raw: Option<Vec<u8>>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DropRow {
    /// Unique among all sources.
    pub number: i64,
    pub source: String,
    pub dropped_at: Timestamp,
    pub held_bytes: u64,
    pub record_id: String,
    pub rule: String,
    pub summary: String,
    pub handle: Option<String>,
    /// In lower case.
    pub sender: Option<String>,
}

columns!(DropRow: number, source, dropped_at, held_bytes, record_id, rule, summary, handle, sender);

impl Store {
    /// The newest `limit` of the sources' drops before a number.
    pub async fn drops(
        &self,
        sources: Vec<String>,
        before: i64,
        limit: usize,
    ) -> Result<Vec<DropRow>> {
        let sql = format!(
            "SELECT {} FROM drops WHERE source = $1 AND number < $2 AND dropped_at IS NOT NULL ORDER BY number DESC LIMIT $3",
            DropRow::COLUMNS
        );
        self.read(move |tx| {
            let mut drops: Vec<DropRow> = Vec::new();
            for source in &sources {
                drops.extend(tx.all::<DropRow>(&sql, &values![source, before, limit])?);
            }
            drops.sort_by_key(|dropped| -dropped.number);
            drops.truncate(limit);
            Ok(drops)
        })
        .await
    }

    /// Of the drops that are remembered since a time: the source, the cause and the count.
    pub async fn drop_totals(
        &self,
        sources: Vec<String>,
        since: Timestamp,
    ) -> Result<Vec<(String, String, u64)>> {
        let sql = "SELECT source, coalesce(cause, field), count(*) FROM drops
            WHERE source = ANY($1) AND dropped_at >= $2 GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2";
        self.read(move |tx| tx.all(sql, &values![AnyOf(&sources), since])).await
    }

    pub async fn held(&self, dropped: &DropRow) -> Result<Option<Held>> {
        let (source, number) = (dropped.source.clone(), dropped.number);
        let sql = "SELECT held, held_raw FROM drops WHERE source = $1 AND number = $2 AND held IS NOT NULL";
        self.read(move |tx| {
            Ok(tx.first(sql, &values![source, number])?.map(|(record, raw)| Held { record, raw }))
        })
        .await
    }

    /// Takes a drop off the list, with any content that is held for it.
    pub async fn unlist(&self, dropped: &DropRow) -> Result<()> {
        let (source, number) = (dropped.source.clone(), dropped.number);
        let sql = format!("{UNLIST} WHERE source = $1 AND number = $2");
        self.write(&[Region::Log], move |tx| tx.execute(&sql, &values![source, number]).map(drop))
            .await
    }
}

pub(crate) fn expire(tx: &mut Tx, source: &str, dropped_by: Timestamp) -> Result<()> {
    tx.execute(
        &format!("{UNLIST} WHERE source = $1 AND dropped_at <= $2"),
        &values![source, dropped_by],
    )
    .map(drop)
}

pub(crate) fn note(tx: &mut Tx, source: &str, drops: &[NewDrop]) -> Result<()> {
    if drops.is_empty() {
        return Ok(());
    }
    let keys: Vec<&str> = drops.iter().map(|dropped| dropped.key.as_str()).collect();
    let sql = "SELECT key FROM drops WHERE source = $1 AND key = ANY($2)";
    let mut known: HashSet<String> =
        tx.all(sql, &values![source, AnyOf(&keys)])?.into_iter().collect();
    let (fresh, again): (Vec<_>, Vec<_>) =
        drops.iter().partition(|dropped| known.insert(dropped.key.clone()));
    let numbered: Vec<_> = (tx.take_numbers("drop", fresh.len())?..).zip(fresh).collect();

    let now = tx.now;
    let rows = numbered.iter().map(|(number, dropped)| {
        [&values![source, dropped.key, *number][..], &dropped.details(&now)].concat()
    });
    tx.db.insert(
        "drops",
        &format!("source, key, number, {DETAILS}"),
        &rows.collect::<Vec<_>>(),
        "",
    )?;
    // It may say something else by now. One that has left the list stays off it.
    let sql = format!(
        "UPDATE drops SET ({DETAILS}) = ($3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13) WHERE source = $1 AND key = $2 AND dropped_at IS NOT NULL"
    );
    for dropped in again {
        tx.execute(&sql, &[&values![source, dropped.key][..], &dropped.details(&now)].concat())?;
    }
    trim(tx, source, drops.iter().any(|dropped| dropped.held.is_some()))?;
    tell_hook(tx, source, &numbered)
}

impl NewDrop {
    fn details<'a>(&'a self, now: &'a Timestamp) -> Vec<Value<'a>> {
        let Self { record_id, field, rule, cause, summary, handle, sender, held, .. } = self;
        let (bytes, held) = match held {
            Some(Held { record, raw }) => {
                (record.len() + raw.as_ref().map_or(0, Vec::len), values![*record, *raw])
            }
            None => (0, [Value::Null, Value::Null]),
        };
        let outline = values![*record_id, *field, *rule, *cause, *summary, *handle, *sender];
        [now.to_value(), Value::Int(bytes as i64)].into_iter().chain(outline).chain(held).collect()
    }
}

fn trim(tx: &mut Tx, source: &str, holds_more: bool) -> Result<()> {
    let sql = "DELETE FROM drops WHERE source = $1 AND number <= (SELECT number FROM drops
        WHERE source = $1 ORDER BY number DESC LIMIT 1 OFFSET $2)";
    tx.execute(sql, &values![source, REMEMBERED])?;
    if holds_more {
        let sql = "UPDATE drops SET held_bytes = 0, held = NULL, held_raw = NULL WHERE source = $1 AND number IN (
            SELECT number FROM (SELECT number, CAST(sum(held_bytes) OVER (ORDER BY number DESC) AS BIGINT) AS total
                FROM drops WHERE source = $1 AND held_bytes > 0) newest_first WHERE total > $2)";
        tx.execute(sql, &values![source, HELD_BYTES])?;
    }
    Ok(())
}

fn tell_hook(tx: &mut Tx, source: &str, numbered: &[(i64, &NewDrop)]) -> Result<()> {
    let mut inputs: Vec<(i64, String)> = Vec::new();
    for (number, line) in
        numbered.iter().filter_map(|(number, dropped)| Some((*number, dropped.line.as_ref()?)))
    {
        match inputs.last_mut().filter(|(_, input)| input.len() + line.len() < INPUT_BYTES) {
            Some((_, input)) => input.extend([line, "\n"]),
            None => inputs.push((number, format!("{line}\n"))),
        }
    }
    for &(number, ref payload) in &inputs {
        queue::add(tx, NewTask { kind: DROP_HOOK, key: source, number, hold: None, payload })?;
    }
    if inputs.is_empty() { Ok(()) } else { tx.announce(source) }
}
