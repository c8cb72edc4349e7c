//! The real binary, against real servers and real clients.
#![allow(clippy::unwrap_used)]

mod bluesky;
mod chaos;
mod cluster;
mod commands;
mod crashes;
mod demo;
mod discord;
mod documents;
mod doors;
mod events;
mod fuzz;
mod github;
mod hosted;
mod http;
mod layout;
mod limits;
mod login;
mod mail;
mod models;
mod moving_in;
mod pages;
mod peers;
mod process;
mod push;
mod serve;
mod setting_up;
mod slack;
mod stored;
mod support;
mod telegram;
mod tokens;
mod web;
