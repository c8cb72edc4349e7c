//! What became of a person's own step.

use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::Serialize;
use tidings_engine::approvals::{Edited, Status};

use crate::outcome::Outcome;

#[derive(Serialize, JsonSchema)]
#[serde(transparent)]
pub(super) struct Decided {
    pub(super) edited: Edited,
    /// What to say if it went as they meant.
    #[serde(skip)]
    pub(super) done: Option<String>,
}

impl Decided {
    pub(super) fn acting(edited: Edited, done: &str) -> Self {
        let reason = edited.reason.as_deref();
        let done = match edited.status {
            Status::Applied => Some(
                reason.iter().fold(done.to_owned(), |done, flaw| format!("{done} But {flaw}.")),
            ),
            Status::Pending => Some(format!("Not yet: {}.", reason.unwrap_or_default())),
            Status::Rejected | Status::Conflict => None,
        };
        Self { edited, done }
    }

    pub(super) fn writing(edited: Edited, done: &str) -> Self {
        let version = edited.version.map(|version| format!(" It is now at version {version}."));
        let done = (edited.status == Status::Applied)
            .then(|| format!("{done}{}", version.unwrap_or_default()));
        Self { edited, done }
    }
}

impl Outcome for Decided {
    fn text(&self, _: &TimeZone) -> String {
        let reason = self.edited.reason.as_deref().unwrap_or_default();
        self.done.clone().unwrap_or_else(|| format!("Nothing was done: {reason}."))
    }

    fn has_failed(&self) -> bool {
        self.done.is_none()
    }
}
