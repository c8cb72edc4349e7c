//! The public API. Its types are its own, so that the crates beneath it stay free to change.

pub(crate) mod agent;
pub(crate) mod block;
pub(crate) mod document;
pub(crate) mod document_source;
pub(crate) mod error;
pub(crate) mod inbox;
pub(crate) mod message;
pub(crate) mod notification;
pub(crate) mod registration;
pub(crate) mod source;
#[cfg(feature = "suite")]
pub mod suite;
