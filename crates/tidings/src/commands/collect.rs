//! Commands that bring records in, or look after the sources that do.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use futures::future::{try_join, try_join_all};
use serde_json::json;
use tidings_core::text::count;
use tidings_engine::{
    Engine, Error, SourceSpec,
    inbox::{Action, Control, Inbox},
    intake::{Explanation, RunReport, Tally},
};

use super::push;
use crate::{
    cli::{Collect, Cursor},
    input::Input,
    output::{AlreadyReported, Output, progress_bar, table, when},
};

pub(super) async fn run(command: Collect, inbox: &Inbox, out: Output) -> Result<()> {
    let engine = inbox.engine();
    let control = async |source, action| {
        let status = inbox.control(Control { source, action }).await?;
        out.print(&status, &status)
    };
    // Where no daemon cleans up, these do: first, so that they can use the room that it frees.
    if matches!(command, Collect::Sync { .. } | Collect::Push { .. }) {
        engine.clean_up_if_due().await?;
    }
    match command {
        Collect::Sync { source } => {
            let mut sources = inbox.select(source.as_deref())?;
            sources.retain(|spec| source.is_some() || (spec.dials_out() && spec.pull.is_some()));
            let reports = try_join_all(sources.iter().map(|source| sync(engine, source))).await?;
            finish(engine, sources.into_iter().zip(reports).collect(), out).await
        }
        Collect::Push { source, mut files, format } => {
            let source = inbox.select_one(&source)?;
            if files.is_empty() {
                files.push("-".into());
            }
            let report = push::run(
                engine,
                source,
                files.into_iter().map(|path| Input::new(path, format)).collect(),
            )
            .await?;
            finish(engine, vec![(source, report)], out).await
        }
        Collect::Explain { source, file, format } => {
            explain(engine, inbox.select_one(&source)?, &Input::new(file, format), out)
        }
        Collect::Pause { source } => control(source, Action::Pause).await,
        Collect::Resume { source } => control(source, Action::Resume).await,
        Collect::Runs { source, limit } => {
            runs(engine, inbox.select_names(source.as_deref())?, limit, out).await
        }
        Collect::Cursor(Cursor::Show { source }) => {
            cursors(engine, inbox.select(source.as_deref())?, out).await
        }
        Collect::Cursor(Cursor::Set { source, cursor }) => {
            let source = inbox.select_one(&source)?;
            engine
                .set_cursor(
                    source,
                    Some(cursor.trim().to_owned()).filter(|cursor| !cursor.is_empty()),
                )
                .await?;
            cursors(engine, vec![source], out).await
        }
    }
}

async fn sync(engine: &Engine, source: &SourceSpec) -> Result<RunReport> {
    let bar = progress_bar(&source.name, "{pos}/{len}");
    let progress = |fetched: u64, remaining: Option<u64>| {
        bar.inc(fetched);
        bar.set_length(bar.position() + remaining.unwrap_or(0));
    };
    engine.sync(source, &progress).await.with_context(|| format!("cannot sync {}", source.name))
}

/// Waits for the drop hooks and the model, and prints the results.
async fn finish(
    engine: &Engine,
    reports: Vec<(&SourceSpec, RunReport)>,
    out: Output,
) -> Result<()> {
    let ran = reports.iter().filter(|(_, report)| report.skipped.is_none());
    let hooks = try_join_all(ran.map(|(source, _)| {
        try_join(engine.run_drop_hook(source), engine.finish_model_tasks(source))
    }))
    .await;

    let results: BTreeMap<&str, &RunReport> =
        reports.iter().map(|(source, report)| (source.name.as_str(), report)).collect();
    let lines: String =
        results.iter().map(|(name, report)| format!("{name}: {}\n", describe(report))).collect();
    let nothing = "There is no pull source to sync. `tidings add imap` adds one.";
    out.print(json!({"results": results}), if lines.is_empty() { nothing } else { &lines })?;
    hooks?;
    if results.values().any(|report| report.error.is_some()) {
        Err(AlreadyReported.into())
    } else {
        Ok(())
    }
}

