//! The bot against a strict fake of the Bot API.
#![allow(clippy::unwrap_used)]

mod check;
mod polling;
mod records;
mod routing;
mod suite;
mod support;
mod voice;
