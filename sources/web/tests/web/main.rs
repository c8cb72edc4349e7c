//! The feed source against nginx, and the webhook source against requests as senders write them.
#![allow(clippy::unwrap_used)]

mod entries;
mod events;
mod fetching;
mod signatures;
mod suite;
mod support;
