//! Hosted mode as an agent has it: a source whose records come from a gateway, which holds the
//! credential. [`protocol`] has what the two say to each other.
//!
//! This crate is internal, and its API may change in any release.

mod link;
pub mod protocol;
mod stream;
mod subscription;

pub use link::{GatewayConfig, Link, Mode};
pub use stream::{Hosted, Sort};
pub use subscription::Subscription;
