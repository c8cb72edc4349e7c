//! What a job or a notifier does: run a program, or post to a webhook.

use std::time::Duration;

use serde_json::Value;
use tidings_core::{Clock, time};
use tidings_program::Outcome;
use tokio_util::sync::CancellationToken;

use crate::{Program, Webhook};

pub(super) const NOTIFY_TIME_LIMIT: Duration = Duration::from_mins(1);

#[derive(Clone)]
pub enum Action {
    Run(Program),
    Post(Box<Webhook>),
}

/// One piece of work, in the form that each kind of action takes.
pub(super) struct Task {
    pub(super) stdin: String,
    pub(super) env: Vec<(&'static str, String)>,
    /// The same whenever the same work is tried again.
    pub(super) webhook_id: String,
    pub(super) webhook_body: Value,
    pub(super) time_limit: Duration,
}

impl Action {
    pub(super) async fn perform(
        &self,
        task: Task,
        clock: &dyn Clock,
        abort: &CancellationToken,
    ) -> Outcome {
        let deadline = time::after(clock.now(), task.time_limit);
        let stop = async {
            tokio::select! {
                () = clock.sleep_until(deadline) => format!("timed out after {}", time::rough(task.time_limit)),
                () = abort.cancelled() => "was stopped because Tidings is shutting down".into(),
            }
        };
        match self {
            Self::Run(program) => program.run(task.stdin.as_bytes(), &task.env, stop).await,
            Self::Post(webhook) => {
                webhook
                    .post(&task.webhook_id, clock.now(), task.webhook_body.to_string(), stop)
                    .await
            }
        }
    }
}
