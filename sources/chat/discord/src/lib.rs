//! The Discord source: a bot that listens on the gateway and answers over REST.
//!
//! There are two ways back after an absence. A session that still exists replays every event after
//! the cursor's sequence number. A new one replays nothing, so each channel's history is read from
//! the last message that was seen there.
//!
//! The gateway is spoken here and not by a bot library, since those count an event as received
//! before its message is stored. This crate is internal, and its API may change in any release.

mod api;
mod bot;
mod config;
mod cursor;
mod directory;
mod gateway;
mod layout;
mod listener;
mod message;
mod voice;
mod wire;

pub use config::DiscordConfig;
