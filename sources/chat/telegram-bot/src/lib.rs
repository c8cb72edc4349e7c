//! A Telegram bot: it long-polls the Bot API, routes what it hears, and posts answers.
//!
//! This crate is internal, and its API may change in any release.

mod address;
mod api;
mod check;
mod config;
mod content;
mod message;
mod place;
mod stream;
mod voice;
mod wire;

pub use config::BotConfig;
