//! One client, and what it is connected by.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use async_trait::async_trait;
use rmcp::{RoleServer, model::RequestId, service::RequestContext};
use serde::Deserialize;
use tidings_core::limits;
use tidings_engine::inbox::{Inbox, Unconfirmed};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

/// The most that one request may hold: the largest file, with room for JSON to escape it.
pub(crate) const REQUEST_BYTES: usize = 4 * limits::FILE_BYTES;

pub(super) type Context = RequestContext<RoleServer>;

/// The plain polls whose replies are on their way out, by request.
#[derive(Clone, Default)]
pub(crate) struct Unsent(Arc<Mutex<HashMap<RequestId, Unconfirmed>>>);

impl Unsent {
    pub(crate) fn lock(&self) -> MutexGuard<'_, HashMap<RequestId, Unconfirmed>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The inbox under the config as it is at each request.
#[async_trait]
pub trait Served: Send + Sync {
    async fn now(&self) -> Current;
}

#[derive(Clone)]
pub struct Current {
    pub inbox: Inbox,
    /// Why the config's files cannot be used. The inbox is then under the last that could.
    pub broken: Option<String>,
}

#[async_trait]
impl Served for Inbox {
    async fn now(&self) -> Current {
        Current { inbox: self.clone(), broken: None }
    }
}

/// What a tool's reply holds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    /// Given both, one client shows a model only the JSON, which is not quoted, and another shows both.
    #[default]
    Text,
    /// The structured form too, for programs.
    Json,
}

#[derive(Clone)]
pub(crate) struct Handler {
    pub(crate) served: Arc<dyn Served>,
    pub(crate) format: Format,
    pub(crate) unsent: Unsent,
    pub(crate) line: Line,
}

impl Handler {
    pub(super) async fn current(&self) -> Current {
        let Current { inbox, broken } = self.served.now().await;
        let is_on_stdio = !matches!(self.line, Line::Http(_));
        Current {
            inbox: if is_on_stdio { inbox.stopped_by(self.line.ended()) } else { inbox },
            broken,
        }
    }

    /// The inbox, for what reads it by no tool.
    pub(super) async fn reading(&self) -> tidings_engine::Result<Inbox> {
        let inbox = self.current().await.inbox;
        inbox.scope().require_free_reading().map(|()| inbox)
    }
}

/// What the client is connected by, which decides how it can be told of news.
#[derive(Clone)]
pub(crate) enum Line {
    /// One request, with its `Mcp-Name` header.
    Http(Option<String>),
    Stdio(Subscribed, CancellationToken),
    Channel(CancellationToken),
}

impl Line {
    /// Cancelled when the input has ended. A request that stays open would else hold up the exit.
    pub(super) fn ended(&self) -> CancellationToken {
        match self {
            Self::Stdio(_, ended) | Self::Channel(ended) => ended.clone(),
            Self::Http(_) => CancellationToken::new(),
        }
    }
}

/// The subscriptions of the older protocol, by address. They last as long as the connection.
#[derive(Clone, Default)]
pub(crate) struct Subscribed(pub(super) Arc<Mutex<HashMap<String, AbortOnDropHandle<()>>>>);
