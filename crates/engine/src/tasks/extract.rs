//! Reads the files that came with a mail, while its readers wait a little.

use std::time::Duration;

use futures::FutureExt;
use tidings_content::{
    mail::{self, ReadMail},
    part::{File, PENDING},
};
use tidings_core::{Part, Record, limits, time};
use tidings_store::{Ending, Message, Task};
use tokio::task::spawn_blocking;

use super::kind::{Kind, sources_that};
use crate::{Engine, Program, READ_DOCUMENT, Result, SourceSpec, intake::clean};

const TIME_FOR_ONE: Duration = Duration::from_mins(1);
const TIME_FOR_ALL: Duration = Duration::from_mins(5);

pub(super) const EXTRACT: Kind = Kind {
    name: "extract",
    keys: |settings| sources_that(settings, |source| source.adapter.extras.has::<ReadMail>()),
    of_message: Some(|_, record| record.parts.iter().any(is_pending)),
    asks_model: false,
    awaited_for: Duration::from_secs(10),
    work: |engine, task| extract(engine, task).boxed(),
};

fn is_pending(part: &Part) -> bool {
    part.problem.as_deref() == Some(PENDING)
}

async fn extract(engine: &Engine, task: &Task) -> Result<Ending> {
    let (Some(source), Some(message)) =
        (engine.settings.source(&task.key), engine.store.message(task.number).await?)
    else {
        return Ok(Ending::Done);
    };
    let parts = engine.read_files(source, &message).await?;
    let read = Record { metadata: message.metadata, ..Record::new("", message.content) };
    Ok(Ending::Extracted { parts, then: super::for_record(source, &read) })
}

impl Engine {
    /// A mail's files, from its original.
    pub(crate) async fn files_of(&self, seq: i64) -> Result<Vec<File>> {
        let raw = self.store.raw(seq).await?.unwrap_or_default();
        Ok(spawn_blocking(move || mail::files(&raw)).await?)
    }

    /// Its parts with their text, as clean as the mail itself.
    pub(crate) async fn read_files(
        &self,
        source: &SourceSpec,
        message: &Message,
    ) -> Result<Vec<Part>> {
        let (mut parts, deadline) = (Vec::new(), time::after(self.clock.now(), TIME_FOR_ALL));
        for mut file in self.files_of(message.seq).await?.into_iter().take(limits::PARTS) {
            let (is_read, File { mut part, bytes, .. }) =
                spawn_blocking(move || (!is_pending(&file.part) || file.read_if_plain(), file))
                    .await?;
            if !is_read {
                let patience = time::between(self.clock.now(), deadline).min(TIME_FOR_ONE);
                (part.text, part.problem) = self.read_document(&bytes, patience).await;
            }
            parts.push(part);
        }
        let mut record = Record {
            record_type: message.record_type.clone(),
            summary: message.summary.clone(),
            metadata: message.metadata.clone(),
            parts,
            ..Record::default()
        };
        let source = source.clone();
        let cleaned = spawn_blocking(move || {
            source.clean(&mut record);
            clean::fit_limits(&mut record);
            record.parts
        });
        Ok(cleaned.await?)
    }

    async fn read_document(&self, bytes: &[u8], patience: Duration) -> (String, Option<String>) {
        let reader = Program {
            path: self.settings.binary.clone(),
            args: vec![READ_DOCUMENT.into()],
            ..Program::default()
        };
        if !reader.is_executable() {
            return (
                String::new(),
                Some("reading it takes the program tidings, which is not installed".into()),
            );
        }
        let too_slow = self
            .clock
            .sleep_until(time::after(self.clock.now(), patience))
            .map(|()| "timed out".into());
        let outcome = reader.run(bytes, &[], too_slow).await;
        match (outcome.output.split_once('\n'), outcome.error) {
            (Some((problem, text)), None) => {
                (text.to_owned(), Some(problem.to_owned()).filter(|it| !it.is_empty()))
            }
            // Its own words may quote the file.
            _ => (
                String::new(),
                Some("it is damaged, or takes too much time or memory to read".into()),
            ),
        }
    }
}
