use tidings_core::{select::NoSuchSource, time::TimeError};
use tidings_store::StoreError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a request was not carried out, by what the caller does next.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// Correct the request.
    #[error("{0}")]
    Invalid(String),
    /// Pick one of the sources that it lists.
    #[error(transparent)]
    NoSuchSource(#[from] NoSuchSource),
    /// It does not exist, or does not for this caller.
    #[error("{0}")]
    NotFound(String),
    /// Ask the operator for a token that may.
    #[error("{0}")]
    Forbidden(String),
    /// Someone else is doing it; try again when they are done.
    #[error("{0}")]
    Busy(String),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl From<TimeError> for Error {
    fn from(error: TimeError) -> Self {
        Self::Invalid(error.to_string())
    }
}
