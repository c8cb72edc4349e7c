//! The Bluesky source against a fake Bluesky.
#![allow(clippy::unwrap_used)]

mod batches;
mod config;
mod connection;
mod filters;
mod outages;
mod records;
mod specimens;
mod suite;
mod support;
mod threads;
