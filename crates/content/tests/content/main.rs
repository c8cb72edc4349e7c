//! Texts in, texts out.
#![allow(clippy::unwrap_used)]

mod html;
