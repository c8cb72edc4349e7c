//! Gets the code that a consent page ends in: from the browser's visit to a loopback port or, if
//! the browser is on another machine, from the address that it failed to load.

use std::{collections::HashMap, future::pending, io, net::Ipv4Addr, time::Duration};

use axum::{Router, extract::RawQuery, http::StatusCode, routing::get};
use oauth2::url::form_urlencoded;
use tidings_core::{Person, SourceError};
use tidings_io::http::Url;
use tokio::{net::TcpListener, sync::mpsc, time::sleep};

use crate::excerpt;

const PATIENCE: Duration = Duration::from_mins(15);

const QUESTION: &str = "If the browser is on another machine, it ends on a page that does not load. \
                        Paste that page's address here:";
const NOT_OURS: &str = "That is not the address that this login ends on.";

/// The code, or why there will be none.
type Outcome = Result<String, SourceError>;

pub(super) struct Redirect {
    listener: TcpListener,
    url: Url,
}

impl Redirect {
    /// Listens on a free loopback port. `host` is how the provider wants loopback spelled.
    pub(super) async fn listen(host: &str) -> Result<Self, SourceError> {
        let listen = async {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
            let url = format!("http://{host}:{}", listener.local_addr()?.port());
            Ok(Self { listener, url: url.parse().map_err(io::Error::other)? })
        };
        listen.await.map_err(cannot_listen)
    }

    pub(super) fn url(&self) -> &Url {
        &self.url
    }

    /// Waits for a redirect that carries `state`, whichever way it comes.
    pub(super) async fn code(self, state: &str, person: &dyn Person) -> Outcome {
        tokio::select! {
            outcome = visited(self.listener, state.to_owned()) => outcome,
            outcome = pasted(person, state) => outcome,
            () = sleep(PATIENCE) => Err(SourceError::Fix {
                cause: format!("nobody signed in within {} minutes", PATIENCE.as_secs() / 60),
                remedy: "start the login again".into(),
            }),
        }
    }
}

async fn visited(listener: TcpListener, state: String) -> Outcome {
    let (arrivals, mut arrived) = mpsc::unbounded_channel();
    let page =
        async move |RawQuery(query): RawQuery| match outcome(&query.unwrap_or_default(), &state)
            .map(|outcome| arrivals.send(outcome))
        {
            Some(Ok(())) => (StatusCode::OK, "You can close this page and return to the terminal."),
            _ => (StatusCode::BAD_REQUEST, NOT_OURS),
        };
    let server = axum::serve(listener, Router::new().route("/", get(page)));
    tokio::select! {
        Some(outcome) = arrived.recv() => outcome,
        Err(error) = server.into_future() => Err(cannot_listen(error)),
    }
}

async fn pasted(person: &dyn Person, state: &str) -> Outcome {
    while let Some(line) = person.ask(QUESTION).await? {
        match line.trim().split_once('?').and_then(|(_, query)| outcome(query, state)) {
            Some(outcome) => return outcome,
            None => person.tell(NOT_OURS),
        }
    }
    // Nothing more can be pasted, but a browser may still come.
    pending().await
}

/// `None` unless this is the query of our own redirect: any web page can call a loopback port.
fn outcome(query: &str, state: &str) -> Option<Outcome> {
    let without_fragment = query.split('#').next()?;
    let fields: HashMap<_, _> = form_urlencoded::parse(without_fragment.as_bytes()).collect();
    if fields.get("state")? != state {
        return None;
    }
    let Some(error) = fields.get("error") else { return Some(Ok(fields.get("code")?.to_string())) };
    let detail = fields.get("error_description").map_or("", |detail| detail);
    Some(Err(SourceError::Fix {
        cause: format!("access was not granted: {}", excerpt(&format!("{error} {detail}"))),
        remedy: "start the login again, and allow what it asks for".into(),
    }))
}

fn cannot_listen(error: io::Error) -> SourceError {
    SourceError::Retry(format!("cannot listen on loopback for the browser: {error}"))
}
