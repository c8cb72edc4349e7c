//! Bytes as the text that a person would see in them. Nothing here opens a file or a connection.
//!
//! This crate is internal, and its API may change in any release.

pub mod calendar;
pub mod charset;
pub mod codes;
pub mod folding;
pub mod html;
pub mod image;
pub mod mail;
pub mod outlook;
pub mod part;

/// One of our own, which matches in any letter case.
fn pattern(source: &str) -> regex::Regex {
    regex::Regex::new(&format!("(?i){source}")).expect("a valid pattern")
}
