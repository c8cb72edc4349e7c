//! A Slack app's bot: what it hears over Socket Mode or the Events API, and what it says.
//!
//! Events are the quick way in, and history is the sure one. An event is confirmed once it is
//! committed, but only a reading of history moves the cursor.
//!
//! This crate is internal, and its API may change in any release.

mod api;
mod bot;
mod check;
mod config;
mod directory;
mod event;
mod events_api;
mod files;
mod history;
mod hosted;
mod layout;
mod mrkdwn;
mod socket_mode;
mod ts;
mod voice;

pub use config::SlackConfig;
pub use hosted::SlackCredential;
