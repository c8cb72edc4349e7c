pub type Result<T, E = StoreError> = std::result::Result<T, E>;

/// Why the store did not do as asked, by what the caller does next.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum StoreError {
    /// Down, locked or full for now. Confirm nothing upstream, and try again later.
    #[error("the store is unavailable: {0}")]
    Unavailable(String),
    /// It was damaged, and has been thrown away. Try again at once, with a new one.
    #[error("the search index is being built again")]
    IndexLost,
    /// Another node has taken over the work. Nothing was written; stop and leave it to them.
    #[error("{0}; nothing was written")]
    Superseded(String),
    #[error(
        "{place} was written by a newer Tidings (format {found}; this one reads up to {known}). \
         It was left untouched: upgrade Tidings to open it"
    )]
    Newer { place: String, found: i64, known: i64 },
    /// Will fail again until a person looks at it.
    #[error("the store failed: {0}")]
    Failed(String),
}

impl From<tokio::task::JoinError> for StoreError {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::Failed(error.to_string())
    }
}

impl From<serde_json::Error> for StoreError {
    fn from(error: serde_json::Error) -> Self {
        Self::Failed(format!("a stored value is not the JSON it should be: {error}"))
    }
}
