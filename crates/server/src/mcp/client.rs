//! One client, and what it is connected by.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use rmcp::{RoleServer, model::RequestId, service::RequestContext};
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

#[derive(Clone)]
pub(crate) struct Handler {
    pub(crate) inbox: Inbox,
    pub(crate) unsent: Unsent,
    pub(crate) line: Line,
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
