//! Who has been handed what: consumers, their leases, and the runs of jobs.

pub(crate) mod claims;
pub(crate) mod consumers;
pub(crate) mod groups;
mod holders;
pub(crate) mod jobs;
pub(crate) mod leases;
pub(crate) mod reminders;
mod skipped;
mod standing;
pub(crate) mod taking;
