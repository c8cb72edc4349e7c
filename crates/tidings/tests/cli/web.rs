//! Webhooks through the daemon's route, and feeds from nginx.

use std::collections::BTreeMap;
use std::fs;

use futures::future::join_all;
use reqwest::{Method, RequestBuilder, header::HeaderMap};
use serde_json::{Value, json};
use tidings_testkit::fake_http::{Answer, FakeHttp, Reply};
use tidings_testkit::{eventually, nginx::Nginx, specimen};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
};

use crate::support::{Api, Home, each, python};

const SECRET: &str = "whsec_aW5ib3gtdGVzdC1rZXktMDEyMzQ1Njc4OWFiY2RlZiE=";

fn with_a_doorbell() -> Home {
    let bell = json!({"type": "webhook", "signature": "token", "secret": SECRET});
    Home::with(&json!({"sources": {"home:bell": bell, "local": {"type": "push"}}}))
}

fn ring(api: &Api, delivery: &str) -> RequestBuilder {
    let request = api.with_token(&json!(SECRET)).request(Method::POST, "/hooks/home:bell");
    request.header("Idempotency-Key", delivery).body("Ring")
}

async fn status(request: RequestBuilder) -> u16 {
    request.send().await.unwrap().status().as_u16()
}

/// The headers that the official library gives a body that was sent `age` seconds ago.
fn signed(id: &str, age: u32, body: &str) -> HeaderMap {
    let sign = "import datetime as d, json, sys, standardwebhooks as s
_, secret, id, age, body = sys.argv
at = d.datetime.now(d.timezone.utc) - d.timedelta(seconds=int(age))
print(json.dumps({'webhook-id': id, 'webhook-timestamp': str(int(at.timestamp())),
  'webhook-signature': s.Webhook(secret).sign(id, at, body)}))";
    let output = python().args(["-c", sign, SECRET, id, &age.to_string(), body]).output().unwrap();
    let headers: std::collections::HashMap<String, String> = serde_json::from_slice(&output.stdout)
        .unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr)));
    (&headers).try_into().unwrap()
}

