//! Texts in, texts out.
#![allow(clippy::unwrap_used)]

mod codes;
mod folding;
mod html;
mod winmail;
