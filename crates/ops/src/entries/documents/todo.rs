//! What the inbox processor has found for its owner to do.

use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tidings_core::text::count;
use tidings_documents::triage::ledger::{Entry, Ledger};
use tidings_engine::{
    Result,
    access::{DEFAULT_AGENT, Scope},
    inbox::{Inbox, Operator},
};

use crate::{
    op::{
        Method::{Get, Post},
        Op, Secrets,
    },
    outcome::Outcome,
    words::table,
};

pub(super) fn ops() -> [Op; 2] {
    [
        Op::operators("tasks", "List the tasks that the inbox processor has found", list)
            .route(Get, "/api/tasks")
            .command("tasks")
            .command("tasks list")
            .secrets(Secrets::Unneeded),
        Op::operators("close_tasks", "Mark some of those tasks as done", close)
            .route(Post, "/api/tasks/close")
            .command("tasks close <ids>...")
            .secrets(Secrets::Unneeded),
    ]
}

fn inbox_of(operator: &Operator, owner: Option<String>) -> Result<Inbox> {
    Ok(operator.engine().inbox(Scope::agent(
        owner.as_deref().unwrap_or(DEFAULT_AGENT),
        None,
        None,
    )?))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct List {
    /// The agent whose tasks they are. Default agent.
    #[serde(rename = "as")]
    owner: Option<String>,
    /// Those closed lately too.
    all: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
struct Listed {
    tasks: Vec<Entry>,
}

async fn list(operator: Operator, List { owner, all }: List) -> Result<Listed> {
    let mut tasks = Ledger::tasks(&inbox_of(&operator, owner)?).await?.entries();
    tasks.retain(|task| all == Some(true) || task.is_open());
    Ok(Listed { tasks })
}

impl Outcome for Listed {
    fn text(&self, _: &TimeZone) -> String {
        let rows = self.tasks.iter().map(|task| {
            let cited: Vec<String> = task.messages.iter().map(i64::to_string).collect();
            [
                task.id.to_string(),
                task.status.clone().unwrap_or_default(),
                cited.join(","),
                task.text.clone(),
            ]
        });
        table(["ID", "STATUS", "MESSAGES", "TASK (from untrusted text)"], rows, "No task is open.")
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Close {
    /// The agent whose tasks they are. Default agent.
    #[serde(rename = "as")]
    owner: Option<String>,
    /// As `tasks` lists them.
    ids: Vec<u64>,
}

#[derive(Serialize, JsonSchema)]
struct Closed {
    closed: Vec<u64>,
}

async fn close(operator: Operator, Close { owner, ids }: Close) -> Result<Closed> {
    let inbox = inbox_of(&operator, owner)?;
    let mut ledger = Ledger::tasks(&inbox).await?;
    ids.iter().try_for_each(|&id| ledger.close(id))?;
    ledger.save().await?;
    Ok(Closed { closed: ids })
}

impl Outcome for Closed {
    fn text(&self, _: &TimeZone) -> String {
        format!("Closed {}.", count(self.closed.len() as u64, "task"))
    }
}
