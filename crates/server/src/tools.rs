//! The one table of tools. MCP, HTTP and the command line all call through it.

use std::{fmt::Display, sync::LazyLock};

use futures::{FutureExt, future::BoxFuture};
use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tidings_core::text;
use tidings_engine::{
    Error, Result,
    inbox::{Inbox, Poll, Unconfirmed},
};

use crate::{
    access::{Caller, Can},
    schema::{self, Object},
};

/// In the order in which they are listed. Agents pay for every word here.
pub static TOOLS: LazyLock<Vec<Tool>> = LazyLock::new(|| {
    vec![
        Tool::new("list_sources", Effect::Reads, "List sources with their unread counts and health.", |inbox, args| async move {
            Ok((inbox.list_sources(args).await?, None))
        }),
        Tool::new("poll_source", Effect::Consumes, "Take a source's unread messages. They count as read unless leased.", |inbox, args| async move {
            inbox.poll(args).await
        })
        .requiring("source"),
        Tool::new("poll_all_sources", Effect::Consumes, "Take unread messages from all sources, up to limit from each. They count as read unless leased.", |inbox, args: Poll| async move {
            inbox.poll(Poll { limit_is_per_source: true, ..args }).await
        })
        .without("source"),
        Tool::new("ack_messages", Effect::Settles, "Acknowledge a leased poll, so that its messages do not return.", |inbox, args| async move {
            Ok((inbox.ack(args).await?, None))
        }),
        Tool::new("read_source", Effect::Reads, "Browse stored messages, newest first, marking nothing as read.", |inbox, args| async move {
            Ok((inbox.read(args).await?, None))
        }),
        Tool::new("search_messages", Effect::Reads, "Search stored messages, newest first.", |inbox, args| async move {
            Ok((inbox.search(args).await?, None))
        }),
        Tool::new("get_message", Effect::Reads, "Read one message, or the next page of a truncated one.", |inbox, args| async move {
            Ok((inbox.get_message(args).await?, None))
        }),
        Tool::new("sync_status", Effect::Reads, "Show each source's last run, error and remedy.", |inbox, args| async move {
            Ok((inbox.sync_status(args).await?, None))
        }),
        Tool::new("control_source", Effect::Controls, "Pause or resume a source, or pull from it now.", |inbox, args| async move {
            Ok((inbox.control(args).await?, None))
        }),
    ]
});

/// What a call does, from which its annotations and the permission it needs follow.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effect {
    Reads,
    /// Moves a position, so that calling again gives something else.
    Consumes,
    /// Changes something, but only the first time.
    Settles,
    /// Acts on sources, which may dial out.
    Controls,
}

type Call = Box<dyn Fn(Inbox, Value) -> BoxFuture<'static, Result<Reply>> + Send + Sync>;

pub struct Tool {
    pub name: &'static str,
    pub description: &'static str,
    pub(crate) effect: Effect,
    pub(crate) input: Object,
    pub(crate) output: Object,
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
pub fn offered<'a>(
    caller: &'a Caller,
    inbox: &'a Inbox,
) -> impl Iterator<Item = &'static Tool> + 'a {
    let has_work = |tool: &Tool| {
        tool.effect != Effect::Controls || inbox.visible().any(|source| source.dials_out())
    };
    TOOLS.iter().filter(move |tool| caller.can(tool.needs()) && has_work(tool))
}

pub fn find(name: &str) -> Result<&'static Tool> {
    TOOLS.iter().find(|tool| tool.name == name).ok_or_else(|| {
        let names: Vec<&str> = TOOLS.iter().map(|tool| tool.name).collect();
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
            call: Box::new(call),
        }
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
        if self.effect == Effect::Controls { Can::Control } else { Can::Read }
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
        caller.require(self.needs())?;
        let arguments: Object =
            arguments.into_iter().filter_map(|(name, value)| Some((name, tidy(value)?))).collect();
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
fn tidy(value: Value) -> Option<Value> {
    match value.as_f64() {
        Some(number) if value.is_f64() && number.fract() == 0.0 && number.abs() < 1e15 => {
            Some((number as i64).into())
        }
        _ if value.is_null() || value == "" => None,
        _ => Some(value),
    }
}
