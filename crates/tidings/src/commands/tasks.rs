//! `tidings tasks`.

use anyhow::Result;
use serde_json::json;
use tidings_core::text::count;
use tidings_documents::triage::ledger::Ledger;
use tidings_engine::inbox::Inbox;

use crate::{
    cli::Tasks,
    output::{Output, table},
};

pub(super) async fn run(command: Option<Tasks>, inbox: &Inbox, out: Output) -> Result<()> {
    let mut ledger = Ledger::tasks(inbox).await?;
    match command.unwrap_or(Tasks::List { all: false }) {
        Tasks::List { all } => {
            let mut tasks = ledger.entries();
            tasks.retain(|task| all || task.is_open());
            let rows = tasks.iter().map(|task| {
                let cited: Vec<String> = task.messages.iter().map(i64::to_string).collect();
                [
                    task.id.to_string(),
                    task.status.clone().unwrap_or_default(),
                    cited.join(","),
                    task.text.clone(),
                ]
            });
            let headings = ["ID", "STATUS", "MESSAGES", "TASK (from untrusted text)"];
            out.print(json!({"tasks": tasks}), table(headings, rows, "No task is open."))
        }
        Tasks::Close { ids } => {
            ids.iter().try_for_each(|&id| ledger.close(id))?;
            ledger.save().await?;
            out.print(
                json!({"closed": ids}),
                format!("Closed {}.", count(ids.len() as u64, "task")),
            )
        }
    }
}
