//! How Tidings reaches what is outside it: servers, other programs and private files.
//!
//! This crate is internal, and its API may change in any release.

pub mod dial;
pub mod http;
pub mod private;
pub mod program;
pub mod shell;
pub mod socket;
pub mod standard_webhooks;
pub mod tls;
pub mod transcript;

/// An error with all its causes. Client libraries keep the useful part at the bottom of the chain.
pub fn with_causes(error: &dyn std::error::Error) -> String {
    let causes = std::iter::successors(error.source(), |cause| cause.source());
    causes.fold(error.to_string(), |text, cause| format!("{text}: {cause}"))
}
