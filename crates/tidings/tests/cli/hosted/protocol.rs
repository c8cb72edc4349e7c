//! Each end of the protocol as another implementation of the other would meet it.

use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};
use tidings_engine::SystemClock;
use tidings_fake_slack::{BOB, FakeSlack, OPS};
use tidings_io::{
    socket::{Heard, Limits, Socket, SocketError},
    tls::Trust,
};
use tidings_testkit::eventually;

use super::{Gateway, token_of};

async fn connect(gateway: &Gateway, path: &str, token: &str) -> Result<Socket, SocketError> {
    let url = format!("{}/gateway/{path}", gateway.url.replacen("http", "ws", 1)).parse().unwrap();
    let limits = Limits { silence: Duration::from_secs(30), message_bytes: 1 << 20 };
    Socket::connect_as(Some(token), &url, &Trust::default(), limits).await
}

async fn publish(gateway: &Gateway, agent: &str, receipt: &Value) -> Socket {
    let mut socket = connect(gateway, "v1/slack", &token_of(agent)).await.unwrap();
    let subscription = json!({"lists": {}, "switches": {"collects": true}});
    socket
        .send(
            json!({"type": "publish", "subscription": subscription, "receipt": receipt})
                .to_string(),
        )
        .await
        .unwrap();
    socket
}

async fn next(socket: &mut Socket, kind: &str) -> Value {
    loop {
        let Heard::Text(text) = socket.next().await.unwrap() else { continue };
        let frame: Value = serde_json::from_str(&text).unwrap();
        if frame["type"] == "delivery" && frame["parcels"] == json!([]) {
            socket
                .send(json!({"type": "acknowledge", "receipt": frame["receipt"]}).to_string())
                .await
                .unwrap();
        } else if frame["type"] == kind {
            return frame;
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn it_refuses_clearly_and_its_tokens_open_nothing_else() {
    let gateway = Gateway::start(json!({"gateway": {"agents": {"ada": {}}}}));
    let (api, token) = (&gateway.server.as_ref().unwrap().api, token_of("ada"));
    for (path, token, status, words) in [
        ("v2/github", &token, 400, "speaks v1 of the protocol"),
        ("v1/imap", &token, 404, "does not host"),
        ("v1/github", &api.token, 401, "does not know this token"),
    ] {
        let Err(SocketError::Refused { status: given, body, .. }) =
            connect(&gateway, path, token).await
        else {
            panic!("{path}")
        };
        assert!(given == status && body.contains(words), "{given} {body}");
    }
    assert_eq!(api.with_token(&token.into()).try_get("/api/sources/overview").await.0, 401);
}

#[tokio::test(flavor = "multi_thread")]
async fn only_its_own_agents_receipt_settles_a_delivery_and_silence_unsubscribes() {
    let slack = FakeSlack::start(Arc::new(SystemClock)).await;
    let agents = json!({"ada": {"slack": slack.settings(json!({}))}, "bob": {}});
    let gateway = Gateway::start(json!({"gateway": {"agents": agents, "grace_seconds": 2}}));
    let mut first = publish(&gateway, "ada", &Value::Null).await;
    eventually(async || slack.with(|world| world.greeted > 0)).await;
    slack.post(OPS, BOB, "hello");
    let delivery = next(&mut first, "delivery").await;
    assert_eq!(delivery["parcels"][0]["record"]["content"], "hello");

    next(&mut publish(&gateway, "bob", &delivery["receipt"]).await, "status").await;
    let again = next(&mut publish(&gateway, "ada", &Value::Null).await, "delivery").await;
    assert_eq!(again["parcels"][0], delivery["parcels"][0]);
    assert!(next(&mut first, "end").await.to_string().contains("taken over"));
    // As after a crash between the agent's commit and its acknowledgement.
    next(&mut publish(&gateway, "ada", &again["receipt"]).await, "status").await;
    gateway.has("ada on slack", "subscribed, with 0 records").await;

    let mut silent = connect(&gateway, "v1/slack", &token_of("ada")).await.unwrap();
    assert!(next(&mut silent, "end").await.to_string().contains("published nothing"));
    eventually(async || slack.with(|world| world.open_sockets() == 0)).await;
}
