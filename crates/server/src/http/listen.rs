//! Accepts connections until told to stop.

use std::time::Duration;

use axum::{Router, serve::Listener};
use hyper::{
    Request,
    body::Incoming,
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::net::TcpListener;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::wire::{LastReply, Wire};

/// How long a connection may take over a request's headers, or stay idle between requests.
const HEADER_DEADLINE: Duration = Duration::from_mins(2);
/// How long requests under way may take to finish once `stopping` is cancelled.
const LAST_WAIT: Duration = Duration::from_secs(5);

/// Serves HTTP/1.1. It is not `axum::serve`, which would wait forever for a request's headers.
pub async fn listen(mut listener: TcpListener, router: Router, stopping: CancellationToken) {
    let connections = TaskTracker::new();
    while let Some((socket, _)) =
        stopping.run_until_cancelled(Listener::accept(&mut listener)).await
    {
        let (routes, stopping) = (TowerToHyperService::new(router.clone()), stopping.clone());
        let last_reply = LastReply::default();
        let of_connection = last_reply.clone();
        let service = service_fn(move |mut request: Request<Incoming>| {
            of_connection.take();
            request.extensions_mut().insert(of_connection.clone());
            routes.call(request)
        });
        connections.spawn(async move {
            if let Err(error) = socket.set_nodelay(true) {
                tracing::debug!("replies on one connection may be delayed: {error}");
            }
            let mut http = http1::Builder::new();
            http.timer(TokioTimer::new()).header_read_timeout(HEADER_DEADLINE);
            let mut connection = std::pin::pin!(
                http.serve_connection(TokioIo::new(Wire::new(socket, last_reply)), service)
                    .with_upgrades()
            );
            let served = match stopping.run_until_cancelled(connection.as_mut()).await {
                Some(served) => served,
                None => {
                    connection.as_mut().graceful_shutdown();
                    connection.await
                }
            };
            if let Err(error) = served {
                tracing::debug!("a connection ended: {error}");
            }
        });
    }
    drop(listener);
    connections.close();
    if tokio::time::timeout(LAST_WAIT, connections.wait()).await.is_err() {
        tracing::warn!("cutting off {} unfinished requests", connections.len());
    }
}
