//! The `tidings` command. This crate is internal, and its API may change in any release.
//!
//! Most commands are made from the table of operations. Those in `commands` need this terminal, this
//! machine's files or this process.

mod browser;
mod commands;
mod doctor;
mod door;
mod grammar;
mod help;
mod input;
mod made;
mod output;
mod program;
#[cfg(test)]
mod references;
mod reloading;
mod steward;

pub use self::program::main;
