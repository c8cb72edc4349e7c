//! The IMAP source: it fetches what is new, and listens for more with IDLE.
//!
//! It opens mailboxes read-only. Only its actions change anything on the server.

mod actions;
mod changes;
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
mod smtp;
mod source;
mod transcript;
mod vision;

pub use config::{ImapConfig, MatchConfig, Tls};
pub use smtp::SmtpConfig;
