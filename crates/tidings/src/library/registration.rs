use std::{any::Any, sync::Arc};

use async_trait::async_trait;
use futures::{FutureExt, future::BoxFuture};
use serde_json::{Map, Value};
use tidings_core::{
    Adapter,
    document::{BlockOwner, Feedback},
    tool::SourceTool,
};

use super::{document_source::OwnDocuments, source::Own};
use crate::{Documents, Source, Stream, config::REGISTERED};

/// A source of your own, for [`Builder::register`](crate::Builder::register).
///
/// It takes the keys of every source, such as `schedule`, `deny` and `target`: from
/// [`Registration::set`] or, which wins, from the config under its name.
#[must_use]
pub struct Registration {
    pub(super) name: String,
    pub(super) settings: Map<String, Value>,
    pub(super) adapter: Adapter,
    pub(super) value: Arc<dyn Any + Send + Sync>,
}

impl Registration {
    /// One that is fetched on a schedule: every 15 minutes unless set.
    pub fn source(name: &str, source: impl Source) -> Self {
        Self::of(name, source, |source| Adapter {
            pull: Some(Arc::new(Own(source))),
            ..Adapter::default()
        })
    }

    /// One that stays connected while Tidings [runs](crate::Tidings::run).
    pub fn stream(name: &str, stream: impl Stream) -> Self {
        Self::of(name, stream, |stream| Adapter {
            stream: Some(Arc::new(Own(stream))),
            ..Adapter::default()
        })
    }

    /// A stream that is also fetched, on its schedule and by [`pull`](crate::Tidings::pull). The two
    /// share one cursor, so give its notifications ids.
    pub fn stream_with_pull(name: &str, both: impl Source + Stream) -> Self {
        Self::of(name, both, |both| Adapter {
            pull: Some(Arc::new(Own(both.clone()))),
            stream: Some(Arc::new(Own(both))),
            ..Adapter::default()
        })
    }

    /// One of documents, whose changes from outside arrive as messages.
    pub fn documents(name: &str, documents: impl Documents) -> Self {
        Self::of(name, documents, |documents| Adapter {
            documents: Some(Arc::new(OwnDocuments::new(name, documents))),
            ..Adapter::default()
        })
    }

    fn of<T: Any + Send + Sync>(
        name: &str,
        value: T,
        adapt: impl FnOnce(Arc<T>) -> Adapter,
    ) -> Self {
        let value = Arc::new(value);
        Self { name: name.to_owned(), settings: Map::new(), adapter: adapt(value.clone()), value }
            .set("type", REGISTERED)
    }

    /// Sets a key as the config would: `.set("schedule", "5m")`.
    pub fn set(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.settings.insert(key.to_owned(), value.into());
        self
    }

    /// The agent that its notifications go to, unless it is given a `target`.
    pub fn owner(mut self, agent: &str) -> Self {
        self.settings.entry("target").or_insert(agent.into());
        self
    }

    /// Adds a tool for the agents that see this source. Over HTTP it takes a token that can `control`.
    ///
    /// `arguments` is the JSON Schema of an object. Unknown and missing arguments are refused before
    /// `call` gets them, and their types are its own to check. Its error is shown to the agent.
    pub fn tool<F>(
        mut self,
        name: &'static str,
        description: &'static str,
        arguments: Value,
        call: impl Fn(Value) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Value, String>> + Send + 'static,
    {
        let mut input = arguments.as_object().cloned().unwrap_or_default();
        input.insert("type".into(), "object".into());
        self.adapter.tools.push(SourceTool {
            name,
            description,
            input,
            call: Arc::new(move |arguments| call(arguments).boxed()),
        });
        self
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
        self.adapter.block_owner = Some(Arc::new(Reviewer(Box::new(review))));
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
