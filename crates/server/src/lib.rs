//! How agents reach the inbox: one table of tools, served over MCP and HTTP.
//!
//! This crate is internal, and its API may change in any release.

pub mod access;
pub mod api;
pub mod mcp;
mod schema;
pub mod tools;
