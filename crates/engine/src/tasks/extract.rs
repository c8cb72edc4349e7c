//! Fetches and reads the files that came with a message, while its readers wait a little.

use std::time::Duration;

use futures::FutureExt;
use tidings_content::{mail::ReadMail, part::File};
use tidings_core::{Part, Unfetched, limits, time};
use tidings_store::{Ending, Task};
use tokio::task::spawn_blocking;

use super::kind::{Kind, sources_that};
use crate::{
    Engine, Result, SourceSpec,
    files::{self, TIME_FOR_ONE},
    schedule::Doubling,
};

const TIME_FOR_ALL: Duration = Duration::from_mins(5);
const TRIES_TO_FETCH: u32 = 6;

pub(super) const EXTRACT: Kind = Kind {
    name: "extract",
    keys: |settings| sources_that(settings, has_files),
    of_message: Some(|_, record| record.parts.iter().any(Part::is_pending)),
    asks_model: false,
    awaited_for: Duration::from_secs(10),
    work: |engine, task| extract(engine, task).boxed(),
};

pub(super) fn has_files(source: &SourceSpec) -> bool {
    source.adapter.extras.has::<ReadMail>() || source.adapter.chat.is_some()
}

async fn extract(engine: &Engine, task: &Task) -> Result<Ending> {
    let (Some(source), Some(message)) =
        (engine.settings.source(&task.key), engine.store.message(task.number).await?)
    else {
        return Ok(Ending::Done);
    };
    let (mut parts, mut room) = (Vec::new(), limits::INPUT_BYTES);
    let deadline = time::after(engine.clock.now(), TIME_FOR_ALL);
    for mut file in engine.files_of(message.seq).await?.into_iter().take(limits::PARTS) {
        match fetch(source, &mut file, &mut room).await {
            Ok(()) => {}
            Err(Unfetched::ForNow(why)) if task.tries + 1 < TRIES_TO_FETCH => {
                tracing::warn!(
                    "{}: a file of message {} is tried again: {why}",
                    task.key,
                    task.number
                );
                return Ok(Ending::TryAgainIn(Doubling::PATIENT.wait(task.tries + 1)));
            }
            Err(Unfetched::ForNow(why) | Unfetched::ForGood(why)) => file.part.problem = Some(why),
        }
        let (is_read, File { mut part, bytes, .. }) =
            spawn_blocking(move || (!file.part.is_pending() || file.read_if_plain(), file)).await?;
        if !is_read {
            let patience = time::between(engine.clock.now(), deadline).min(TIME_FOR_ONE);
            (part.text, part.problem) = engine.read_document(&bytes, patience).await;
        }
        parts.push(part);
    }
    let parts = files::cleaned(source, &message, parts).await?;
    Ok(super::with_parts(task, source, message, parts))
}

/// Does nothing for a file that is there. `room` is what is left for the files of its message.
async fn fetch(source: &SourceSpec, file: &mut File, room: &mut usize) -> Result<(), Unfetched> {
    let Some(handle) = file.part.handle.as_ref().filter(|_| file.part.is_pending()) else {
        return Ok(());
    };
    let never = |why: &str| Unfetched::ForGood(why.into());
    let too_large = || {
        never(&format!(
            "it is too large: a message's files may have {} MiB",
            limits::INPUT_BYTES >> 20
        ))
    };
    let files = source
        .adapter
        .files
        .as_ref()
        .ok_or_else(|| never("files are not fetched through a gateway"))?;
    if file.part.bytes > *room as u64 {
        return Err(too_large());
    }
    file.bytes = files.fetch(handle).await?;
    *room = room.checked_sub(file.bytes.len()).ok_or_else(too_large)?;
    (file.part.bytes, file.part.file) = (file.bytes.len() as u64, Some(file.bytes.clone()));
    Ok(())
}
