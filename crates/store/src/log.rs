//! The log of messages, and what each source keeps beside it.

pub(crate) mod append;
pub(crate) mod company;
pub(crate) mod drops;

pub(crate) mod health;
pub(crate) mod messages;
pub(crate) mod notes;
pub(crate) mod parts;
pub(crate) mod rewording;
pub(crate) mod runs;
pub(crate) mod search;
pub(crate) mod sources;
pub(crate) mod veil;
