//! The GitHub sources against a fake GitHub.
#![allow(clippy::unwrap_used)]

mod api;
mod backlog;
mod config;
mod events;
mod guardrails;
mod hosted;
mod notifications;
mod pulls;
mod repos;
mod suite;
mod support;
