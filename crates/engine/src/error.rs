use tidings_core::time::TimeError;
use tidings_io::shell::ShellError;
use tidings_store::StoreError;

use crate::select::NoSuchSource;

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

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::Store(error.into())
    }
}

impl From<TimeError> for Error {
    fn from(error: TimeError) -> Self {
        Self::Invalid(error.to_string())
    }
}

impl From<ShellError> for Error {
    fn from(error: ShellError) -> Self {
        let text = error.to_string();
        match error {
            ShellError::Invalid(_) => Self::Invalid(text),
            ShellError::Denied(_) => Self::Forbidden(text),
            ShellError::NoSuchTask(_) => Self::NotFound(text),
            ShellError::Busy(_) => Self::Busy(text),
            ShellError::Unavailable(_) => Self::Unavailable(text),
        }
    }
}
