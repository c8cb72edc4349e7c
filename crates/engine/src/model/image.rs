//! Has a model read the image in a message, while readers wait a little for it.

use std::{sync::Arc, time::Duration};

use tidings_core::{
    Record,
    model::{ImagePass, ModelError},
    time,
};
use tidings_store::{Message, ModelTask, Reworded, StoreError, TaskEnd};

use super::{condense, tasks::payer};
use crate::{Engine, Result, intake::clean, schedule::Doubling};

/// From the commit. It is well within the minute after which MCP clients give up.
const AWAITED_FOR: Duration = Duration::from_secs(30);
/// Unless the model's own timeout is longer.
const TIME_LIMIT: Duration = Duration::from_mins(2);
/// They reach into the next day, which has a new budget.
const TRIES: u32 = 36;

impl Engine {
    pub(super) async fn read_image(
        &self,
        pass: &Arc<dyn ImagePass>,
        task: &ModelTask,
        message: Message,
    ) -> Result<TaskEnd> {
        let (raw, finder) = (self.store.raw(task.seq).await?.unwrap_or_default(), pass.clone());
        let found = tokio::task::spawn_blocking(move || (finder.question(&raw), raw));
        let (Some(question), raw) = found.await.map_err(StoreError::from)? else {
            let is_long = condense::suits(&message.content);
            return Ok(if is_long { TaskEnd::CondenseInstead } else { TaskEnd::Nothing });
        };
        let Some(model) = &self.settings.model else { return Ok(TaskEnd::Nothing) };
        let reply = self.ask_model(&question, TIME_LIMIT.max(model.timeout), payer(task)).await?;
        if let Err(error) = &reply {
            tracing::warn!(
                "{}: the image in message {} is not read: {error}",
                task.source,
                task.seq
            );
            if !matches!(error, ModelError::Unanswerable(_)) {
                let again = TaskEnd::TryAgainIn(Doubling::PATIENT.wait(task.tries + 1));
                return Ok(if task.tries + 1 < TRIES { again } else { TaskEnd::Nothing });
            }
        }
        let pass = pass.clone();
        let reworded = tokio::task::spawn_blocking(move || pass.reword(raw, reply.ok().as_deref()));
        let (summary, content) = reworded.await.map_err(StoreError::from)?;

        let mut record =
            Record { summary, metadata: message.metadata, ..Record::new(message.id, content) };
        record.metadata.insert("image_pass".into(), true.into());
        clean::make_visible(&mut record);
        clean::fit_limits(&mut record);
        let Record { summary, content, metadata, .. } = record;
        Ok(TaskEnd::Reworded(Reworded { summary, content, metadata, awaited_for: AWAITED_FOR }))
    }

    /// Returns once the images that the sources hold now are read, or have been waited for long enough.
    pub(crate) async fn await_images(&self, names: &[String]) -> Result<()> {
        let sources = self.settings.sources.iter().filter(|source| source.image_pass.is_some());
        let names: Vec<String> = sources
            .map(|source| &source.name)
            .filter(|name| names.contains(name))
            .cloned()
            .collect();
        if names.is_empty() {
            return Ok(());
        }
        let mut watch = self.store.watch(names.iter().map(String::as_str));
        let head = self.store.head().await?;
        while let Some(age) = self.store.awaited_image(names.clone(), head).await?
            && age < AWAITED_FOR
        {
            tokio::select! {
                () = watch.changed() => {}
                () = self.clock.sleep_until(time::after(self.clock.now(), AWAITED_FOR - age)) => break,
            }
        }
        Ok(())
    }
}
