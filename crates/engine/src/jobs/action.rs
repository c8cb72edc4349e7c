//! What a job or a notifier does: run a program or an agent, post to a webhook, write in a chat, or do it in-process.

use std::{
    fs::Permissions, os::unix::fs::PermissionsExt, path::PathBuf, sync::Arc, time::Duration,
};

use async_trait::async_trait;
use serde_json::{Value, json};
use tidings_agents::{Agent, mentions};
use tidings_core::{chat::Voice, time};
use tidings_io::program::Outcome;
use tidings_store::JobRun;
use tokio_util::sync::CancellationToken;

use super::Job;
use crate::{Engine, Program, Webhook};

pub(super) const NOTIFY_TIME_LIMIT: Duration = Duration::from_mins(1);

#[derive(Clone)]
pub enum Action {
    /// With no `cwd`, it starts in an empty folder.
    Run(Program),
    Ask(Box<Agent>),
    Post(Box<Webhook>),
    Say {
        voice: Arc<dyn Voice>,
        place: String,
    },
    Call(Arc<dyn Worker>),
}

/// An agent that is part of Tidings.
#[async_trait]
pub trait Worker: Send + Sync {
    /// Returns the run's output, or why it failed. It is stopped by dropping the future.
    async fn work(&self, engine: &Engine, assignment: &Assignment) -> Result<String, String>;
}

/// One piece of work, in the form that each kind of action takes.
pub struct Assignment {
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

impl Assignment {
    /// Sending what a run has printed.
    pub(crate) fn to_send(job: &Job, run: &JobRun) -> Self {
        Self {
            id: job.assignment_id(&format!("output {} of {}", run.id, run.started_at)),
            run: run.id,
            seqs: Vec::new(),
            text: run.output.clone(),
            env: vec![("TIDINGS_JOB", job.id.clone()), ("TIDINGS_RUN", run.id.to_string())],
            webhook_body: json!({"type": "job.output", "timestamp": run.finished_at, "job": job.id, "run": run.id, "text": run.output}),
            time_limit: NOTIFY_TIME_LIMIT,
        }
    }
}

impl Engine {
    /// Through `notify`, for news that cannot be stored.
    pub(crate) async fn tell_the_owner_at_once(&self, text: String) {
        tracing::error!("{text}");
        let Some(job) = self.settings.jobs.iter().find(|job| job.id == super::OWNER) else {
            return;
        };
        let now = self.clock.now();
        let assignment = Assignment {
            id: job.assignment_id(&now.to_string()),
            run: 0,
            seqs: Vec::new(),
            env: vec![("TIDINGS_JOB", job.id.clone())],
            webhook_body: json!({"type": "store.failure", "timestamp": now, "text": text}),
            time_limit: NOTIFY_TIME_LIMIT,
            text,
        };
        if let Some(error) =
            self.perform(job, &job.action, &assignment, &CancellationToken::new()).await.error
        {
            tracing::warn!("notify: {error}");
        }
    }

    pub(crate) async fn perform(
        &self,
        job: &Job,
        action: &Action,
        assignment: &Assignment,
        abort: &CancellationToken,
    ) -> Outcome {
        let deadline = time::after(self.clock.now(), assignment.time_limit);
        let stop = async {
            tokio::select! {
                () = self.clock.sleep_until(deadline) => format!("timed out after {}", time::rough(assignment.time_limit)),
                () = abort.cancelled() => "was stopped because Tidings is shutting down".into(),
            }
        };
        match action {
            Action::Run(program) => {
                in_scratch(|folder| async move {
                    let program =
                        Program { cwd: program.cwd.clone().or(Some(folder)), ..program.clone() };
                    program.run(assignment.text.as_bytes(), &assignment.env, stop).await
                })
                .await
            }
            Action::Ask(agent) => {
                in_scratch(|folder| async move {
                    agent.run(&folder, &assignment.text, &assignment.env, stop).await
                })
                .await
            }
            Action::Post(webhook) => {
                webhook
                    .post(
                        &assignment.id,
                        self.clock.now(),
                        mentions::escape_in_json(&assignment.webhook_body),
                        stop,
                    )
                    .await
            }
            Action::Call(worker) => tokio::select! {
                worked = worker.work(self, assignment) => worked.map_or_else(Outcome::failed, |output| Outcome { output, error: None }),
                why = stop => Outcome::failed(why),
            },
            Action::Say { voice, place } => tokio::select! {
                said = self.say(job, &**voice, place, assignment) => Outcome { output: String::new(), error: said.err() },
                why = stop => Outcome::failed(why),
            },
        }
    }
}

/// Does work in a new, private folder, and removes that afterwards.
async fn in_scratch<F: Future<Output = Outcome>>(work: impl FnOnce(PathBuf) -> F) -> Outcome {
    let private = Permissions::from_mode(0o700);
    let folder =
        match tempfile::Builder::new().prefix("tidings-job-").permissions(private).tempdir() {
            Ok(folder) => folder,
            Err(error) => {
                return Outcome::failed(format!("cannot make a folder to run in: {error}"));
            }
        };
    let outcome = work(folder.path().to_owned()).await;
    if let Err(error) = folder.close() {
        tracing::warn!("cannot remove the folder that a job ran in: {error}");
    }
    outcome
}

impl Job {
    pub(super) fn assignment_id(&self, work: &str) -> String {
        format!("msg_{}", &blake3::hash(format!("{} {work}", self.id).as_bytes()).to_hex()[..32])
    }
}
