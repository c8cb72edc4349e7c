use reqwest::Method;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::support::{Api, Home, each, record};

fn keys(object: &Value) -> Vec<&str> {
    object.as_object().unwrap().keys().map(String::as_str).collect()
}

#[track_caller]
fn has_fields(object: &Value, fields: &str) {
    assert!(
        fields.split(' ').all(|field| keys(object).contains(&field)),
        "{object} lacks some of: {fields}"
    );
}

#[tokio::test]
async fn the_source_routes_answer_with_nerves_fields() {
    let home =
        Home::with(&json!({"sources": {"ci": {"type": "push", "deny": {"branch": "main"}}}}));
    let server = home.serve();
    let api = &server.api;
    let records = json!([record("a/b c"), {"content": "x", "metadata": {"branch": "main"}}]);
    let stored = api.post("/api/sources/ci/messages", records).await;
    assert_eq!((&stored["records_ingested"], &stored["records_dropped"]), (&json!(1), &json!(1)));

    let totals = "runs fetched processed errors last_run_at";
    for (path, pointer, fields) in [
        (
            "messages?source=ci",
            "/messages/0",
            "id source record_type summary timestamp run_session_id created_at",
        ),
        ("messages/ci/a%2Fb%20c", "", "content processed_content metadata expires_at raw_content"),
        ("overview", "", "total_messages total_storage_bytes"),
        (
            "overview",
            "/sources/ci",
            "message_count storage_bytes cursor last_run_at last_error stats_24h",
        ),
        ("overview", "/sources/ci/stats_1h", totals),
        ("stats?hours=999", "/stats/ci", totals),
        ("runs", "/runs/0", "id source ran_at records_fetched records_processed error session_id"),
        (
            "consumers?consumer=inbox",
            "/consumers/0",
            "consumer source cursor_seq session_id updated_at expires_at unread",
        ),
        (
            "health",
            "/health/ci",
            "state consecutive_failures last_error last_error_at last_success_at backoff_until",
        ),
    ] {
        has_fields(
            api.get(&format!("/api/sources/{path}")).await.pointer(pointer).unwrap(),
            fields,
        );
    }
    has_fields(&api.post("/api/sources/ci/sync", json!({})).await, "source records_ingested error");
    assert_eq!(api.post("/api/sources/sync-all", json!({})).await, json!({"results": {}}));
    let metrics = api.text("/metrics").await;
    assert!(
        metrics.contains("tidings_dropped_total{source=\"ci\"} 1\n")
            && metrics.contains("tidings_unread{consumer=\"inbox\",source=\"ci\"} 1\n")
    );
    has_fields(
        &api.get("/openapi.json").await["paths"],
        "/api/tools/poll_source /api/sources/messages/{source}/{id}",
    );

    assert_eq!(
        Api::send(api.request(Method::DELETE, "/api/sources/messages")).await,
        (200, json!({"deleted": 1}))
    );
    assert!(
        api.post("/api/tools/poll_all_sources", json!({})).await["notices"][0]
            .as_str()
            .unwrap()
            .contains("expired unread")
    );
}

#[tokio::test]
async fn paging_skips_no_message_that_shares_a_timestamp() {
    let home = Home::empty();
    let server = home.serve();
    let records: Vec<Value> = (0..7).map(|n| json!({"id": n, "content": "x", "timestamp": format!("2026-01-0{}T00:00:00Z", 2 - n / 5)})).collect();
    server.api.post("/api/sources/local/messages", records.into()).await;

    let (mut ids, mut query) = (Vec::new(), String::new());
    loop {
        let page = server.api.get(&format!("/api/sources/messages?limit=2{query}")).await;
        ids.extend(each(&page["messages"], "/id"));
        let last = page["messages"].as_array().unwrap().last().unwrap();
        query =
            format!("&before={}&before_seq={}", last["timestamp"].as_str().unwrap(), last["seq"]);
        if page["has_more"] == false {
            break;
        }
    }
    assert_eq!(ids, ["4", "3", "2", "1", "0", "6", "5"]);
    assert_eq!(
        each(
            &server.api.get("/api/sources/messages?before=2026-01-02T00:00:00+00:00").await["messages"],
            "/id"
        ),
        ["6", "5"]
    );
}

