//! Strict fakes of Gmail and of an IMAP server, for the faults that Dovecot will not show.
#![allow(clippy::unwrap_used)]

pub mod gmail;
pub mod imap;
