//! `tidings import nerve`.
//!
//! Each step can be done again: known ids are skipped, consumers only move forward, and a source is
//! noted as done last of all. So an import that was cut short is finished by the next.

mod cursors;
mod jobs;
mod nerve_db;

use std::{collections::BTreeMap, path::PathBuf};

use anyhow::Result;
use clap::Subcommand;
use serde::Serialize;
use tidings_config::{Config, Home, Purpose};
use tidings_core::{Adapter, Extras, Note, text::count};
use tidings_engine::{
    Error, SourceSpec, check_name, inbox::Operator, intake::Tally, storage::Lane,
};

use self::nerve_db::{ConsumerCursor, NerveDb};
use crate::output::Output;

#[derive(Subcommand)]
pub(crate) enum Import {
    /// Bring over Nerve's messages, cursors and gated jobs. Stop Nerve first; nothing of its own is changed
    Nerve {
        /// The folder of nerve.db and config.yaml, usually ~/.nerve
        dir: PathBuf,
        /// The folder that has config/cron [default: the config's `workspace`]
        #[arg(long, value_name = "DIR")]
        workspace: Option<PathBuf>,
    },
}

#[derive(Default, Serialize)]
struct Report {
    results: BTreeMap<String, Tally>,
    consumers: Vec<String>,
    jobs: Vec<String>,
    warnings: Vec<String>,
}

pub(super) async fn run(
    Import::Nerve { dir, workspace }: Import,
    home: &Home,
    out: Output,
) -> Result<()> {
    let config = home.load(Purpose::Everything)?;
    let engine = home.open(&config).await?;
    let operator = engine.operator("operator");
    let nerve = NerveDb::copy_of(&dir, &home.folder)?;
    let mut report = Report { warnings: nerve.left_behind()?, ..Report::default() };
    let mut sources = Vec::new();
    for name in nerve.sources()? {
        let configured = engine.settings().source(&name);
        match configured {
            None => report.warnings.push(format!(
                "{name:?} was left out: the config has no such source. Add it, or pass Nerve's config with --config, and import again."
            )),
            // Its consumers could not be moved past Nerve's messages without passing its own.
            Some(source) if has_begun(&operator, &nerve, source).await? => {
                report.warnings.push(format!("{name} was left as it is: Tidings has begun to collect for it."));
            }
            Some(source) => sources.push(source),
        }
    }

    let mut places = nerve.consumer_cursors()?;
    for odd in places.extract_if(.., |place| check_name(&place.consumer).is_err()) {
        report.warnings.push(format!(
            "The consumer {:?} was left out: that cannot be a name here.",
            odd.consumer
        ));
    }
    report.consumers = places.iter().map(|place| place.consumer.clone()).collect();
    report.consumers.dedup();
    // Before the messages, since a consumer begins at the newest.
    for consumer in &report.consumers {
        operator.add_consumer(consumer).await?;
    }

    // The drops have been reported once already, and a model is not worth paying for the past.
    let plain = |source: &SourceSpec| SourceSpec {
        drop_hook: None,
        condense: None,
        adapter: Adapter {
            extras: Extras::default(),
            fields: Default::default(),
            ..source.adapter.clone()
        },
        ..source.clone()
    };
    let specs: BTreeMap<&str, SourceSpec> =
        sources.iter().map(|&source| (source.name.as_str(), plain(source))).collect();
    let (started_at, mut after) = (engine.clock().now(), 0);
    while let Some((name, last, records)) = nerve.next_records(after)? {
        if let Some(source) = specs.get(name.as_str()) {
            *report.results.entry(name).or_default() +=
                engine.commit(engine.prepare(source, records, started_at)).await?;
        }
        after = last;
    }
    for source in sources {
        report.warnings.extend(take_places(&operator, &config, &nerve, source, &places).await?);
    }

    let (jobs, warnings) = jobs::import(home, &dir, workspace)?;
    report.jobs = jobs;
    report.warnings.extend(warnings);
    out.print(&report, describe(&report, home))
}

/// Whether Tidings has run the source, or has stored a message in it that is not from Nerve.
async fn has_begun(operator: &Operator, nerve: &NerveDb, source: &SourceSpec) -> Result<bool> {
    let name = &source.name;
    let has_run = operator
        .health()
        .await?
        .get(name)
        .is_some_and(|(report, _)| report.last_success_at.is_some());
    match operator.newest(&[source], i64::MAX, 1).await?.0.first() {
        Some(message) if !has_run => Ok(!nerve.has(name, &message.id)?),
        _ => Ok(has_run),
    }
}

/// Sets the source's cursor and every consumer's place in it, unless Nerve's are as last imported.
async fn take_places(
    operator: &Operator,
    config: &Config,
    nerve: &NerveDb,
    source: &SourceSpec,
    places: &[ConsumerCursor],
) -> Result<Option<String>> {
    let (notes, name) = (operator.engine().notebook("import"), &source.name);
    let places: Vec<&ConsumerCursor> =
        places.iter().filter(|place| place.source == *name).collect();
    let (cursor, (last_row, newest)) = (nerve.sync_cursor(name)?, nerve.newest(name)?);
    let state = format!("{cursor:?} {last_row} {places:?}");
    if notes.read(vec![name.clone()]).await?.get(name) == Some(&state) {
        return Ok(None);
    }
    for consumer in operator.consumer_names().await? {
        // There, one with no cursor begins at the newest message.
        let place = places.iter().find(|place| place.consumer == consumer);
        let row = place.map_or(Ok(last_row), |place| nerve.last_read(place))?;
        // A record that has changed there since an earlier import is out of order here.
        let mut last_read = operator.head().await?;
        for id in nerve.ids_after(name, row)? {
            match operator.latest(name, &id).await {
                Ok(unread) => last_read = last_read.min(unread.seq - 1),
                Err(Error::NotFound(_)) => {}
                Err(error) => return Err(error.into()),
            }
        }
        operator.skip_through(Lane { source: name.clone(), consumer }, last_read).await?;
    }

    let ours = cursors::translate(source, cursor.as_deref(), newest, config);
    let warning = match ours {
        Ok(None) => None,
        Ok(Some(cursor)) => operator.adopt_cursor(name, cursor).await.map(|()| None)?,
        Err(problem) => Some(format!(
            "{name} will begin as on a first run, since its cursor cannot be used: {problem}"
        )),
    };
    notes.write(Note::new(name, state, Note::FOR_GOOD)).await?;
    Ok(warning)
}

fn describe(Report { results, consumers, jobs, warnings }: &Report, home: &Home) -> String {
    let sources = results.iter().map(|(name, Tally { records_ingested, records_dropped, records_unchanged })| {
        format!("{name}: {records_ingested} imported, {records_unchanged} already here, {records_dropped} kept out by a rule\n")
    });
    let mut text: String = sources.collect();
    text += &format!(
        "Brought over {} and {}.\n",
        count(consumers.len() as u64, "consumer"),
        count(jobs.len() as u64, "job")
    );
    if !jobs.is_empty() {
        text += &format!(
            "The jobs are off until you have checked each one's `run` in {}, and enabled it.\n",
            home.imported_jobs().display()
        );
    }
    text.extend(warnings.iter().map(|warning| format!("Warning: {warning}\n")));
    text
}
