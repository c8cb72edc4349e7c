//! Routing, records and splitting, with no transport.
#![allow(clippy::unwrap_used)]

mod routing;
mod split;
