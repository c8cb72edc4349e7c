//! The tests that every source passes. They panic when a source fails them.
//!
//! This crate is internal, and its API may change in any release. Others use `tidings::suite`.
#![allow(clippy::unwrap_used)]

mod inbox;
pub mod source_suite;
pub mod stream_suite;

pub use inbox::{Contents, Inbox};
