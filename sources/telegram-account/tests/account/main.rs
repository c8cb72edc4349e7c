//! The account source against typed replies behind the raw call.
#![allow(clippy::unwrap_used)]

mod channels;
mod differences;
mod fake;
mod folders;
mod login;
mod records;
mod shapes;
mod srp;
mod suite;
mod support;
