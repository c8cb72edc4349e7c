//! The engine on a real SQLite store, with real programs and a clock that the tests move.
#![allow(clippy::unwrap_used)]

mod bad_messages;
mod chat;
mod daemon;
mod hook;
mod intake;
mod jobs;
mod model;
mod model_client;
mod month;
mod news;
mod outbox;
mod replies;
mod rig;
mod sync;
mod wakes;
