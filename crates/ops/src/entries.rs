//! The operations, by subject. Each file's `ops` lists its own.

pub mod acting;
pub mod approvals;
pub mod consumers;
mod decided;
#[cfg(feature = "documents")]
pub mod documents;
pub mod drops;
pub mod forget;
pub mod home;
pub mod intake;
pub mod jobs;
pub mod messages;
pub mod metrics;
pub(crate) mod own;
pub mod reading;
pub mod runs;
pub mod shell;
pub mod sources;
pub mod tokens;
pub mod upkeep;
