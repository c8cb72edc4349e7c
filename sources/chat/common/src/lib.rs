//! What every chat bot shares: one decision on where a message goes, and one shape of record.
//!
//! A transport reads what it hears into a [`Message`], hands that to [`Router::route`] with the
//! batch that it is filling, commits the batch, and only then confirms upstream. One that has to
//! look names up first asks [`Policy::decide`] which are needed.
//!
//! This crate is internal, and its API may change in any release.

mod citation;
mod downloads;
mod list;
mod message;
pub mod pieces;
mod policy;
mod router;
mod settings;
mod split;
mod thread;

pub use citation::Citation;
pub use downloads::Downloads;
pub use message::{Attachment, Kind, Message, Names, Party, record_id};
pub use policy::{Needs, Never, Policy, Route};
pub use router::{Router, unread_history};
pub use settings::{Grant, Service};
pub use split::split;
