//! Everything that a caller can do, each thing once.
//!
//! An operation is an entry in [`table::OPS`]: its arguments, its result, the permission that it
//! needs, and its doors. MCP, routes, forms, commands and the library bind arguments and render the
//! result, and do nothing else. This crate is internal, and its API may change in any release.

mod arguments;
pub mod door;
pub mod entries;
pub mod op;
pub mod outcome;
pub mod schema;
pub mod table;
pub mod words;
