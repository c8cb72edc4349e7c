//! The Bluesky source: posts from Jetstream, filtered, batched by thread and set in their context.
//!
//! This crate is internal, and its API may change in any release.

mod appview;
mod config;
mod courier;
mod cursor;
mod filter;
mod hosts;
mod ids;
mod jetstream;
mod keywords;
mod login;
mod post;
mod queue;
mod record;
mod stream;
mod thread;
mod xrpc;

pub use config::BlueskyConfig;
pub use keywords::KeywordMatch;
