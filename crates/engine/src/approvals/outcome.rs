//! What became of something that an agent asked to have done.

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;

use crate::{Error, Result, inbox::Quoted};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Applied,
    Pending,
    Rejected,
    Conflict,
}

/// What became of an edit.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Edited {
    pub status: Status,
    /// The version that the document now has.
    pub version: Option<i64>,
    pub approval_id: Option<i64>,
    pub reason: Option<String>,
}

impl Edited {
    /// A refusal is a result. Only what is missing or out of order stays an error.
    pub fn or_rejected(outcome: Result<Self>) -> Result<Self> {
        match outcome {
            Err(Error::Forbidden(reason) | Error::Invalid(reason)) => Ok(Self {
                status: Status::Rejected,
                version: None,
                approval_id: None,
                reason: Some(reason),
            }),
            outcome => outcome,
        }
    }
}

impl fmt::Display for Edited {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.status)?;
        self.version.iter().try_for_each(|version| write!(f, ", version={version}"))?;
        self.approval_id.iter().try_for_each(|id| write!(f, ", approval_id={id}"))?;
        // A reason names paths and blocks, which others may have chosen.
        write!(f, ".\n{}", Quoted(self.reason.as_deref().unwrap_or_default()))
    }
}
