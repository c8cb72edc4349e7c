//! How agents reach the inbox: one table of tools, served over MCP and HTTP. And the pages
//! on which its owner watches it.
//!
//! This crate is internal, and its API may change in any release.

pub mod access;
pub mod api;
pub mod mcp;
mod schema;
pub mod tools;
pub mod web;
