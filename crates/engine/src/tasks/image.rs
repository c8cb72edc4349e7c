//! Has a model read the image in a message, while readers wait a little for it.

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
const AWAITED_FOR: Duration = Duration::from_secs(30);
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

fn pass_of(source: &SourceSpec) -> Option<&Arc<dyn ImagePass>> {
    source.adapter.extras.get()
}

async fn read(engine: &Engine, task: &Task) -> Result<Ending> {
    let (source, message) =
        (engine.settings.source(&task.key), engine.store.message(task.number).await?);
    let (Some(source), Some(pass), Some(model), Some(message)) =
        (source, source.and_then(pass_of), &engine.settings.model, message)
    else {
        return Ok(Ending::Done);
    };
    let (raw, finder) = (engine.store.raw(task.number).await?.unwrap_or_default(), pass.clone());
    let (Some(asked), raw) = spawn_blocking(move || (finder.question(&raw), raw)).await? else {
        let is_long = condense::suits(source, &message.content);
        return Ok(if is_long { Ending::Becomes(CONDENSE.name) } else { Ending::Done });
    };
    let ImageQuestion { model: name, prompt, image, max_tokens } = asked;
    let question = Question {
        model: name,
        text: prompt,
        image: Some(image),
        max_tokens,
        ..Question::default()
    };
    let reply =
        engine.ask_model(&question, TIME_LIMIT.max(model.timeout), Payer::Run(task.run()?)).await?;
    if let Err(error) = &reply {
        tracing::warn!("{}: the image in message {} is not read: {error}", task.key, task.number);
        if !matches!(error, ModelError::Unanswerable(_)) {
            let again = Ending::TryAgainIn(Doubling::PATIENT.wait(task.tries + 1));
            return Ok(if task.tries + 1 < TRIES { again } else { Ending::Done });
        }
    }

    let pass = pass.clone();
    let (summary, content) =
        spawn_blocking(move || pass.reword(raw, reply.ok().as_deref())).await?;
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
