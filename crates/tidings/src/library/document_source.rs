//! A source of documents that another program implements.

use std::{any::Any, io, sync::Arc, time::Duration};

use async_trait::async_trait;
use futures::{FutureExt, future::BoxFuture};
use tidings_core::{Adapter, Extras, block::Permission, limits, text};
use tidings_documents::source::{
    BlockOwner, DocumentError, DocumentPolicy, DocumentSource, Feedback, Listed, Located, OnChange,
    Resolution,
};

use super::registration::Registration;

const KEEP_VERSIONS: u32 = 200;
const SETTLE: Duration = Duration::from_secs(1);

/// Documents that live somewhere of your own, such as a wiki or a table.
///
/// Tidings adds the history, merging, permissions, approvals and file tools. Agents see each path
/// under the source's name, and no path that is given here has an empty, `.` or `..` part. The
/// methods may block.
pub trait Documents: Send + Sync + 'static {
    /// Every path, with its size in bytes.
    fn list(&self) -> io::Result<Vec<(String, u64)>>;

    /// `None` if there is nothing at the path.
    fn read(&self, path: &str) -> io::Result<Option<String>>;

    /// Replaces, creates or, with no `text`, deletes a document, whole or not at all. Returns false,
    /// having done nothing, if it no longer reads as `expected`.
    fn write(&self, path: &str, expected: Option<&str>, text: Option<&str>) -> io::Result<bool>;

    /// What agents may do at a path.
    fn permission(&self, _path: &str) -> Permission {
        Permission::ReadOnly
    }

    /// Calls `changed` after a change from outside, until the returned value is dropped. Without this,
    /// such changes are found on the source's schedule.
    fn watch(&self, _changed: Box<dyn Fn() + Send + Sync>) -> io::Result<Box<dyn Any + Send>> {
        Ok(Box::new(()))
    }
}

struct OwnDocuments<T> {
    /// The source's name and a slash.
    root: String,
    documents: Arc<T>,
    policy: DocumentPolicy,
}

impl<T> OwnDocuments<T> {
    fn new(name: &str, documents: Arc<T>) -> Self {
        let policy = DocumentPolicy {
            keep_versions: KEEP_VERSIONS,
            settle: SETTLE,
            resolution: Resolution::default(),
            host: None,
        };
        Self { root: format!("{name}/"), documents, policy }
    }

    fn inside<'a>(&self, path: &'a str) -> Result<&'a str, DocumentError> {
        let is_plain = |inside: &&str| {
            inside.len() <= limits::NAME_BYTES
                && text::one_line(inside) == *inside
                && inside.split('/').all(|part| !matches!(part, "" | "." | ".."))
        };
        let refusal = || {
            DocumentError::Denied(format!(
                "{:?} is not a plain path under {}",
                text::shorten(path, 200),
                self.root
            ))
        };
        path.strip_prefix(&self.root).filter(is_plain).ok_or_else(refusal)
    }

    fn unavailable(&self, error: io::Error) -> DocumentError {
        DocumentError::Unavailable(format!("{}: {error}", self.root))
    }
}

impl<T: Documents> DocumentSource for OwnDocuments<T> {
    fn policy(&self) -> &DocumentPolicy {
        &self.policy
    }

    fn is_here(&self) -> bool {
        true
    }

    fn claims(&self, path: &str) -> bool {
        path.starts_with(&self.root)
    }

    fn locate(&self, path: &str) -> Result<Located, DocumentError> {
        Ok(Located {
            permission: self.documents.permission(self.inside(path)?),
            path: path.to_owned(),
            rule: "its source".into(),
        })
    }

    fn list(&self) -> Result<Vec<Listed>, DocumentError> {
        let all = self.documents.list().map_err(|error| self.unavailable(error))?.into_iter();
        let all = all.map(|(path, bytes)| Listed {
            path: format!("{}{path}", self.root),
            bytes,
            stamp: None,
        });
        Ok(all.filter(|listed| self.inside(&listed.path).is_ok()).collect())
    }

    fn read(&self, path: &str) -> Result<Option<String>, DocumentError> {
        match self.documents.read(self.inside(path)?).map_err(|error| self.unavailable(error))? {
            Some(text) if text.len() > limits::FILE_BYTES => Err(DocumentError::Unfit(format!(
                "{path} is over {} MiB",
                limits::FILE_BYTES >> 20
            ))),
            text => Ok(text),
        }
    }

    fn write(
        &self,
        path: &str,
        expected: Option<&str>,
        text: Option<&str>,
    ) -> Result<(), DocumentError> {
        let written = self
            .documents
            .write(self.inside(path)?, expected, text)
            .map_err(|error| self.unavailable(error))?;
        written.then_some(()).ok_or(DocumentError::Changed)
    }

    fn watch(&self, changed: OnChange) -> Result<Box<dyn Any + Send>, DocumentError> {
        self.documents
            .watch(Box::new(move || changed(None)))
            .map_err(|error| self.unavailable(error))
    }
}

impl Registration {
    /// One of documents, whose changes from outside arrive as messages.
    pub fn documents(name: &str, documents: impl Documents) -> Self {
        Self::of(name, documents, |documents| Adapter {
            extras: Extras::of::<dyn DocumentSource>(Arc::new(OwnDocuments::new(name, documents))),
            ..Adapter::default()
        })
    }

    /// Has a say in agents' edits of this source's blocks, once the block's permission has allowed
    /// them. `review` gets the block's label as the source gave it, the author, and the new content
    /// or `None` for a deletion.
    pub fn review_edits<F>(
        mut self,
        review: impl Fn(String, String, Option<String>) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Feedback> + Send + 'static,
    {
        let review = move |label, author, content| review(label, author, content).boxed();
        self.adapter.extras.put::<dyn BlockOwner>(Arc::new(Reviewer(Box::new(review))));
        self
    }
}

type Review = dyn Fn(String, String, Option<String>) -> BoxFuture<'static, Feedback> + Send + Sync;

struct Reviewer(Box<Review>);

#[async_trait]
impl BlockOwner for Reviewer {
    async fn review(&self, id: &str, author: &str, proposed: Option<&str>) -> Feedback {
        (self.0)(id.into(), author.into(), proposed.map(Into::into)).await
    }
}
