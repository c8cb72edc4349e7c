//! What the tests of every Tidings crate share: real servers, the makings of fakes and a movable clock.
//!
//! Helpers here panic when they cannot do their job, since that is a failed test.
#![allow(clippy::unwrap_used)]

mod certificates;
mod clock;
pub mod correspondence;
mod description;
pub mod documents;
mod dovecot;
mod exim;
pub mod fake_http;
pub mod fake_model;
pub mod fake_oauth;
pub mod fake_socket;
mod fuzz;
mod mail;
pub mod manual;
pub mod nginx;
mod pgbouncer;
mod ports;
mod postgres;
mod wait;
pub mod week;

pub use certificates::Certificates;
pub use clock::ManualClock;
pub use description::{Description, specimen};
pub use dovecot::Dovecot;
pub use exim::{Exim, Taken};
pub use fuzz::{fuzz, fuzz_text};
pub use mail::TestMail;
pub use pgbouncer::Pgbouncer;
pub use ports::{MailPorts, free_port};
pub use postgres::Postgres;
pub use wait::{eventually, is_running};

/// How much a long test takes on: all of it under `scripts/test --all`, and else a quarter.
pub fn volume(in_full: usize) -> usize {
    if std::env::var_os("TIDINGS_IN_FULL").is_some() { in_full } else { in_full.div_ceil(4) }
}
