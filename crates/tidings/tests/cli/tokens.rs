use reqwest::Method;
use serde_json::json;

use crate::{
    http::events_until,
    support::{Api, Home, McpClient, each, record},
};

#[tokio::test]
async fn a_token_sees_nothing_of_other_sources_by_any_route() {
    let push = json!({"type": "push"});
    let home = Home::with(&json!({"sources": {"work": push, "work:secret": push, "secret": push}}));
    let server = home.serve();
    let api = server.api.with_token(
        &home.json(&["token", "create", "bot", "--sources", "work", "--can", "read,push,control"])
            ["token"],
    );
    let mut stream = api.request(Method::GET, "/api/events").send().await.unwrap();
    home.push("secret", ["the secret word"]);
    home.push("work:secret", ["a secret word"]);
    home.push("work", ["a plain word"]);
    let theirs = home.json(&["poll", "secret", "--lease", "600"]);

    let mut seen = events_until(&mut stream, "plain").await + &api.text("/metrics").await;
    for path in [
        "messages",
        "messages?source=*",
        "messages?before_seq=1",
        "overview",
        "runs",
        "stats",
        "consumers",
        "health",
        "runs?source=typo",
    ] {
        seen += &api.text(&format!("/api/sources/{path}")).await;
    }
    let mut client = McpClient::http("auto", &api);
    for (tool, arguments) in [
        ("list_sources", json!({"consumer": "new"})),
        ("poll_all_sources", json!({})),
        ("poll_source", json!({"source": "*"})),
        ("read_source", json!({})),
        ("search_messages", json!({"query": "word"})),
        ("get_message", json!({"seq": 1})),
        ("sync_status", json!({})),
    ] {
        seen += &api.try_post(&format!("/api/tools/{tool}"), arguments.clone()).await.1.to_string();
        client.send(tool, arguments);
        seen += &client.receive().to_string();
    }
    assert!(seen.contains("plain") && !seen.contains("secret"), "{seen}");
    assert!(seen.contains("starts after 1 earlier message."));
    assert_eq!(api.get("/api/sources/overview").await["total_messages"], 1);
    assert_eq!(api.try_get("/api/sources/messages/secret/the%20secret%20word").await.0, 404);
    assert_eq!(api.try_post("/api/sources/secret/messages", record("x")).await.0, 404);
    assert_eq!(
        api.post("/api/tools/ack_messages", json!({"receipt": theirs["receipt"]})).await["acknowledged"],
        0
    );

    home.json(&["token", "revoke", "bot"]);
    assert_eq!(api.try_get("/api/sources/overview").await.0, 401);
    home.push("work", ["after the revocation"]);
    assert!(!events_until(&mut stream, "revoked").await.contains("revocation"));
}

#[tokio::test]
async fn a_token_does_only_what_it_can_as_its_own_consumer() {
    let home = Home::with(&json!({"consumers": {"own": {}}}));
    let server = home.serve();
    let create = |arguments: &[&str]| {
        server.api.with_token(&home.json(&[&["token", "create"], arguments].concat())["token"])
    };
    let (reader, pusher) =
        (create(&["reader", "--consumer", "own"]), create(&["pusher", "--can", "push"]));
    pusher
        .post("/api/sources/local/messages", json!({"id": "1", "content": "hid\u{200B}den"}))
        .await;

    for (api, method, path) in [
        (&pusher, Method::GET, "/api/sources/messages"),
        (&pusher, Method::POST, "/api/tools/read_source"),
        (&reader, Method::POST, "/api/sources/local/messages"),
        (&reader, Method::POST, "/api/sources/sync-all"),
        (&reader, Method::POST, "/api/tools/control_source"),
        (&reader, Method::DELETE, "/api/sources/messages"),
        (&reader, Method::POST, "/api/reload"),
        (&reader, Method::GET, "/api/sources/consumers?consumer=inbox"),
    ] {
        assert_eq!(Api::send(api.request(method, path)).await.0, 403, "{path}");
    }
    assert_eq!(
        reader.try_post("/api/tools/poll_all_sources", json!({"consumer": "inbox"})).await.0,
        403
    );
    assert_eq!(
        each(&reader.post("/api/tools/poll_all_sources", json!({})).await["messages"], "/content"),
        ["hidden"]
    );
    let consumers = &server.api.get("/api/sources/consumers").await["consumers"];
    assert_eq!([each(consumers, "/unread"), each(consumers, "/leased")], [["1", "0"], ["0", "0"]]);

    let path = "/api/sources/messages/local/1";
    assert!(
        reader.get(path).await["raw_content"].is_null()
            && server.api.get(path).await["raw_content"].is_string()
    );
    let stored = ["tidings.db", "tidings.db-wal"]
        .map(|name| std::fs::read(home.path(name)).unwrap())
        .concat();
    assert!(!String::from_utf8_lossy(&stored).contains(&reader.token[16..]));
}
