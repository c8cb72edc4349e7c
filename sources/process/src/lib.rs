//! The sources that run programs: `process`, a shell for agents or a command under watch, and
//! `command`, which makes a pull source of any program.
//!
//! This crate is internal, and its API may change in any release.

mod batcher;
mod command;
mod config;
mod lines;
mod program;
mod records;
mod running;
mod shell;
mod tail;
mod watch;

pub use config::{CommandConfig, ProcessConfig};
