//! The one table of tools. MCP, HTTP and the command line all call through it.

mod documents;
mod messages;
mod own;
mod shell;

use std::{
    fmt::Display,
    sync::{Arc, LazyLock},
};

use futures::{FutureExt, future::BoxFuture};
use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tidings_core::text;
use tidings_engine::{
    Error, Result, SourceSpec,
    inbox::{Inbox, Unconfirmed},
};

use crate::{
    access::{Caller, Can},
    schema::{self, Object},
};

/// In the order in which they are listed. Agents pay for every word of them.
pub static TOOLS: LazyLock<Vec<Arc<Tool>>> = LazyLock::new(|| {
    messages::tools()
        .into_iter()
        .chain(documents::tools())
        .chain([shell::tool()])
        .map(Arc::new)
        .collect()
});

/// What a call does, from which its annotations and the permission it needs follow.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effect {
    Reads,
    /// Moves a position, so that calling again gives something else.
    Consumes,
    /// Changes something, but only the first time.
    Settles,
    /// Changes documents. Every such change can be undone.
    Edits,
    /// Acts on sources, which may dial out.
    Controls,
    /// Runs commands, whose changes cannot be undone.
    Runs,
}

type Call = Box<dyn Fn(Inbox, Value) -> BoxFuture<'static, Result<Reply>> + Send + Sync>;

pub struct Tool {
    pub name: &'static str,
    pub description: &'static str,
    pub(crate) effect: Effect,
    pub input: Object,
    pub(crate) output: Object,
    /// It is listed only if a source that the caller sees is like this.
    for_sources: Option<fn(&SourceSpec) -> bool>,
    /// Tells the calls that need only `read`, of a tool that otherwise edits.
    only_reads: Option<fn(&Object) -> bool>,
    call: Call,
}

/// A tool's result in both forms.
pub struct Reply {
    pub text: String,
    pub data: Value,
    /// To be settled once it is known whether the reply was written out.
    pub unconfirmed: Option<Unconfirmed>,
}

impl Reply {
    pub fn new(result: &(impl Display + Serialize), unconfirmed: Option<Unconfirmed>) -> Self {
        Self { text: result.to_string(), data: json!(result), unconfirmed }
    }
}

/// The tools that the caller may use, and that the config gives something to do.
pub fn offered<'a>(caller: &'a Caller, inbox: &'a Inbox) -> impl Iterator<Item = Arc<Tool>> + 'a {
    let has_work = |tool: &Tool| tool.for_sources.is_none_or(|suits| inbox.visible().any(suits));
    let may_call = |tool: &Tool| {
        caller.can(tool.needs()) || (tool.only_reads.is_some() && caller.can(Can::Read))
    };
    all(inbox).filter(move |tool| may_call(tool) && has_work(tool))
}

/// The built-in tools, and those of the sources that the caller sees.
fn all(inbox: &Inbox) -> impl Iterator<Item = Arc<Tool>> {
    let own =
        inbox.visible().flat_map(|source| &source.tools).map(|tool| Arc::new(own::tool(tool)));
    TOOLS.iter().cloned().chain(own)
}

pub fn find(inbox: &Inbox, name: &str) -> Result<Arc<Tool>> {
    all(inbox).find(|tool| tool.name == name).ok_or_else(|| {
        let names: Vec<&str> = all(inbox).map(|tool| tool.name).collect();
        Error::NotFound(format!(
            "there is no tool {:?}; the tools are: {}",
            text::shorten(name, 80),
            names.join(", ")
        ))
    })
}

impl Tool {
    fn new<A, R, F>(
        name: &'static str,
        effect: Effect,
        description: &'static str,
        call: fn(Inbox, A) -> F,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema + Send + 'static,
        R: Display + Serialize + JsonSchema,
        F: Future<Output = Result<(R, Option<Unconfirmed>)>> + Send + 'static,
    {
        let call = move |inbox, arguments: Value| {
            async move {
                let arguments = serde_path_to_error::deserialize(arguments).map_err(|error| {
                    Error::Invalid(format!("{name}: {}", text::shorten(&error.to_string(), 400)))
                })?;
                let (result, unconfirmed) = call(inbox, arguments).await?;
                Ok(Reply::new(&result, unconfirmed))
            }
            .boxed()
        };
        Self {
            name,
            description,
            effect,
            input: schema::of_input::<A>(),
            output: schema::of_output::<R>(),
            for_sources: None,
            only_reads: None,
            call: Box::new(call),
        }
    }

    fn offered_for(self, suits: fn(&SourceSpec) -> bool) -> Self {
        Self { for_sources: Some(suits), ..self }
    }

    fn requiring(mut self, argument: &str) -> Self {
        self.input.insert("required".into(), json!([argument]));
        self
    }

    fn without(mut self, argument: &str) -> Self {
        if let Some(Value::Object(properties)) = self.input.get_mut("properties") {
            properties.shift_remove(argument);
        }
        self
    }

    pub(crate) fn needs(&self) -> Can {
        match self.effect {
            Effect::Reads | Effect::Consumes | Effect::Settles => Can::Read,
            Effect::Edits => Can::Edit,
            Effect::Controls => Can::Control,
            Effect::Runs => Can::Shell,
        }
    }

    /// The names of its arguments.
    pub fn arguments(&self) -> impl Iterator<Item = &str> {
        self.input
            .get("properties")
            .and_then(Value::as_object)
            .into_iter()
            .flat_map(Object::keys)
            .map(String::as_str)
    }

    pub async fn call(&self, caller: &Caller, inbox: Inbox, arguments: Object) -> Result<Reply> {
        let only_reads = self.only_reads.is_some_and(|only_reads| only_reads(&arguments));
        caller.require(if only_reads { Can::Read } else { self.needs() })?;
        let arguments: Object = arguments
            .into_iter()
            .filter_map(|(name, value)| Some((name.clone(), tidy(&name, value)?)))
            .collect();
        let tool = self.name;
        if let Some(unknown) =
            arguments.keys().find(|&given| !self.arguments().any(|name| name == given))
        {
            let (unknown, known) =
                (text::shorten(unknown, 80), self.arguments().collect::<Vec<_>>().join(", "));
            return Err(Error::Invalid(format!(
                "{tool} has no argument {unknown:?}; it takes: {known}"
            )));
        }
        let mut required = self
            .input
            .get("required")
            .and_then(Value::as_array)
            .into_iter()
            .flatten()
            .filter_map(Value::as_str);
        if let Some(missing) = required.find(|&name| !arguments.contains_key(name)) {
            return Err(Error::Invalid(format!("{tool} needs the argument {missing}")));
        }
        (self.call)(inbox, arguments.into()).await
    }
}

/// Models send null or "" for what they mean to leave out, and 50.0 for 50.
fn tidy(name: &str, value: Value) -> Option<Value> {
    match value.as_f64() {
        // These are a document's own text, which may well be empty.
        _ if matches!(name, "content" | "new") && !value.is_null() => Some(value),
        Some(number) if value.is_f64() && number.fract() == 0.0 && number.abs() < 1e15 => {
            Some((number as i64).into())
        }
        _ if value.is_null() || value == "" => None,
        _ => Some(value),
    }
}
