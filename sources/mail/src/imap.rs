//! The IMAP source: it fetches what is new, and listens for more with IDLE.
//!
//! Mailboxes are only ever opened read-only, so nothing on the server changes.

mod config;
mod connection;
mod cursor;
mod download;
mod folders;
mod idle;
mod listing;
mod login;
mod mailbox;
mod providers;
mod records;
mod refusal;
mod rehearsal;
mod run;
mod source;
mod transcript;
mod vision;

pub use config::{ImapConfig, MatchConfig, Tls};
