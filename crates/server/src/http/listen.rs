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
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::TcpListener;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::error::ApiError;
use super::wire::{LastReply, Wire};

/// How long a connection may take over a request's headers, or stay idle between requests.
const HEADER_DEADLINE: Duration = Duration::from_mins(2);
/// How long requests under way may take to finish once `stopping` is cancelled.
const LAST_WAIT: Duration = Duration::from_secs(5);

const MOST_FILES: u64 = 65_536;

/// Serves HTTP/1.1. It is not `axum::serve`, which would wait forever for a request's headers.
pub async fn listen(mut listener: TcpListener, router: Router, stopping: CancellationToken) {
    let (connections, most) = (TaskTracker::new(), raise_file_limit() / 4 * 3);
    let refusing = Router::new()
        .fallback(async || ApiError::unavailable("too many connections are open; try again later"));
    while let Some((socket, _)) =
        stopping.run_until_cancelled(Listener::accept(&mut listener)).await
    {
        // The rest of the files that may be open are for the store, the sources and the jobs.
        let is_admitted = (connections.len() as u64) < most;
        let routes =
            TowerToHyperService::new(if is_admitted { &router } else { &refusing }.clone());
        let stopping = stopping.clone();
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
            http.timer(TokioTimer::new()).keep_alive(is_admitted).header_read_timeout(
                if is_admitted { HEADER_DEADLINE } else { Duration::from_secs(1) },
            );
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

/// Returns how many files may be open. Services start with a limit that a thousand waiting readers would reach.
fn raise_file_limit() -> u64 {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let (current, wanted) =
        (current.unwrap_or(u64::MAX), maximum.unwrap_or(u64::MAX).min(MOST_FILES));
    // macOS takes less than it says.
    let is_granted = |&files: &u64| {
        files > current
            && setrlimit(Resource::Nofile, Rlimit { current: Some(files), maximum }).is_ok()
    };
    [wanted, 10_240].into_iter().find(is_granted).unwrap_or(current)
}
