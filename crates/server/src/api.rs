//! The HTTP API. [`routes`] is all of it.

mod agents;
mod approvals;
pub(crate) mod error;
mod events;
pub(crate) mod guard;
mod hooks;
mod listen;
mod messages;
mod metrics;
mod overview;
pub(crate) mod table;

use std::sync::Arc;

use axum::{
    Json, Router,
    body::{Body, Bytes},
    http::{HeaderMap, Method},
    middleware, routing,
};
use futures::future::BoxFuture;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tidings_core::{MailBodies, Secret};
use tidings_engine::{Engine, SourceSpec, inbox::Inbox, intake::RunReport};
use tidings_store::StoreError;
use tokio::sync::{Mutex, watch};
use tokio_util::sync::CancellationToken;

pub use self::listen::listen;
use self::{
    error::{ApiError, Result},
    table::{Needs, Table},
};
use crate::access::{Caller, Can};

/// What the API serves. A reload replaces it whole.
#[derive(Clone)]
pub struct Site {
    pub engine: Engine,
    pub operator_token: Secret,
    /// The host names by which it may be reached, besides `localhost` and plain addresses.
    pub allowed_hosts: Vec<String>,
    /// Opens a raw mail, for the pages.
    pub mail_bodies: fn(&[u8]) -> MailBodies,
}

pub struct App {
    pub site: watch::Receiver<Site>,
    /// Loads the config again, or says why it did not.
    pub reload: Box<dyn Fn() -> BoxFuture<'static, Result<(), String>> + Send + Sync>,
    /// Ends long polls and event streams, so that they do not hold up a shutdown.
    pub stopping: CancellationToken,
}

impl App {
    /// Starts a run of a source, which goes on if the client stops waiting for it.
    pub(crate) fn sync(
        &self,
        engine: &Engine,
        source: &SourceSpec,
    ) -> impl Future<Output = Result<RunReport>> + use<> {
        let (engine, source) = (engine.clone(), source.clone());
        let run = async move { engine.sync(&source, &|_, _| ()).await };
        let run = tokio::spawn(self.stopping.clone().run_until_cancelled_owned(run));
        async { Ok(run.await.map_err(StoreError::from)?.ok_or_else(ApiError::stopping)??) }
    }
}

/// One authenticated request.
struct Call {
    app: Arc<App>,
    caller: Caller,
    inbox: Inbox,
    headers: HeaderMap,
    /// Unread until a handler asks for it.
    body: Mutex<Body>,
}

impl Call {
    fn engine(&self) -> &Engine {
        self.inbox.engine()
    }

    async fn body(&self, max_bytes: usize) -> Result<Bytes> {
        guard::read_body(&self.headers, std::mem::take(&mut *self.body.lock().await), max_bytes)
            .await
    }
}

fn routes() -> Table {
    let [read, control, approve] = [Can::Read, Can::Control, Can::Approve].map(Needs::Can);
    Table::default()
        .add(
            Method::GET,
            "/api/sources/messages",
            read,
            "List messages by timestamp, newest first",
            messages::list,
        )
        .add(
            Method::DELETE,
            "/api/sources/messages",
            Needs::Operator,
            "Delete stored messages",
            messages::purge,
        )
        .add(
            Method::GET,
            "/api/sources/messages/{source}/{*id}",
            read,
            "Get a record's newest revision",
            messages::get,
        )
        .add(
            Method::POST,
            "/api/sources/{source}/messages",
            Needs::Can(Can::Push),
            "Push a record, or an array of them",
            messages::push,
        )
        .with_body::<messages::Pushed>()
        .add(
            Method::GET,
            "/api/sources/overview",
            read,
            "Sizes and recent runs of each source",
            overview::overview,
        )
        .add(Method::GET, "/api/sources/runs", read, "The run log, newest first", overview::runs)
        .add(Method::GET, "/api/sources/stats", read, "Totals of recent runs", overview::stats)
        .add(
            Method::GET,
            "/api/sources/consumers",
            read,
            "Each consumer's place in each source",
            overview::consumers,
        )
        .add(
            Method::GET,
            "/api/sources/health",
            read,
            "The health of each source",
            overview::health,
        )
        .add(
            Method::POST,
            "/api/sources/{source}/sync",
            control,
            "Run one source now",
            overview::sync,
        )
        .add(
            Method::POST,
            "/api/sources/sync-all",
            control,
            "Run every pull source now",
            overview::sync_all,
        )
        .add(
            Method::GET,
            "/api/events",
            read,
            "Follow new messages as server-sent events",
            events::follow,
        )
        .add(
            Method::GET,
            "/api/approvals",
            approve,
            "The edits that wait for a person",
            approvals::list,
        )
        .add(
            Method::POST,
            "/api/approvals/{id}/approve",
            approve,
            "Apply an edit",
            approvals::approve,
        )
        .add(Method::POST, "/api/approvals/{id}/deny", approve, "Refuse an edit", approvals::deny)
        .add(Method::POST, "/api/tools/{name}", Needs::Token, "Call a tool", agents::tool)
        .add(
            Method::POST,
            "/api/reload",
            Needs::Operator,
            "Load the config again, all or nothing",
            reload,
        )
        .add(Method::GET, "/metrics", read, "Prometheus metrics", metrics::metrics)
        .add(Method::GET, "/openapi.json", Needs::Token, "This document", openapi)
        .add(
            Method::GET,
            "/healthz",
            Needs::Nothing,
            "Whether this node can reach its store",
            healthz,
        )
}

pub fn router(app: App) -> Router {
    let app = Arc::new(app);
    routes()
        .into_router()
        .route("/mcp", routing::any(agents::mcp))
        .route("/mcp/v1", routing::any(agents::mcp))
        .merge(crate::web::router())
        .fallback(async || ApiError::no_route())
        .method_not_allowed_fallback(async || ApiError::wrong_method())
        .layer(middleware::from_fn_with_state(app.clone(), guard::check_host))
        // A signature proves the sender, by whatever name a tunnel has reached us.
        .route(
            "/hooks/{name}",
            routing::post(hooks::receive).fallback(async || ApiError::wrong_method()),
        )
        .with_state(app)
}

#[derive(Deserialize, JsonSchema)]
struct NoParams {}

#[derive(Serialize, JsonSchema)]
struct Status {
    status: &'static str,
}

async fn healthz(call: Call, _: NoParams) -> Result<Json<Status>> {
    // Anyone may ask, so the cause, which names the database, is not given.
    call.engine()
        .store()
        .head()
        .await
        .map_err(|_| ApiError::unavailable("the store is unavailable"))?;
    Ok(Json(Status { status: "ok" }))
}

async fn openapi(_: Call, _: NoParams) -> Result<Json<serde_json::Value>> {
    Ok(Json(routes().document()))
}

async fn reload(call: Call, _: NoParams) -> Result<Json<Status>> {
    (call.app.reload)().await.map_err(ApiError::invalid)?;
    Ok(Json(Status { status: "reloaded" }))
}
