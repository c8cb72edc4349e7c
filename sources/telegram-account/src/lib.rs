//! Reads the chats of a person's own Telegram account, over MTProto.
//!
//! grammers supplies the connection and the types. Its client is not used: that keeps its own
//! position in the updates, where this source's whole position has to be its cursor. This crate is
//! internal, and its API may change in any release.

mod api;
mod channels;
mod config;
mod content;
mod cursor;
mod folders;
mod login;
mod network;
mod peers;
mod record;
mod run;
mod session;
mod source;

pub use config::AccountConfig;
pub use network::{AuthKey, Line, Network};
