//! The Slack source against a fake Slack.
#![allow(clippy::unwrap_used)]

mod catch_up;
mod events_api;
mod messages;
mod names;
mod routing;
mod setup;
mod socket_mode;
mod specimens;
mod support;
