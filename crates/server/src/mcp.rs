//! The tools as an MCP server, for the 2026-07-28 protocol and the older `initialize` handshake.

mod channel;
pub(crate) mod client;
#[cfg_attr(not(feature = "documents"), path = "mcp/no_documents.rs")]
mod documents;
mod events;
mod handler;
mod resources;
mod stdio;
mod subscriptions;

pub use self::{
    client::{Current, Format, Served},
    stdio::{serve_channel, serve_stdio},
};
