//! The public API. Its types are its own, so that the crates beneath it stay free to change.

pub(crate) mod agent;
#[cfg(feature = "documents")]
pub(crate) mod block;
#[cfg(feature = "documents")]
pub(crate) mod document;
#[cfg(feature = "documents")]
pub(crate) mod document_source;
pub(crate) mod error;
pub(crate) mod inbox;
pub(crate) mod message;
pub(crate) mod notification;
pub(crate) mod registration;
pub(crate) mod source;
#[cfg(feature = "suite")]
pub mod suite;
