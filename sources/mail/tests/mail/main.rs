//! The reader on its own, and the IMAP source against Dovecot and a scripted fake.
#![allow(clippy::unwrap_used)]

mod config;
mod dovecot;
mod faults;
mod html;
mod idle;
mod limits;
mod mbox;
mod reader;
mod senders;
mod specimens;
mod support;
