//! `tidings approvals`.

use anyhow::{Result, bail};
use serde_json::json;
use tidings_documents::{
    Status,
    approvals::{Approval, Approver},
};
use tidings_engine::Engine;
use tidings_server::access::Caller;

use crate::{
    cli::Approvals,
    config::Purpose,
    output::{AlreadyReported, Output, when},
};

pub(super) async fn run(
    command: Approvals,
    engine: &Engine,
    purpose: Purpose,
    out: Output,
) -> Result<()> {
    if purpose == Purpose::Agent {
        bail!("a job cannot answer approvals; that takes a person");
    }
    let inbox = Caller::operator("operator", None).inbox(engine, None);
    let approver = Approver { inbox: &inbox, is_operator: true };
    match command {
        Approvals::List => {
            let approvals = approver.list().await?;
            let describe =
                |Approval { id, path, author, needs, created_at, diff, .. }: &Approval| {
                    format!(
                        "{id}: {author} asks to edit {path} ({needs}, {})\n\n{diff}",
                        when(*created_at, &engine.settings().zone)
                    )
                };
            let text = approvals.iter().map(describe).collect::<Vec<_>>().join("\n");
            out.print(
                json!({"approvals": approvals}),
                if text.is_empty() { "Nothing is waiting." } else { &text },
            )
        }
        Approvals::Approve { id } => {
            let edited = approver.approve(id).await?;
            out.print(&edited, &edited)?;
            if edited.status == Status::Applied { Ok(()) } else { Err(AlreadyReported.into()) }
        }
        Approvals::Deny { id, reason } => {
            out.print(approver.deny(id, reason.as_deref()).await?, format!("Denied {id}."))
        }
    }
}
