//! Every address that is served.

use std::sync::Arc;

use axum::{Json, Router, extract::State, middleware, routing};
use serde_json::{Value, json};

use crate::{
    http::{
        error::{ApiError, Result},
        events, guard, hooks, mcp, openapi, routes,
    },
    site::App,
};

pub fn router(app: Arc<App>) -> Router {
    let router = routes::router()
        .route("/api/events", routing::get(events::follow))
        .route("/openapi.json", routing::get(openapi::serve))
        .route("/healthz", routing::get(healthz))
        .route("/mcp", routing::any(mcp::serve))
        .route("/mcp/v1", routing::any(mcp::serve));
    #[cfg(feature = "pages")]
    let router = router.merge(crate::pages::router());
    router
        .fallback(async || ApiError::no_route())
        .method_not_allowed_fallback(async || ApiError::wrong_method())
        .layer(middleware::from_fn_with_state(app.clone(), guard::check_host))
        .with_state(app.clone())
        .merge(hooks(app))
}

/// For an address that strangers can reach.
pub fn only_hooks(app: Arc<App>) -> Router {
    hooks(app).fallback(async || ApiError::no_route())
}

/// A signature proves the sender, by whatever name a tunnel has reached us.
fn hooks(app: Arc<App>) -> Router {
    let receive = routing::post(hooks::receive).fallback(async || ApiError::wrong_method());
    Router::new()
        .route("/hooks/{name}", receive.clone())
        .route("/hooks/{name}/", receive)
        .with_state(app)
}

async fn healthz(State(app): State<Arc<App>>) -> Result<Json<Value>> {
    let engine = app.site.borrow().engine.clone();
    // Anyone may ask, so the cause, which names the database, is not given.
    engine.check_store().await.map_err(|_| ApiError::unavailable("the store is unavailable"))?;
    Ok(Json(json!({"status": "ok"})))
}
