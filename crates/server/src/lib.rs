//! The doors that are served: MCP, HTTP, and the pages on which the owner watches the inbox.
//!
//! They bind arguments and render results. This crate is internal, and its API may change in any release.

#[cfg(feature = "http")]
pub mod http;
pub mod mcp;
#[cfg(feature = "pages")]
pub mod pages;
#[cfg(feature = "http")]
pub mod router;
#[cfg(feature = "http")]
pub mod site;
