//! Changes made outside, as records in the inbox.
//!
//! Whoever notices such a change records it as a numbered version. The source's cursor is the last
//! number that reached the inbox, so each is reported once, whichever process saw it first.

use std::{
    collections::BTreeSet,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use async_trait::async_trait;
use serde_json::json;
use tidings_core::{Batch, Record, Rehearsal, Sink, Source, SourceError, Stream, time};
use tidings_engine::{Error, Result, inbox::fit, storage::archive::OutsideChange};
use tokio::sync::mpsc;

use crate::{blocking, document::Shelf, text};

/// Long enough for an editor to finish one save, which may be a write, two renames and a delete.
const ONE_SAVE: Duration = Duration::from_millis(100);
/// Files that never stop changing are still reported after this many settling times.
const LONGEST_BURST: u32 = 30;
const STILL_WATCHING: Duration = Duration::from_mins(1);
const CHANGES_AT_ONCE: usize = 5000;
const EVENTS_QUEUED: usize = 20_000;
const DIFF_TOKENS: usize = 20_000;
/// Marks a cursor that is still among the files that were there at the first run.
const BASELINE: &str = " baseline";

tokio::task_local! {
    /// Set around a run that the watcher asks for, when it has recorded each change already.
    static NEEDS_NO_SCAN: ();
}

pub(crate) struct OutsideChanges(pub(crate) Shelf);

#[async_trait]
impl Source for OutsideChanges {
    async fn fetch(&self, cursor: Option<&str>, limit: usize) -> Result<Batch, SourceError> {
        self.next_batch(cursor, limit).await.map_err(failure)
    }

    async fn rehearse(&self, _: Option<&str>) -> Result<Rehearsal, SourceError> {
        let files = self.0.files.clone();
        blocking(move || files.list())
            .await
            .and_then(|listed| Ok(listed?))
            .map(|_| Rehearsal::default())
            .map_err(failure)
    }

    fn validate_cursor(&self, cursor: &str) -> Result<(), String> {
        cursor
            .parse::<u64>()
            .map(drop)
            .map_err(|_| "its cursor is the number of the last change reported".into())
    }
}

impl OutsideChanges {
    async fn next_batch(&self, cursor: Option<&str>, limit: usize) -> Result<Batch> {
        let shelf = &self.0;
        let is_baseline = cursor.is_none_or(|cursor| cursor.ends_with(BASELINE));
        let mut last: i64 =
            cursor.and_then(|cursor| cursor.trim_end_matches(BASELINE).parse().ok()).unwrap_or(0);
        if NEEDS_NO_SCAN.try_get().is_err() {
            shelf.scan().await?;
        }
        let changes = shelf.store.outside_changes(&shelf.source, last, CHANGES_AT_ONCE).await?;

        // Each path's first and last version in this batch.
        let mut spans: Vec<(&str, i64, i64)> = Vec::new();
        for OutsideChange { change, path, version } in &changes {
            // An agent's version in between ends a span, so that its edit is in no diff.
            match spans.iter().position(|(seen, _, to)| seen == path && to + 1 == *version) {
                Some(at) => spans[at].2 = *version,
                None if is_baseline && *version == 1 => {}
                None if spans.len() == limit => break,
                None => spans.push((path, *version, *version)),
            }
            last = *change;
        }
        let has_more = changes.len() == CHANGES_AT_ONCE
            || changes.last().is_some_and(|newest| newest.change > last);
        let mut records = Vec::new();
        for (path, first, version) in spans {
            records.extend(self.record(path, first - 1, version).await?);
        }

        let cursor = format!("{last}{}", if is_baseline && has_more { BASELINE } else { "" });
        Ok(Batch { records, cursor: Some(cursor), has_more, ..Batch::default() })
    }

    /// `None` if the changes undid each other, or the file has since been excluded.
    async fn record(&self, path: &str, from: i64, to: i64) -> Result<Option<Record>> {
        let document = self.0.document(path);
        let before = match document.text_at(from).await {
            // Retention has taken it, so the whole text is shown as new.
            Err(Error::NotFound(_)) => Some(String::new()),
            before => before?,
        };
        let after = match document.text_at(to).await {
            // The operator has erased it.
            Err(Error::NotFound(_)) => return Ok(None),
            after => after?,
        };
        let change = match (&before, &after) {
            _ if before == after || self.0.files.locate(path).is_err() => return Ok(None),
            (None, _) => "created",
            (_, None) => "deleted",
            _ => "modified",
        };
        let (name, summary) = (path.to_owned(), format!("{path} was {change}"));
        let diff = match after {
            Some(after) => {
                blocking(move || text::diff(&name, before.as_deref(), Some(&after))).await?
            }
            // It may have been moved out of view.
            None => summary.clone(),
        };
        let shown = fit(&diff, DIFF_TOKENS);
        let cut =
            if shown.len() < diff.len() { "\n[cut here; file_diff has the rest]" } else { "" };
        let facts = [
            ("path", json!(path)),
            ("change", json!(change)),
            ("from_version", json!(from)),
            ("version", json!(to)),
        ];
        Ok(Some(Record {
            record_type: "file_change".into(),
            summary,
            thread: Some(path.to_owned()),
            handle: Some(format!("{from} {to} {path}")),
            metadata: facts.into_iter().map(|(key, value)| (key.to_owned(), value)).collect(),
            ..Record::new(path, format!("{shown}{cut}"))
        }))
    }
}

#[async_trait]
impl Stream for OutsideChanges {
    async fn run(&self, _: Option<&str>, sink: &dyn Sink) -> Result<(), SourceError> {
        loop {
            self.watch(sink).await?;
        }
    }
}

impl OutsideChanges {
    /// Each save goes into the history at once, and a burst of them into the inbox when it has settled.
    /// Returns when folders have changed or events were missed, which takes a new watch and a scan.
    async fn watch(&self, sink: &dyn Sink) -> Result<(), SourceError> {
        let (Shelf { files, clock, .. }, shelf) = (&self.0, &self.0);
        let (send, mut events) = mpsc::channel(EVENTS_QUEUED);
        let (whereabouts, has_missed) = (files.whereabouts(), Arc::new(AtomicBool::new(false)));
        let (watched, missing) = (files.clone(), has_missed.clone());
        let changed = move |path: Option<String>| {
            if path.is_none() | send.try_send(path).is_err() {
                missing.store(true, Relaxed);
            }
        };
        let watching = blocking(move || watched.watch(Box::new(changed)));
        let _watching = watching
            .await
            .map_err(failure)?
            .map_err(|error| SourceError::Retry(error.to_string()))?;

        sink.catch_up().await?;

        let (settle, mut burst) = (files.policy().settle, None);
        loop {
            sink.alive().await?;
            let quiet_until =
                time::after(clock.now(), if burst.is_some() { settle } else { STILL_WATCHING });
            let until = burst.map_or(quiet_until, |began| {
                quiet_until.min(time::after(began, settle * LONGEST_BURST))
            });
            tokio::select! {
                biased;
                () = clock.sleep_until(until) => {
                    if has_missed.load(Relaxed) || files.whereabouts() != whereabouts {
                        return Ok(());
                    }
                    if burst.take().is_some() {
                        NEEDS_NO_SCAN.scope((), sink.catch_up()).await?;
                    }
                }
                Some(first) = events.recv() => {
                    burst.get_or_insert(clock.now());
                    tokio::time::sleep(ONE_SAVE).await;
                    let queued = std::iter::from_fn(|| events.try_recv().ok()).take(EVENTS_QUEUED);
                    for path in queued.chain([first]).flatten().collect::<BTreeSet<String>>() {
                        shelf.look_at(&path).await.map_err(failure)?;
                    }
                }
            }
        }
    }
}

fn failure(error: Error) -> SourceError {
    match error {
        Error::Unavailable(cause) => {
            SourceError::Fix { cause, remedy: "check the source's paths, and the disk".into() }
        }
        other => SourceError::Retry(other.to_string()),
    }
}
