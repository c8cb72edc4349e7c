//! Rewords a message by what a model reads in its image, while readers wait a little for it.

use std::{sync::Arc, time::Duration};

use futures::FutureExt;
use tidings_content::image::{ImagePass, ImageQuestion};
use tidings_core::Record;
use tidings_store::{Ending, Payer, Reworded, Task};
use tokio::task::spawn_blocking;

use super::{
    condense::{self, CONDENSE},
    kind::{Kind, sources_that},
};
use crate::{
    Engine, Result, SourceSpec,
    intake::clean,
    model::{ModelError, Question},
    schedule::Doubling,
};

/// From the commit. It is well within the minute after which MCP clients give up.
pub(super) const AWAITED_FOR: Duration = Duration::from_secs(30);
/// Unless the model's own timeout is longer.
const TIME_LIMIT: Duration = Duration::from_mins(2);
/// They reach into the next day, which has a new budget.
const TRIES: u32 = 36;

pub(super) const READ_IMAGE: Kind = Kind {
    name: "read_image",
    keys: |settings| sources_that(settings, |source| pass_of(source).is_some()),
    of_message: Some(|source, record| pass_of(source).is_some_and(|pass| pass.wants(record))),
    asks_model: true,
    awaited_for: AWAITED_FOR,
    work: |engine, task| read(engine, task).boxed(),
};

pub(super) fn pass_of(source: &SourceSpec) -> Option<&Arc<dyn ImagePass>> {
    source.adapter.extras.get()
}

async fn read(engine: &Engine, task: &Task) -> Result<Ending> {
    let (source, message) =
        (engine.settings.source(&task.key), engine.store.message(task.number).await?);
    let (Some(source), Some(pass), Some(message)) = (source, source.and_then(pass_of), message)
    else {
        return Ok(Ending::Done);
    };
    let (raw, finder) = (engine.store.raw(task.number).await?.unwrap_or_default(), pass.clone());
    let (Some(asked), raw) = spawn_blocking(move || (finder.question(&raw), raw)).await? else {
        let is_long = condense::suits(source, &message.content);
        return Ok(if is_long { Ending::Becomes(CONDENSE.name) } else { Ending::Done });
    };
    let ImageQuestion { prompt, image, max_tokens } = asked;
    let question = Question {
        model: pass.model(),
        text: prompt,
        image: Some(image),
        max_tokens,
        ..Question::default()
    };
    let reply = match look(engine, task, &question).await? {
        Looked::Saw(reply) => Some(reply),
        Looked::Refused => None,
        Looked::Failed(ending) => return Ok(ending),
    };
    let pass = pass.clone();
    let (summary, content) = spawn_blocking(move || pass.reword(raw, reply.as_deref())).await?;
    let mut record = Record {
        summary,
        metadata: message.metadata,
        record_type: message.record_type,
        ..Record::new(message.id, content)
    };
    record.metadata.insert("image_pass".into(), true.into());
    source.clean(&mut record);
    clean::fit_limits(&mut record);
    let Record { summary, content, metadata, .. } = record;
    Ok(Ending::Reworded(Reworded { summary, content, metadata, awaited_for: AWAITED_FOR }))
}

pub(super) enum Looked {
    Saw(String),
    /// It will not read this picture.
    Refused,
    /// It cannot be asked now, and the task ends so.
    Failed(Ending),
}

/// Asks the model about a picture in a task's message.
pub(super) async fn look(engine: &Engine, task: &Task, question: &Question) -> Result<Looked> {
    let limit =
        engine.settings.model.as_ref().map_or(TIME_LIMIT, |model| TIME_LIMIT.max(model.timeout));
    let error = match engine.ask_model(question, limit, Payer::Run(task.run()?)).await? {
        Ok(reply) => return Ok(Looked::Saw(reply)),
        Err(error) => error,
    };
    tracing::warn!("{}: an image in message {} is not read: {error}", task.key, task.number);
    Ok(match error {
        ModelError::Unanswerable(_) => Looked::Refused,
        ModelError::Wait { wait, .. } => {
            Looked::Failed(Ending::TryAgainIn(wait.max(Doubling::PATIENT.wait(task.tries + 1))))
        }
        _ if task.tries + 1 >= TRIES => Looked::Failed(Ending::Done),
        _ => Looked::Failed(Ending::TryAgainIn(Doubling::PATIENT.wait(task.tries + 1))),
    })
}
