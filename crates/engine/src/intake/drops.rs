//! What is noted of a record that a rule has dropped, and letting it in after all.

use jiff::Timestamp;
use serde_json::json;
use tidings_core::{Dropped, Record, text};
use tidings_store::{Commit, DropRow, Held, NewDrop, RunKey, StoreError};

use super::{Prepared, clean, to_message};
use crate::{Engine, Error, Result, SourceSpec, health::brief};

/// How much of the content's start is looked for in a summary.
const EXCERPT_CHARS: usize = 16;
const RULE_CHARS: usize = 1000;

/// Without so much of its summary as only quotes the content, either.
pub(super) fn without_content(mut record: Record) -> Record {
    let excerpt: String = clean::summary_of(&record.content).chars().take(EXCERPT_CHARS).collect();
    let is_whole = excerpt.chars().count() < EXCERPT_CHARS;
    let quoted = if is_whole {
        record.summary.strip_suffix(&excerpt).map(str::len)
    } else {
        record.summary.find(&excerpt)
    };
    record.summary.truncate(quoted.unwrap_or(usize::MAX));
    record.summary.truncate(record.summary.trim_end_matches([' ', ':']).len());
    Record { content: String::new(), raw: None, blocks: Vec::new(), parts: Vec::new(), ..record }
}

pub(super) fn note(
    source: &SourceSpec,
    Dropped { mut record, field }: Dropped,
    holds: bool,
    now: Timestamp,
) -> NewDrop {
    let verdicts = source.all_rules().map(|rule| (rule, rule.judge(&source.name, &record)));
    let (rule, cause) = match verdicts
        .filter(|(_, verdict)| verdict.drops())
        .find(|(rule, _)| rule.field() == field)
    {
        Some((rule, verdict)) => (
            format!("{verdict} ({})", text::shorten(&rule.to_string(), RULE_CHARS)),
            text::shorten(&verdict.cause(rule), RULE_CHARS).into_owned(),
        ),
        None => (format!("the gateway's rule on {field}"), format!("{field}, at the gateway")),
    };
    let held = holds.then(|| Held { record: json!(record).to_string(), raw: record.raw.take() });

    record = without_content(record);
    clean::fit_limits(&mut record);
    let Record { id, record_type, summary, timestamp, metadata, handle, .. } = record;
    let sender = clean::senders(&metadata).next();
    let line = source.drop_hook.is_some().then(|| {
        let line = json!({
            "source": source.name, "id": id, "record_type": record_type, "summary": summary,
            "timestamp": timestamp.unwrap_or(now), "metadata": metadata, "dropped_on": field,
        });
        line.to_string()
    });
    let key = format!("{id} {}", timestamp.map(|time| time.to_string()).unwrap_or_default());
    NewDrop { key, record_id: id, field, rule, cause, summary, handle, sender, held, line }
}

impl Engine {
    /// Stores a dropped record whatever the rules say, and returns its seq.
    pub(crate) async fn release(&self, source: &SourceSpec, dropped: &DropRow) -> Result<i64> {
        let mut record = match self.store.held(dropped).await? {
            Some(Held { record, raw }) => {
                Record { raw, ..serde_json::from_str(&record).map_err(StoreError::from)? }
            }
            None => fetch_again(source, dropped).await?,
        };
        record.timestamp.get_or_insert(dropped.dropped_at);
        // The operator wants this one, even if it is a copy or has been overtaken.
        (record.essence, record.version) = (None, None);
        let mut commit =
            Commit::new(RunKey { source: source.name.clone(), started_at: self.this_minute() });
        commit.messages.push(to_message(record, source, self.clock.now()));
        self.commit(Prepared(commit)).await?;

        let stored = self.store.latest(&source.name, &dropped.record_id).await?;
        self.store.unlist(dropped).await?;
        let expired = || {
            Error::NotFound(format!(
                "drop {} has been in the inbox already, and has expired",
                dropped.number
            ))
        };
        Ok(stored.ok_or_else(expired)?.seq)
    }
}

async fn fetch_again(source: &SourceSpec, dropped: &DropRow) -> Result<Record> {
    let (DropRow { number, .. }, name) = (dropped, &source.name);
    let Some((pull, handle)) = source.adapter.pull.as_ref().zip(dropped.handle.as_ref()) else {
        let why = source
            .switched_off
            .as_deref()
            .unwrap_or("`hold_dropped: true` would keep its next drops");
        return Err(Error::NotFound(format!(
            "drop {number} was not held, and source {name} cannot fetch it again; {why}"
        )));
    };
    let fetched = pull.fetch_again(handle).await;
    pull.close().await;
    let fetched = fetched.map_err(|error| {
        Error::Unavailable(format!("drop {number}: source {name}: {}", brief(&error)))
    })?;
    let cleaned = fetched.map(|mut record| {
        source.clean(&mut record);
        record
    });
    // A stale handle may name something else by now.
    let is_it = |record: &Record| {
        let mut outline = Record::new(&record.id, "");
        clean::fit_limits(&mut outline);
        outline.id == dropped.record_id
    };
    cleaned.filter(is_it).ok_or_else(|| {
        Error::NotFound(format!(
            "drop {number} was not held, and source {name} no longer finds it; `hold_dropped: true` would keep its next drops"
        ))
    })
}
