//! Real files and a real store, driven as the tools drive them.
#![allow(clippy::unwrap_used)]

mod approvals;
mod blocks;
mod editing;
mod interleaving;
mod outside;
mod paths;
mod rig;
