//! The clients against servers on loopback.
#![allow(clippy::unwrap_used)]

mod http;
mod socket;
mod standard_webhooks;
