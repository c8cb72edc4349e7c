//! An HTTP server on loopback that answers from a closure, and fails the test if it is surprised.

use std::{collections::BTreeMap, future::pending, sync::Arc};

use axum::{
    Router,
    body::Bytes,
    extract::State,
    http::{HeaderMap, request::Parts},
    response::Response,
    serve::ListenerExt,
};
use serde_json::Value;
use tokio::{net::TcpListener, sync::watch, task::JoinHandle};

/// Stops when dropped, and panics then if a request was [`Answer::Unexpected`].
pub struct FakeHttp {
    url: String,
    shared: Arc<Shared>,
    server: JoinHandle<()>,
}

#[derive(Debug, Clone)]
pub struct Request {
    pub method: String,
    /// As it was sent, still percent-encoded.
    pub path: String,
    pub query: BTreeMap<String, String>,
    /// The query with its repeats, in order.
    pub pairs: Vec<(String, String)>,
    pub body: Vec<u8>,
    headers: HeaderMap,
}

pub enum Answer {
    Reply(Reply),
    /// Never answers, and leaves the connection open.
    Stall,
    /// Fails the test with this reason.
    Unexpected(String),
}

#[derive(Debug, Clone)]
pub struct Reply {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: Vec<u8>,
}

struct Shared {
    handler: Box<dyn Fn(&Request) -> Answer + Send + Sync>,
    log: watch::Sender<Log>,
}

#[derive(Default)]
struct Log {
    requests: Vec<Request>,
    surprises: Vec<String>,
    has_stalled: bool,
}

impl FakeHttp {
    pub async fn start(handler: impl Fn(&Request) -> Answer + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let listener = listener.tap_io(|socket| socket.set_nodelay(true).unwrap());
        let shared = Arc::new(Shared { handler: Box::new(handler), log: watch::Sender::default() });
        let router = Router::new().fallback(serve).with_state(shared.clone());
        let server = tokio::spawn(async { axum::serve(listener, router).await.unwrap() });
        Self { url, shared, server }
    }

    /// `http://127.0.0.1:<port>`, with no slash at the end.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The requests that came since the last call, oldest first.
    pub fn take_requests(&self) -> Vec<Request> {
        let mut requests = Vec::new();
        self.shared.log.send_modify(|log| requests = std::mem::take(&mut log.requests));
        requests
    }

    /// Returns once a request has stalled.
    pub async fn stalled(&self) {
        self.shared.log.subscribe().wait_for(|log| log.has_stalled).await.unwrap();
    }
}

impl Drop for FakeHttp {
    fn drop(&mut self) {
        self.server.abort();
        let surprises = self.shared.log.borrow().surprises.join("\n");
        assert!(surprises.is_empty() || std::thread::panicking(), "unexpected:\n{surprises}");
    }
}

async fn serve(State(shared): State<Arc<Shared>>, head: Parts, body: Bytes) -> Response {
    let query = head.uri.query().unwrap_or_default().as_bytes();
    let request = Request {
        method: head.method.to_string(),
        path: head.uri.path().to_owned(),
        query: decode(query),
        pairs: form_urlencoded::parse(query).into_owned().collect(),
        body: body.into(),
        headers: head.headers,
    };
    let answer = (shared.handler)(&request);
    shared.log.send_modify(|log| log.requests.push(request));
    let reply = match answer {
        Answer::Reply(reply) => reply,
        Answer::Stall => {
            shared.log.send_modify(|log| log.has_stalled = true);
            pending().await
        }
        Answer::Unexpected(reason) => {
            let surprise = format!("{} {}: {reason}", head.method, head.uri);
            // Printed too, since the test may well fail on its consequences first.
            eprintln!("unexpected: {surprise}");
            shared.log.send_modify(|log| log.surprises.push(surprise));
            Reply::new(501, reason)
        }
    };
    let response = Response::builder().status(reply.status);
    let response = reply.headers.into_iter().fold(response, |r, (name, v)| r.header(name, v));
    response.body(reply.body.into()).unwrap()
}

fn decode(form: &[u8]) -> BTreeMap<String, String> {
    form_urlencoded::parse(form).into_owned().collect()
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    pub fn param(&self, name: &str) -> Option<&str> {
        self.query.get(name).map(String::as_str)
    }

    /// The body, read as an HTML form.
    pub fn form(&self) -> BTreeMap<String, String> {
        decode(&self.body)
    }
}

impl Reply {
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { status, headers: Vec::new(), body: body.into() }
    }

    pub fn json(status: u16, body: &Value) -> Self {
        Self::new(status, body.to_string()).header("content-type", "application/json")
    }

    pub fn header(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }
}

impl From<Reply> for Answer {
    fn from(reply: Reply) -> Self {
        Self::Reply(reply)
    }
}
