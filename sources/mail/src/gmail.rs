//! The Gmail source: it follows the mailbox's history, and searches by time where there is none.
//!
//! It reads by the REST API or through the `gog` program, and acts only by the API.

mod actions;
mod config;
mod cursor;
mod download;
mod gog;
mod listing;
mod mailbox;
mod quota;
mod records;
mod rest;
mod source;

pub use config::{GmailConfig, Via};
