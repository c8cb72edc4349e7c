use std::{any::Any, sync::Arc};

use futures::FutureExt;
use serde_json::{Map, Value};
use tidings_config::registry::REGISTERED;
use tidings_core::{Adapter, tool::SourceTool};

use super::source::{Own, Source, Stream};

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
        Self::of(name, source, |source| Adapter::pulling(Arc::new(Own(source))))
    }

    /// One that stays connected while Tidings [runs](crate::Tidings::run).
    pub fn stream(name: &str, stream: impl Stream) -> Self {
        Self::of(name, stream, |stream| Adapter::streaming(Arc::new(Own(stream))))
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

    pub(super) fn of<T: Any + Send + Sync>(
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

    /// The tools that an agent needs for this source. A job that reads it without them gets a warning at load.
    pub fn required_tools(mut self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.adapter.required_tools.extend(tools.into_iter().map(Into::into));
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
}
