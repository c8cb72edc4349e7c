use tidings_config::ConfigError;
use tidings_engine::{Error as Inner, storage::StoreError};

/// What a call of the library gives.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why something was not done. Its text names the object and the remedy.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{text}")]
pub struct Error {
    kind: ErrorKind,
    text: String,
}

/// What to do about an [`Error`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Correct the config.
    Config,
    /// Correct the call.
    Invalid,
    /// It does not exist, or does not for this agent.
    NotFound,
    /// A rule forbids it.
    Denied,
    /// Someone else is doing it. Try again when they are done.
    Busy,
    /// The store, a disk or a source is out of reach. Try again later.
    Unavailable,
    /// Trying again will not help.
    Failed,
}

impl Error {
    /// What to do about it.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn new(kind: ErrorKind, text: impl ToString) -> Self {
        Self { kind, text: text.to_string() }
    }
}

/// In place of `From`, which would make the inner error types public.
pub(crate) trait Public<T> {
    fn public(self) -> Result<T>;
}

impl<T, E: Into<anyhow::Error>> Public<T> for Result<T, E> {
    fn public(self) -> Result<T> {
        self.map_err(|error| {
            let error: anyhow::Error = error.into();
            let inner = error.downcast_ref::<StoreError>().cloned().map(Inner::from);
            let kind = match inner.as_ref().or(error.downcast_ref()) {
                Some(Inner::Invalid(_)) => ErrorKind::Invalid,
                Some(Inner::NoSuchSource(_) | Inner::NotFound(_)) => ErrorKind::NotFound,
                Some(Inner::Forbidden(_)) => ErrorKind::Denied,
                Some(Inner::Busy(_) | Inner::Store(StoreError::Superseded(_))) => ErrorKind::Busy,
                Some(Inner::Unavailable(_) | Inner::Store(StoreError::Unavailable(_))) => {
                    ErrorKind::Unavailable
                }
                None if error.is::<ConfigError>() => ErrorKind::Config,
                _ => ErrorKind::Failed,
            };
            Error::new(kind, format!("{error:#}"))
        })
    }
}
