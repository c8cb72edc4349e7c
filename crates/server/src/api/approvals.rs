//! Answering the edits that wait for a person.

use axum::Json;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tidings_documents::{
    Edited,
    approvals::{Approval, Approver},
};

use super::{Call, NoParams, Result};

#[derive(Serialize, JsonSchema)]
pub(super) struct Approvals {
    approvals: Vec<Approval>,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Approve {
    id: i64,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Deny {
    id: i64,
    /// What to tell its author.
    reason: Option<String>,
}

fn approver(call: &Call) -> Approver<'_> {
    Approver { inbox: &call.inbox, is_operator: call.caller.is_operator() }
}

pub(super) async fn list(call: Call, _: NoParams) -> Result<Json<Approvals>> {
    Ok(Json(Approvals { approvals: approver(&call).list().await? }))
}

pub(super) async fn approve(call: Call, Approve { id }: Approve) -> Result<Json<Edited>> {
    Ok(Json(approver(&call).approve(id).await?))
}

pub(super) async fn deny(call: Call, Deny { id, reason }: Deny) -> Result<Json<Edited>> {
    Ok(Json(approver(&call).deny(id, reason.as_deref()).await?))
}
