use std::{fmt, time::Duration};

use serde_json::Value;
use tidings_engine::{
    Engine,
    access::Scope,
    inbox::{Ack, Inbox, Page, Poll},
};
use tidings_ops::table;
use tidings_server::mcp;

use super::{
    error::{Error, ErrorKind, Public, Result},
    message::Message,
};

const LEASE: Duration = Duration::from_mins(30);

/// The inbox as one agent has it. Made by [`Tidings::agent`](crate::Tidings::agent).
#[derive(Clone)]
pub struct Agent {
    pub(super) inbox: Inbox,
}

/// Messages that come back after 30 minutes unless they are acknowledged.
///
/// Its `Display` is the text to give a model: within 8,000 tokens, with the blocks that the messages
/// refer to, and framed so that no sender can pass for Tidings.
#[must_use = "the messages come back unless this is acknowledged"]
pub struct Delivery {
    inbox: Inbox,
    page: Page,
    messages: Vec<Message>,
}

impl Agent {
    pub(super) fn new(engine: &Engine, name: &str) -> Result<Self> {
        let scope = Scope::agent(name, Some(name.to_owned()), None).public()?;
        Ok(Self { inbox: engine.inbox(scope) })
    }

    /// Takes what is unread in the agent's sources, waiting up to an hour if there is nothing yet.
    pub async fn poll(&self, wait: Duration) -> Result<Delivery> {
        let poll = Poll {
            wait_seconds: Some(wait.as_secs_f64()),
            lease_seconds: Some(LEASE.as_secs_f64()),
            ..Poll::default()
        };
        let (page, news) = self.inbox.poll(poll).await.public()?;
        if let Some(news) = news {
            news.settle(true).await;
        }
        Ok(Delivery {
            inbox: self.inbox.clone(),
            messages: page.messages.iter().cloned().map(Message::of).collect(),
            page,
        })
    }

    /// The tools that the agent is offered: each one's name, description and schema of arguments.
    pub fn tools(&self) -> Vec<(&'static str, &'static str, Value)> {
        table::offered(&self.inbox)
            .map(|tool| (tool.name, tool.summary, tool.input.clone().into()))
            .collect()
    }

    /// Calls a tool, built in or a source's own, and returns its structured result.
    pub async fn call(&self, tool: &str, arguments: Value) -> Result<Value> {
        let Value::Object(arguments) = arguments else {
            return Err(Error::new(
                ErrorKind::Invalid,
                format!("the arguments of {tool} must be a JSON object"),
            ));
        };
        let mut reply =
            table::tool(&self.inbox, tool).public()?.call(&self.inbox, arguments).await.public()?;
        if let Some(poll) = reply.unconfirmed.take() {
            poll.settle(true).await;
        }
        Ok(reply.data())
    }

    /// Serves those tools over MCP on standard input and output, until the input ends.
    pub async fn serve_mcp(&self) -> Result<()> {
        mcp::serve_stdio(std::sync::Arc::new(self.inbox.clone()), mcp::Format::Text).await.public()
    }
}

impl Delivery {
    /// Oldest first. There are none if the wait ran out.
    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    /// What else the agent should know, such as that a source is failing or messages have expired.
    pub fn notices(&self) -> &[String] {
        &self.page.notices
    }

    /// Marks the messages as read.
    pub async fn acknowledge(self) -> Result<()> {
        let Some(receipt) = self.page.receipt else { return Ok(()) };
        self.inbox.ack(Ack { receipt }).await.map(drop).public()
    }
}

impl fmt::Display for Delivery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut page = self.page.clone();
        // Acknowledging is the program's business, not the model's.
        page.receipt = None;
        page.fmt(f)
    }
}
