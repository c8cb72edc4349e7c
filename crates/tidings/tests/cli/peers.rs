//! Slow outside checkers, which `scripts/test --all` runs.

use axum::{body::Body, extract::Request, response::Response};
use serde_json::json;
use tokio::process::Command;

use crate::support::{Api, Home, peer};

/// The scenarios that need no fixture tools, for each protocol.
const SCENARIOS: [&str; 7] = [
    "server-initialize",
    "ping",
    "tools-list",
    "dns-rebinding-protection",
    "server-stateless",
    "caching",
    "http-header-validation",
];

const NOT_APPLICABLE: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/peers/conformance-not-applicable.yml");

/// The conformance runner sends no token, so this adds one and changes nothing else.
async fn proxy(api: Api) -> String {
    let forward = async move |request: Request| {
        let (parts, body) = request.into_parts();
        let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
        let reply = api
            .request(parts.method, parts.uri.path())
            .headers(parts.headers)
            .body(body)
            .send()
            .await
            .unwrap();
        Response::from(reply).map(Body::new)
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(forward)).into_future());
    url
}

async fn passes(command: &mut Command, home: &Home) -> bool {
    let output =
        command.current_dir(home.path("")).env("NO_PROXY", "127.0.0.1").output().await.unwrap();
    println!(
        "{}{}",
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr)
    );
    output.status.success()
}

#[tokio::test]
#[ignore = "a slow peer: run scripts/test --all"]
async fn the_mcp_conformance_scenarios_pass() {
    let home = Home::empty();
    let server = home.serve();
    let url = proxy(server.api.clone()).await;
    let mut failed = Vec::new();
    for scenario in SCENARIOS {
        let mut command = Command::new(peer("conformance/node_modules/.bin/conformance"));
        command.args([
            "server",
            "--url",
            &url,
            "--scenario",
            scenario,
            "--expected-failures",
            NOT_APPLICABLE,
        ]);
        if !passes(&mut command, &home).await {
            failed.push(scenario);
        }
    }
    assert_eq!(failed, [""; 0]);
}

#[tokio::test]
#[ignore = "a slow peer: run scripts/test --all"]
async fn schemathesis_finds_no_server_error_and_no_reply_off_its_schema() {
    let home = Home::empty();
    home.push("local", 0..20);
    let server = home.serve();
    let mut document = server.api.get("/openapi.json").await;
    // Lets it reach a real source often, and keeps it from asking for hour-long waits.
    for operation in document["paths"]
        .as_object_mut()
        .unwrap()
        .values_mut()
        .flat_map(|path| path.as_object_mut().unwrap().values_mut())
    {
        for parameter in operation
            .get_mut("parameters")
            .and_then(|list| list.as_array_mut())
            .into_iter()
            .flatten()
            .filter(|parameter| parameter["name"] == "source")
        {
            parameter["schema"] =
                json!({"anyOf": [{"const": "local"}, {"type": "string", "minLength": 1}]});
        }
        if let Some(wait) = operation
            .pointer_mut("/requestBody/content/application~1json/schema/properties/wait_seconds")
        {
            *wait = json!({"enum": [0, 0.01, -1, 1e9]});
        }
    }
    // Or it would write backups all over this machine.
    let file =
        "/paths/~1api~1backup/post/requestBody/content/application~1json/schema/properties/file";
    *document.pointer_mut(file).unwrap() =
        json!({"enum": ["copy.db", "no/such/folder", "", "a\0b"]});
    home.write("openapi.json", document.to_string());

    let mut command = Command::new(peer("python/bin/schemathesis"));
    command.args([
        "run",
        "openapi.json",
        "--url",
        &server.api.url,
        "--header",
        &format!("Authorization: Bearer {}", server.api.token),
    ]);
    command.args([
        "--checks",
        "not_a_server_error,response_schema_conformance,content_type_conformance",
    ]);
    // The event stream never ends.
    command.args(["--exclude-path", "/api/events", "--max-examples", "60", "--seed", "1"]);
    assert!(passes(&mut command, &home).await);
}
