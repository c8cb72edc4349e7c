//! The WebSocket client against a server on loopback.

use std::{future::pending, time::Duration};

use futures::{SinkExt, StreamExt};
use tidings_io::{
    socket::{Heard, Limits, Socket, SocketError},
    tls::Trust,
};
use tidings_suite::source_suite::skipping_time;
use tidings_testkit::{
    Certificates,
    fake_socket::{Connection, FakeSocket, Message, tungstenite::protocol::CloseFrame},
};
use tokio::{net::TcpListener, time::timeout};

const SILENCE: Duration = Duration::from_secs(30);

async fn connect(url: &str, trust: &Trust) -> Result<Socket, SocketError> {
    let url = format!("{url}/hunter2?key=hunter2").parse().unwrap();
    Socket::connect(&url, trust, Limits { silence: SILENCE, message_bytes: 5 }).await
}

async fn talk_to<F: Future<Output = ()> + Send + 'static>(
    serve: impl Fn(Connection) -> F + Send + Sync + 'static,
) -> (FakeSocket, Socket) {
    let server = FakeSocket::start(|_| Ok(()), move |(), connection| serve(connection)).await;
    let socket = connect(server.url(), &Trust::default()).await.unwrap();
    (server, socket)
}

/// Reading also answers pings.
async fn echo(mut connection: Connection) {
    while let Some(Ok(message)) = connection.next().await {
        if message.is_text() {
            connection.send(message).await.unwrap();
        }
    }
}

async fn ignore(_connection: Connection) {
    pending().await
}

#[tokio::test]
async fn a_message_over_the_limit_ends_the_connection() {
    let (_server, mut socket) = talk_to(echo).await;
    socket.send("12345".into()).await.unwrap();
    assert_eq!(socket.next().await, Ok(Heard::Text("12345".into())));
    socket.send("123456".into()).await.unwrap();
    let error = socket.next().await.unwrap_err();
    assert!(error.to_string().contains("too long"), "{error}");
}

#[tokio::test]
async fn a_refusal_comes_with_its_status_and_body() {
    let server = FakeSocket::start(|_| Err((400, "too old".into())), |(), peer| echo(peer)).await;
    let error = connect(server.url(), &Trust::default()).await.err().unwrap();
    let (host, body) = ("127.0.0.1".into(), "too old".into());
    assert_eq!(error, SocketError::Refused { host, status: 400, body });
}

#[tokio::test]
async fn a_close_is_told_from_a_cut() {
    let (_server, mut socket) = talk_to(async |mut connection: Connection| {
        connection.send(Message::binary("x")).await.unwrap();
        let frame = CloseFrame { code: 4004.into(), reason: "no".into() };
        connection.close(Some(frame)).await.unwrap();
    })
    .await;
    assert_eq!(socket.next().await, Ok(Heard::Life));
    let (host, reason) = ("127.0.0.1".into(), "no".into());
    assert_eq!(socket.next().await, Err(SocketError::Closed { host, code: 4004, reason }));

    let (server, mut socket) = talk_to(ignore).await;
    server.cut();
    assert!(matches!(socket.next().await, Err(SocketError::Lost { .. })));
}

#[tokio::test]
async fn a_quiet_peer_that_answers_pings_is_kept() {
    let (_server, mut socket) = talk_to(echo).await;
    for _ in 0..3 {
        skipping_time(timeout(SILENCE / 2, socket.next())).await.unwrap_err();
        skipping_time(tokio::time::sleep(SILENCE)).await;
        assert_eq!(socket.next().await, Ok(Heard::Life));
    }
}

#[tokio::test]
async fn a_silent_peer_is_given_up_however_often_the_wait_is_interrupted() {
    let (_server, mut socket) = talk_to(ignore).await;
    for _ in 0..8 {
        skipping_time(timeout(Duration::from_secs(7), socket.next())).await.unwrap_err();
    }
    let outcome = skipping_time(timeout(Duration::from_secs(7), socket.next())).await;
    let error = outcome.unwrap().unwrap_err();
    assert_eq!(error.to_string(), "no connection to 127.0.0.1: it was silent for 60 s");
}

#[tokio::test]
async fn a_handshake_has_a_deadline() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("ws://{}", listener.local_addr().unwrap());
    let error = skipping_time(connect(&url, &Trust::default())).await.err().unwrap();
    assert_eq!(error.to_string(), "no connection to 127.0.0.1: gave up after 20 s");
}

#[tokio::test]
async fn tls_is_verified() {
    let certificates = Certificates::issued();
    let (listener, tls) =
        (TcpListener::bind("127.0.0.1:0").await.unwrap(), certificates.acceptor());
    let url = format!("wss://{}", listener.local_addr().unwrap());
    let server = tokio::spawn(async move {
        tls.accept(listener.accept().await.unwrap().0).await.unwrap_err();
        let stream = tls.accept(listener.accept().await.unwrap().0).await.unwrap();
        let mut connection = tokio_tungstenite::accept_async(stream).await.unwrap();
        connection.send(Message::text("hi")).await.unwrap();
    });

    let error = connect(&url, &Trust::default()).await.err().unwrap().to_string();
    assert!(error.contains("certificate") && !error.contains("hunter2"), "{error}");
    let trust = Trust::ca_file(&certificates.ca_file()).unwrap();
    assert_eq!(connect(&url, &trust).await.unwrap().next().await, Ok(Heard::Text("hi".into())));
    server.await.unwrap();
}
