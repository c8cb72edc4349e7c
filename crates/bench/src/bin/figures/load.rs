//! Many HTTP clients that each send one request after another.
//!
//! They share their cores with the daemon, and a full client would take a fifth of those. So these
//! only write bytes, and read an answer far enough to see that it is a 200.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

use futures::future::join_all;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
};

use crate::support::Api;

pub(crate) const CLIENTS: usize = 64;
/// Long enough for the search index to be at work beside the pushes.
const TIME: Duration = Duration::from_secs(5);

/// Requests a second. `route` is a method and a path, and each body is sent once.
pub(crate) async fn rate<'a>(api: &Api, route: &str, body: impl Fn(usize) -> &'a str) -> f64 {
    let (address, token) = (api.url.trim_start_matches("http://"), &api.token);
    let head = format!("{route} HTTP/1.1\r\nHost: {address}\r\nAuthorization: Bearer {token}");
    let (started, requests) = (Instant::now(), Cell::new(0));
    let client = async |_| {
        let mut stream = BufReader::new(TcpStream::connect(address).await.unwrap());
        while started.elapsed() < TIME {
            let body = body(requests.replace(requests.get() + 1));
            let request = format!("{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len());
            stream.write_all(request.as_bytes()).await.unwrap();
            read_success(&mut stream).await;
        }
    };
    join_all((0..CLIENTS).map(client)).await;
    requests.get() as f64 / started.elapsed().as_secs_f64()
}

async fn read_success(stream: &mut BufReader<TcpStream>) {
    let head = read_through(stream, "\r\n\r\n").await;
    assert!(head.starts_with("HTTP/1.1 200 "), "{head}");
    if let Some(length) = head.lines().find_map(|line| line.strip_prefix("content-length: ")) {
        stream.read_exact(&mut vec![0; length.parse().unwrap()]).await.unwrap();
    } else {
        // A poll's answer comes in chunks. Its JSON has no line end that could pass for the last one.
        read_through(stream, "\r\n0\r\n\r\n").await;
    }
}

async fn read_through(stream: &mut BufReader<TcpStream>, end: &str) -> String {
    let mut text = String::new();
    while !text.ends_with(end) {
        assert_ne!(stream.read_line(&mut text).await.unwrap(), 0, "the daemon hung up");
    }
    text
}
