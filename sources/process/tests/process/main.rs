//! The process and command sources, with real programs in real terminals.
#![allow(clippy::unwrap_used)]

mod command;
mod config;
mod permissions;
mod session;
mod support;
mod tasks;
mod watch;
