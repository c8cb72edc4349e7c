//! The reader on its own, IMAP against Dovecot and a scripted fake, and Gmail against a fake.
#![allow(clippy::unwrap_used)]

mod config;
mod dovecot;
mod faults;
mod gmail;
mod html;
mod idle;
mod limits;
mod mbox;
mod oauth;
mod original;
mod providers;
mod reader;
mod senders;
mod specimens;
mod support;
mod vision;
mod xoauth2;
