//! Mail as an agent should read it, and the IMAP source.
//!
//! This crate is internal, and its API may change in any release.

mod imap;
mod mbox;
mod reader;

pub use imap::{ImapConfig, MatchConfig, Tls};
pub use mbox::mbox;
pub use reader::{Reader, looks_like_mail};
