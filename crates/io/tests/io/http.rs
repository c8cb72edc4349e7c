//! The HTTP client against a server on loopback.

use std::{pin::pin, time::Duration};

use tidings_io::{
    http::{Client, Limits, Request, Url},
    tls::Trust,
};
use tidings_suite::source_suite::skipping_time;
use tidings_testkit::fake_http::{Answer, FakeHttp, Reply};

fn client() -> Client {
    Client::new(Trust::default(), Limits { deadline: Duration::from_secs(30), reply_bytes: 5 })
}

fn at(server: &FakeHttp, path: &str) -> Url {
    format!("{}{path}", server.url()).parse().unwrap()
}

#[tokio::test]
async fn a_reply_is_cut_only_when_it_is_over_the_limit() {
    let server = FakeHttp::start(|request| Reply::new(200, &request.path[1..]).into()).await;
    for (path, is_cut) in [("/12345", false), ("/123456", true)] {
        let reply = client().send(Request::get(at(&server, path))).await.unwrap();
        assert_eq!((reply.text().as_str(), reply.is_cut), ("12345", is_cut));
    }
}

#[tokio::test]
async fn a_redirect_is_left_to_the_caller() {
    let server = FakeHttp::start(|_| Reply::new(302, "").header("location", "/next").into()).await;
    let reply = client().send(Request::get(at(&server, "/"))).await.unwrap();
    assert_eq!((reply.status, reply.header("Location")), (302, Some("/next")));
    assert_eq!(server.take_requests().len(), 1);
}

#[tokio::test]
async fn a_form_keeps_its_values_as_text() {
    let server = FakeHttp::start(|_| Reply::new(204, "").into()).await;
    client().send(Request::form(at(&server, "/"), &[("code", "a&b=c +é")])).await.unwrap();
    assert_eq!(server.take_requests()[0].form()["code"], "a&b=c +é");
}

#[tokio::test]
async fn retry_after_is_seconds_or_a_date() {
    let server = FakeHttp::start(|request| {
        Reply::new(429, "").header("retry-after", request.header("x-echo").unwrap()).into()
    })
    .await;
    for (asked, seconds) in [
        ("90", Some(90)),
        ("Sat, 14 Mar 2026 09:32:00 GMT", Some(120)),
        ("Sat, 14 Mar 2026 09:00:00 GMT", Some(0)),
        ("soon", None),
    ] {
        let request = Request::get(at(&server, "/")).header("x-echo", asked);
        let reply = client().send(request).await.unwrap();
        let wait = reply.retry_after("2026-03-14T09:30:00Z".parse().unwrap());
        assert_eq!(wait, seconds.map(Duration::from_secs), "{asked}");
    }
}

#[tokio::test]
async fn errors_show_neither_the_address_nor_a_header() {
    let (server, client) = (FakeHttp::start(|_| Answer::Stall).await, client());
    let request = Request::get(at(&server, "/hunter2?key=hunter2"));

    let error = client.send(request.clone().bearer("hunter2\n")).await.err().unwrap();
    assert!(!error.to_string().contains("hunter2"), "{error}");

    let mut sending = pin!(client.send(request));
    tokio::select! {
        _ = &mut sending => panic!("the server answered"),
        () = server.stalled() => {}
    }
    let error = skipping_time(sending).await.err().unwrap();
    assert_eq!(error.to_string(), "no answer from 127.0.0.1: gave up after 30 s");
}