#[tokio::test]
async fn every_refusal_is_json_that_names_its_cause() {
    let home = Home::with(&json!({"allowed_hosts": ["inbox.example.net"]}));
    let server = home.serve();
    let api = &server.api;
    let (get, post) =
        (|path| api.request(Method::GET, path), |path| api.request(Method::POST, path));
    let push = "/api/sources/local/messages";
    for (request, status, cause) in [
        (api.with_token(&json!("guess")).request(Method::GET, "/metrics"), 401, "unknown"),
        (api.with_token(&json!("")).request(Method::POST, "/mcp"), 401, "Bearer"),
        (get("/healthz").header("host", "rebound.example"), 403, "allowed_hosts"),
        (post(push).header("origin", "https://page.example"), 403, "origin"),
        (post(push).header("origin", "null"), 403, "origin"),
        (get("/nothing"), 404, "/openapi.json"),
        (get(push), 405, "method"),
        (get("/api/sources/messages?limit=many"), 400, "limit"),
        (get("/api/sources/messages?source=lcoal"), 404, "local"),
        (post(push).body("{"), 400, "JSON"),
        (
            post(push).json(&json!([record("good"), {"content": "x", "priority": "asap"}])),
            400,
            "record 2",
        ),
        (post("/api/sources/tidings/messages").json(&record("x")), 400, "type push"),
        (post("/api/tools/read_source").json(&json!({"limt": 1})), 400, "limt"),
    ] {
        let (given, body) = Api::send(request).await;
        assert!(
            given == status && body["detail"].as_str().unwrap().contains(cause),
            "{status} {cause}: {given} {body}"
        );
    }
    assert!(home.all("local").is_empty());
    assert_eq!(
        Api::send(
            api.with_token(&json!(""))
                .request(Method::GET, "/healthz")
                .header("host", "inbox.example.net")
        )
        .await
        .0,
        200
    );

    // A body that is declared too long is refused before any of it is sent.
    let mut socket =
        tokio::net::TcpStream::connect(api.url.trim_start_matches("http://")).await.unwrap();
    let head = format!(
        "POST {push} HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {}\r\ncontent-length: 99999999\r\n\r\n",
        api.token
    );
    socket.write_all(head.as_bytes()).await.unwrap();
    let mut status = [0; 12];
    socket.read_exact(&mut status).await.unwrap();
    assert_eq!(&status, b"HTTP/1.1 413");
}

/// Reads a stream of events until it has said `last`, and returns all that it said.
pub(crate) async fn events_until(stream: &mut reqwest::Response, last: &str) -> String {
    let mut said = String::new();
    while !said.contains(last) {
        said += str::from_utf8(
            &stream.chunk().await.unwrap().unwrap_or_else(|| panic!("it ended: {said}")),
        )
        .unwrap();
    }
    said
}

#[tokio::test]
async fn the_event_stream_resumes_by_seq_and_marks_nothing_as_read() {
    let home = Home::empty();
    let server = home.serve();
    home.push("local", ["before"]);
    let mut stream = server.api.request(Method::GET, "/api/events").send().await.unwrap();
    home.push("local", ["seen"]);
    let said = events_until(&mut stream, "\"seen\"").await;
    assert!(said.contains("id: 2\n") && !said.contains("before"));

    home.push("local", ["missed"]);
    let mut stream = server
        .api
        .request(Method::GET, "/api/events?after_seq=0")
        .header("last-event-id", "2")
        .send()
        .await
        .unwrap();
    assert!(!events_until(&mut stream, "\"missed\"").await.contains("seen"));
    assert_eq!(home.json(&["sources"])["sources"][0]["unread"], 3);
}

#[tokio::test]
async fn a_filter_that_a_delete_does_not_have_deletes_nothing() {
    let home = Home::with(&json!({"sources": {"mail": {"type": "push"}, "ci": {"type": "push"}}}));
    home.push("mail", ["one"]);
    home.push("ci", ["two"]);
    let server = home.serve();
    let delete = async |query: &str| {
        Api::send(server.api.request(Method::DELETE, &format!("/api/sources/messages?{query}")))
            .await
    };
    for (query, named) in [
        ("source=mail&from_address=x", "from_address"),
        ("source=", "no source matches"),
        ("sorce=mail", "sorce"),
        ("source=mail&source=ci", "once"),
    ] {
        let (status, answer) = delete(query).await;
        assert!(status >= 400 && answer["detail"].to_string().contains(named), "{query}: {answer}");
    }
    assert_eq!(delete("source=mail").await.1["deleted"], 1);
    assert_eq!(home.all("ci").len(), 1);
}
