use tidings_core::{document::DocumentError, select::NoSuchSource, time::TimeError};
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
    /// Something besides the store is out of reach: a disk, a folder, another host.
    #[error("{0}")]
    Unavailable(String),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl From<TimeError> for Error {
    fn from(error: TimeError) -> Self {
        Self::Invalid(error.to_string())
    }
}

impl From<DocumentError> for Error {
    fn from(error: DocumentError) -> Self {
        let text = error.to_string();
        match error {
            DocumentError::NotFound(_) => Self::NotFound(text),
            DocumentError::Denied(_) => Self::Forbidden(text),
            DocumentError::Unfit(_) => Self::Invalid(text),
            DocumentError::Changed => Self::Busy(text),
            DocumentError::Unavailable(_) => Self::Unavailable(text),
        }
    }
}