fn describe(RunReport { tally, error, skipped }: &RunReport) -> String {
    let Tally { records_ingested, records_dropped, records_unchanged } = tally;
    let counts = format!(
        "{records_ingested} ingested, {records_dropped} dropped, {records_unchanged} unchanged"
    );
    match (skipped, error) {
        (Some(why), _) => format!("not run, because {why}"),
        (None, Some(error)) => format!("{counts}; FAILED: {error}"),
        (None, None) => counts,
    }
}

fn explain(engine: &Engine, source: &SourceSpec, input: &Input, out: Output) -> Result<()> {
    if let Some(why) = &source.switched_off {
        return Err(Error::Invalid(format!("source {} is switched off: {why}", source.name)).into());
    }
    let file = input.open().with_context(|| format!("cannot read {}", input.name()))?;
    let (mut records, mut errors) = (Vec::new(), Vec::new());
    for item in input.records(file, source, &engine.settings().zone) {
        match item {
            Ok(record) => records.push(Engine::explain(source, record)),
            Err(problem) => errors.push(format!("{}: {problem}", input.name())),
        }
    }
    let dropped = records.iter().filter(|record| !record.kept).count();
    let mut text: String =
        records.iter().map(|record| describe_verdicts(record, records.len() == 1)).collect();
    text.extend(errors.iter().map(|error| format!("BAD   {error}\n")));
    text += &format!(
        "Of {}, {dropped} would be dropped. Nothing was stored.",
        count(records.len() as u64, "record")
    );
    out.print(json!({"source": source.name, "records": records, "errors": errors}), text)?;
    if errors.is_empty() { Ok(()) } else { Err(AlreadyReported.into()) }
}

fn describe_verdicts(record: &Explanation, with_fields: bool) -> String {
    let mut text = format!("{}  {}\n", if record.kept { "KEEP" } else { "DROP" }, record.summary);
    text.extend(record.rules.iter().map(|rule| {
        format!("      {}: {}\n", if rule.passed { "passes" } else { "fails" }, rule.reason)
    }));
    if record.rules.is_empty() {
        text += "      the source has no rules\n";
    }
    if with_fields && !record.metadata.is_empty() {
        text += "      The fields that rules can match:\n";
        text.extend(
            record.metadata.iter().map(|(key, value)| format!("        {key:?}: {value}\n")),
        );
    }
    text
}

async fn runs(engine: &Engine, sources: Vec<String>, limit: usize, out: Output) -> Result<()> {
    let runs = engine.run_log(sources, None, limit).await?;
    let rows = runs.iter().map(|run| {
        let drops: Vec<String> =
            run.dropped_on.iter().map(|(field, dropped)| format!("{dropped} on {field}")).collect();
        [
            when(run.ran_at, &engine.settings().zone),
            run.source.clone(),
            run.records_fetched.to_string(),
            run.records_processed.to_string(),
            if drops.is_empty() { "0".into() } else { drops.join(", ") },
            (run.usage.input_tokens + run.usage.output_tokens).to_string(),
            run.error.clone().unwrap_or_default(),
        ]
    });
    out.print(
        json!({"runs": runs}),
        table(
            ["TIME", "SOURCE", "FETCHED", "INGESTED", "DROPPED", "TOKENS", "ERROR"],
            rows,
            "Nothing has run yet.",
        ),
    )
}

async fn cursors(engine: &Engine, sources: Vec<&SourceSpec>, out: Output) -> Result<()> {
    let mut states = engine.store().sources().await?;
    let cursor = |source: &&SourceSpec| {
        (source.name.clone(), states.remove(&source.name).and_then(|state| state.cursor))
    };
    let cursors: BTreeMap<String, Option<String>> = sources.iter().map(cursor).collect();
    let rows = cursors
        .iter()
        .map(|(name, cursor)| [name.clone(), cursor.clone().unwrap_or_else(|| "-".into())]);
    out.print(
        json!({"cursors": cursors}),
        table(["SOURCE", "CURSOR"], rows, "There are no sources."),
    )
}
