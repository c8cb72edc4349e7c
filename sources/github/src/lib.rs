//! The GitHub sources: notifications and pull request activity, a user's events, and new issues.
//!
//! Each is a [`tidings_core::Source`] whose whole position is its cursor, so anything that can
//! keep a string can run one. This crate is internal, and its API may change in any release.

mod actions;
mod api;
mod audience;
mod config;
mod content;
mod conversation;
mod cursor;
mod events;
mod gate;
mod github;
mod hosted;
mod markdown;
mod notifications;
mod pulls;
mod repos;
mod wire;

pub use config::{EventsConfig, GithubConfig, ReposConfig, UnlistedAuthors};
pub use gate::PrActivityGate;
pub use hosted::GithubCredential;
