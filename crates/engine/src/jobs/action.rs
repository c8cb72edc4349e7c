//! What a job or a notifier does: run a program, post to a webhook, write in a chat, or do it in-process.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use serde_json::Value;
use tidings_core::{chat::Voice, time};
use tidings_io::program::Outcome;
use tokio_util::sync::CancellationToken;

use super::Job;
use crate::{Engine, Program, Webhook};

pub(super) const NOTIFY_TIME_LIMIT: Duration = Duration::from_mins(1);

#[derive(Clone)]
pub enum Action {
    Run(Program),
    Post(Box<Webhook>),
    Say { voice: Arc<dyn Voice>, place: String },
    Call(Arc<dyn Worker>),
}

/// An agent that is part of Tidings.
#[async_trait]
pub trait Worker: Send + Sync {
    /// Returns the run's output, or why it failed. It is stopped by dropping the future.
    async fn work(&self, engine: &Engine, task: &Task) -> Result<String, String>;
}

/// One piece of work, in the form that each kind of action takes.
pub struct Task {
    /// The same whenever the same work is tried again.
    pub(super) id: String,
    /// Its id in the job's log.
    pub run: i64,
    /// The messages in the batch.
    pub seqs: Vec<i64>,
    pub text: String,
    pub(super) env: Vec<(&'static str, String)>,
    pub(super) webhook_body: Value,
    pub time_limit: Duration,
}

impl Engine {
    pub(super) async fn perform(
        &self,
        job: &Job,
        action: &Action,
        task: &Task,
        abort: &CancellationToken,
    ) -> Outcome {
        let deadline = time::after(self.clock.now(), task.time_limit);
        let stop = async {
            tokio::select! {
                () = self.clock.sleep_until(deadline) => format!("timed out after {}", time::rough(task.time_limit)),
                () = abort.cancelled() => "was stopped because Tidings is shutting down".into(),
            }
        };
        match action {
            Action::Run(program) => program.run(task.text.as_bytes(), &task.env, stop).await,
            Action::Post(webhook) => {
                webhook.post(&task.id, self.clock.now(), task.webhook_body.to_string(), stop).await
            }
            Action::Call(worker) => tokio::select! {
                worked = worker.work(self, task) => worked.map_or_else(Outcome::failed, |output| Outcome { output, error: None }),
                why = stop => Outcome::failed(why),
            },
            Action::Say { voice, place } => tokio::select! {
                said = self.say(job, &**voice, place, task) => Outcome { output: String::new(), error: said.err() },
                why = stop => Outcome::failed(why),
            },
        }
    }
}

impl Job {
    pub(super) fn task_id(&self, work: &str) -> String {
        format!("msg_{}", &blake3::hash(format!("{} {work}", self.id).as_bytes()).to_hex()[..32])
    }
}
