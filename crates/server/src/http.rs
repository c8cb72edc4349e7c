//! The HTTP API: the operations' routes, and the few that are not operations.

pub(crate) mod error;
pub(crate) mod events;
pub(crate) mod guard;
pub(crate) mod hooks;
pub mod listen;
pub(crate) mod mcp;
pub(crate) mod openapi;
pub(crate) mod routes;
mod wire;
