//! The crate in `tests/outside`, built here too, since by itself it takes a build of everything.

#[path = "../../../tests/outside/src/lib.rs"]
pub mod outside;
