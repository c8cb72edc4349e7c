//! The real binary, against real servers and real clients.
#![allow(clippy::unwrap_used)]

mod cluster;
mod commands;
mod crashes;
mod documents;
mod github;
mod http;
mod login;
mod mail;
mod models;
mod peers;
mod push;
mod serve;
mod support;
mod tokens;
mod web;
