//! The log of messages, and what each source keeps beside it.

pub(crate) mod amending;
pub(crate) mod append;
pub(crate) mod browse;
pub(crate) mod drops;

mod folding;
pub(crate) mod health;
pub(crate) mod messages;
pub(crate) mod notes;
pub(crate) mod parts;
pub(crate) mod rewording;
pub(crate) mod runs;
pub(crate) mod search;
mod skips;
pub(crate) mod sources;
pub(crate) mod threads;
pub(crate) mod veil;