#[tokio::test]
async fn what_the_reference_library_signs_passes_the_guardrail_and_is_stored_once() {
    let home = Home::with(&json!({"sources": {"shop": {
        "type": "webhook", "secret": SECRET, "summary_pointer": "/data/note",
        "deny": {"event": "cart.*"},
    }}}));
    let server = home.serve();
    let paid = r#"{"type": "order.paid", "data": {"note": "Café\u200b"}}"#;
    let (cart, broken) = (r#"{"type": "cart.left"}"#, "{");
    for (headers, body, expected) in [
        (signed("msg_1", 60, paid), paid, 200),
        (signed("msg_1", 0, paid), paid, 200),
        (signed("msg_2", 0, cart), cart, 200),
        (signed("msg_3", 0, cart), paid, 401),
        (signed("msg_4", 600, paid), paid, 401),
        (signed("msg_5", 0, broken), broken, 400),
        // The operator's token, which each of these carries, is no signature.
        (HeaderMap::new(), paid, 401),
    ] {
        let request = server.api.request(Method::POST, "/hooks/shop").headers(headers).body(body);
        let request = request.header("Host", "tunnel.example.net");
        assert_eq!(status(request.header("Content-Type", "application/json")).await, expected);
    }
    let stored = json!(home.all("shop"));
    assert_eq!([each(&stored, "/id"), each(&stored, "/summary")], [["msg_1"], ["Café"]]);
    assert!(home.read("log").contains("shop: refused a request: webhook-timestamp is not within"));
}

#[tokio::test]
async fn what_was_confirmed_outlives_a_kill_and_its_retries_collapse() {
    let home = with_a_doorbell();
    let deliver = async |api: &Api| {
        let requests = (0..40).map(|n| status(ring(api, &(n % 20).to_string())));
        assert_eq!(join_all(requests).await, [200; 40]);
    };
    for _ in 0..2 {
        let server = home.serve();
        deliver(&server.api).await;
        drop(server);
        assert_eq!(home.all("home:bell").len(), 20);
    }
}

#[tokio::test]
async fn events_without_an_id_are_all_kept() {
    let home = with_a_doorbell();
    let server = home.serve();
    for _ in 0..2 {
        assert_eq!(status(ring(&server.api, "")).await, 200);
    }
    assert_eq!(each(&json!(home.all("home:bell")), "/summary"), ["Ring", "Ring"]);
}

#[tokio::test]
async fn a_paused_source_asks_for_a_retry() {
    let home = with_a_doorbell();
    let server = home.serve();
    home.json(&["pause", "home:bell"]);
    let reply = ring(&server.api, "1").send().await.unwrap();
    assert_eq!(reply.status(), 503);
    assert!(reply.headers().contains_key("retry-after") && home.all("home:bell").is_empty());

    home.json(&["resume", "home:bell"]);
    assert_eq!(status(ring(&server.api, "1")).await, 200);
    assert_eq!(home.all("home:bell").len(), 1);
}

#[tokio::test]
async fn only_a_post_to_a_webhook_is_taken_and_no_names_are_given_away() {
    let home = with_a_doorbell();
    let server = home.serve();
    for name in ["nobody", "local", "home", "*"] {
        let (status, body) = server.api.try_post(&format!("/hooks/{name}"), json!({})).await;
        assert!(status == 404 && !body.to_string().contains("bell"), "{name}: {status} {body}");
    }
    assert_eq!(server.api.try_get("/hooks/home:bell").await.0, 405);
}

#[tokio::test]
async fn a_body_over_the_limit_is_refused_unread() {
    let home = with_a_doorbell();
    let server = home.serve();
    let address = server.api.url.trim_start_matches("http://");
    let mut socket = BufReader::new(TcpStream::connect(address).await.unwrap());
    let length = (25 << 20) + 1;
    let head =
        format!("POST /hooks/home:bell HTTP/1.1\r\nHost: a\r\nContent-Length: {length}\r\n\r\n");
    socket.write_all(head.as_bytes()).await.unwrap();
    let answer = socket.lines().next_line().await.unwrap().unwrap();
    assert_eq!(answer, "HTTP/1.1 413 Payload Too Large");
    assert_eq!(status(ring(&server.api, "1")).await, 200);
}

#[tokio::test]
async fn a_feed_is_added_followed_and_reported_when_it_breaks() {
    let (home, nginx) = (Home::empty(), Nginx::start(""));
    let publish = |entries: &[(u8, &str)]| {
        let item = |(id, title): &(u8, &str)| json!({"id": id, "title": title});
        let items: Value = entries.iter().map(item).collect();
        let feed =
            json!({"version": "https://jsonfeed.org/version/1", "title": "T", "items": items});
        nginx.publish("feed.json", feed.to_string());
    };
    publish(&[(2, "Two"), (1, "One")]);
    home.json(&["add", "feed", "--name", "news", "--url", &nginx.url("feed.json")]);
    let server = home.serve();
    eventually(async || home.all("news").len() == 2).await;
    drop(server);

    publish(&[(3, "Three"), (2, "Two, amended"), (1, "One")]);
    assert_eq!(home.json(&["sync", "news"])["results"]["news"]["records_ingested"], 2);
    let polled = &home.json(&["poll", "news"])["messages"];
    assert_eq!(each(polled, "/summary"), ["One", "Two", "Two, amended", "Three"]);
    assert_eq!(each(polled, "/revision"), ["1", "1", "2", "1"]);

    nginx.publish("feed.json", "{");
    assert_eq!(home.run(&["sync", "news"]).code, Some(1));
    let sources = home.json(&["sources"]);
    let news = sources["sources"].as_array().unwrap().iter().find(|one| one["name"] == "news");
    assert_eq!(news.unwrap()["state"], "degraded");
    assert!(news.unwrap()["last_error"].as_str().unwrap().contains("EOF while parsing"));
}

#[tokio::test]
async fn a_source_that_refuses_everything_is_not_healthy_until_it_takes_a_request() {
    let home = with_a_doorbell();
    let server = home.serve();
    let standing = || each(&home.json(&["sources"])["sources"], "/standing").remove(0);
    for expected in ["healthy", "healthy", "deaf", "deaf"] {
        assert_eq!(server.api.try_post("/hooks/home:bell", json!({})).await.0, 401);
        assert_eq!(standing(), expected);
    }
    for told in [home.run(&["poll"]).stdout, home.run(&["doctor"]).stdout] {
        assert!(told.contains("missing messages: its last requests were not signed"), "{told}");
    }
    assert_eq!(status(ring(&server.api, "1")).await, 200);
    assert_eq!(standing(), "healthy");
}

/// The messages of a feed that is served so.
async fn entries(body: Vec<u8>, content_type: &str) -> Value {
    let content_type = content_type.to_owned();
    let site = FakeHttp::start(move |_| {
        Answer::Reply(Reply::new(200, body.clone()).header("content-type", &content_type))
    })
    .await;
    let home = Home::with(&json!({"sources": {"news": {"type": "feed", "url": site.url()}}}));
    tokio::task::block_in_place(|| {
        home.run(&["sync"]);
        json!(home.all("news"))
    })
}

#[tokio::test(flavor = "multi_thread")]
async fn the_feeds_that_are_kept_beside_the_specimens_read_as_their_index_says() {
    let Some(folder) = specimen("../inputs") else { return };
    let mut inputs: Vec<Value> =
        serde_json::from_slice(&fs::read(folder.join("index.json")).unwrap()).unwrap();
    inputs.retain(|input| input["file"].to_string().contains("feed-"));
    assert!(!inputs.is_empty());
    for input in inputs {
        let body = fs::read(folder.join(input["file"].as_str().unwrap())).unwrap();
        let seen =
            entries(body, input["content_type"].as_str().unwrap_or("text/xml")).await.to_string();
        assert!(each(&input["has"], "").iter().all(|text| seen.contains(text)), "{input}: {seen}");
        assert!(
            !each(&input["lacks"], "").iter().any(|text| seen.contains(text)),
            "{input}: {seen}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_specimens_give_every_entry_and_link_that_feedparser_gets() {
    let read = "import feedparser, glob, json, sys
print(json.dumps({path: [entry.get('link', '') for entry in feedparser.parse(open(path, 'rb').read()).entries]
    for path in glob.glob(sys.argv[1] + '/*.xml')}))";
    for folder in ["feeds", "more-feeds"].into_iter().filter_map(specimen) {
        let output = python().args(["-c", read]).arg(folder).output().unwrap();
        let feeds: BTreeMap<String, Vec<String>> = serde_json::from_slice(&output.stdout).unwrap();
        assert!(feeds.len() > 10);
        for (path, links) in feeds {
            let ours = entries(fs::read(&path).unwrap(), "text/xml").await;
            assert!(ours.as_array().unwrap().len() >= links.len(), "{path}");
            let our_links = Vec::from_iter(
                ours.as_array().unwrap().iter().filter_map(|it| it["metadata"]["link"].as_str()),
            );
            // It takes any id for a link, even a `urn:`, and leaves a relative one so.
            for link in links.iter().filter(|link| !link.is_empty() && !link.starts_with("urn:")) {
                let plain = |link: &str| {
                    percent_encoding::percent_decode_str(link.trim_end_matches('/'))
                        .decode_utf8_lossy()
                        .to_lowercase()
                };
                assert!(
                    our_links.iter().any(|ours| plain(ours).ends_with(&plain(link))),
                    "{path}: {link} is not in {our_links:?}"
                );
            }
        }
    }
}
