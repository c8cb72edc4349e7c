//! How Tidings dials out.
//!
//! This crate is internal, and its API may change in any release.

pub mod tls;
