//! The IMAP and Gmail sources.
//!
//! This crate is internal, and its API may change in any release.

mod backlog;
mod gmail;
mod imap;
mod letters;
mod oauth;

pub use gmail::{GmailConfig, Via};
pub use imap::{ImapConfig, MatchConfig, SmtpConfig, Tls};
pub use oauth::Provider;
use tidings_core::{SourceError, text};

/// Parsing and file access stay off the threads that serve the network.
async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, SourceError> {
    tokio::task::spawn_blocking(work).await.map_err(cut_short)
}

fn cut_short(error: tokio::task::JoinError) -> SourceError {
    SourceError::Retry(format!("the work was cut short: {error}"))
}

/// What a server or a program said, fit to be quoted in an error.
fn excerpt(said: &str) -> String {
    text::excerpt(said, 300)
}

fn days(count: u16) -> std::time::Duration {
    std::time::Duration::from_hours(24 * u64::from(count))
}
