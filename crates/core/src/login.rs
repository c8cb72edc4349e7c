//! Credentials that only a person can get, by a visit to a web page or a code sent to a phone.

use async_trait::async_trait;

use crate::{Secret, SourceError};

/// What `tidings login` runs for a source.
#[async_trait]
pub trait Login: Send + Sync {
    /// Leads a person through a new login, and keeps the result where every process of this home
    /// finds it at its next use. A login that fails leaves the earlier one in place.
    async fn log_in(&self, person: &dyn Person) -> Result<(), SourceError>;
}

/// Whoever is logging in. A question is withdrawn by dropping its future, and must then be the last.
#[async_trait]
pub trait Person: Send + Sync {
    fn tell(&self, text: &str);

    /// Shows the address of a web page, and opens it if there is a browser at hand.
    fn send_to(&self, url: &str);

    /// One line, or `None` if no more answers can come.
    async fn ask(&self, question: &str) -> Result<Option<String>, SourceError>;

    /// As [`ask`](Self::ask), without showing what is typed.
    async fn ask_secret(&self, question: &str) -> Result<Option<Secret>, SourceError>;
}
