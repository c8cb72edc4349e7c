//! The Discord source against a strict fake.
#![allow(clippy::unwrap_used)]

mod gateway;
mod history;
mod records;
mod routing;
mod setup;
mod suite;
mod support;
mod voice;
