//! How a feed is asked for, and what is remembered of it.

use std::time::Duration;

use serde_json::json;
use tidings_core::SourceError;
use tidings_suite::Inbox;
use tidings_testkit::{
    Certificates, ManualClock,
    fake_http::{FakeHttp, Reply},
    nginx::Nginx,
};
use tidings_web::FeedConfig;

use crate::support::{build, daily, feed, rss, summaries};

const FEED: &str = "feed.xml";

async fn site(directives: &str) -> (Nginx, Inbox) {
    let nginx = Nginx::start(directives);
    nginx.publish(FEED, daily(1..=3));
    let inbox = Inbox::new(feed(&nginx.url(FEED)), 2);
    (nginx, inbox)
}

#[tokio::test]
async fn a_feed_is_downloaded_once_for_each_change_by_either_validator() {
    for only_one in ["etag off;", "add_header Last-Modified '';"] {
        let (nginx, inbox) = site(only_one).await;
        assert_eq!(summaries(&inbox.sync().await.unwrap()), ["Day 1", "Day 2", "Day 3"]);
        inbox.restart(feed(&nginx.url(FEED))).await;
        assert_eq!(inbox.sync().await.unwrap(), []);
        nginx.publish(FEED, daily(2..=4));
        assert_eq!(summaries(&inbox.sync().await.unwrap()), ["Day 4"]);
        assert_eq!(nginx.requests(3).await, ["200 /feed.xml", "304 /feed.xml", "200 /feed.xml"]);
        assert_eq!((inbox.contents().revisions, inbox.contents().gaps), (vec![], vec![]));
    }
}

#[tokio::test]
async fn a_change_outside_the_entries_hands_nothing_over() {
    let (nginx, inbox) = site("").await;
    inbox.sync().await.unwrap();
    nginx.publish(FEED, daily(1..=3).replace("News", "Olds"));
    inbox.sync().await.unwrap();
    assert_eq!(inbox.contents().repeats, 0);
}

#[tokio::test]
async fn a_run_that_was_cut_short_goes_on_whether_or_not_the_feed_has_changed() {
    for (last_day, repeats) in [(3, 0), (4, 2)] {
        let (nginx, inbox) = site("").await;
        let first = feed(&nginx.url(FEED)).fetch(None, 2).await.unwrap();
        assert_eq!(first.remaining, Some(1));
        tidings_core::Sink::commit(&inbox, first).await.unwrap();
        if last_day > 3 {
            nginx.publish(FEED, daily(1..=last_day));
        }
        inbox.sync().await.unwrap();
        let contents = inbox.contents();
        assert_eq!((contents.records.len(), contents.repeats), (last_day.into(), repeats));
    }
}

#[tokio::test]
async fn a_still_feed_is_listed_again_before_the_inbox_forgets_its_ids() {
    let ((nginx, inbox), clock) = (site("").await, ManualClock::new());
    let adapter = build::<FeedConfig>(json!({"url": nginx.url(FEED)}), clock.clone());
    inbox.restart(adapter.unwrap().pull.unwrap()).await;
    for (days_later, repeats) in [(0, 0), (29, 0), (1, 3), (1, 3)] {
        clock.advance(Duration::from_hours(24 * days_later));
        inbox.sync().await.unwrap();
        assert_eq!(inbox.contents().repeats, repeats);
    }
}

#[tokio::test]
async fn a_window_that_has_moved_past_all_known_entries_is_a_gap_once() {
    let (nginx, inbox) = site("").await;
    // The newest entry is taken down; then come a jump, another, an overlap and a jump.
    for (days, gaps) in [(1..=3, 0), (1..=2, 0), (5..=6, 1), (8..=9, 1), (9..=10, 1), (12..=13, 2)]
    {
        nginx.publish(FEED, daily(days.clone()));
        inbox.sync().await.unwrap();
        assert_eq!(inbox.contents().gaps.len(), gaps, "{days:?}");
    }
}

#[tokio::test]
async fn another_url_starts_afresh() {
    let (nginx, inbox) = site("if_modified_since before; etag off;").await;
    nginx.publish("other.xml", daily(7..=7));
    nginx.publish(FEED, daily(1..=3));
    inbox.sync().await.unwrap();
    inbox.restart(feed(&nginx.url("other.xml"))).await;
    assert_eq!(summaries(&inbox.sync().await.unwrap()), ["Day 7"]);
    assert_eq!(inbox.contents().gaps, [""; 0]);
}

#[tokio::test]
async fn only_a_permanent_move_of_a_public_feed_is_remembered() {
    let redirects = "location /moved { return 301 /feed.xml; }
        location /away { return 302 /moved; }";
    for (start, second_run) in [
        ("moved", &["304 /feed.xml"][..]),
        ("away", &["302 /away", "301 /moved", "304 /feed.xml"]),
        ("moved?key=hunter2", &["301 /moved?key=hunter2", "304 /feed.xml"]),
    ] {
        let (nginx, inbox) = site(redirects).await;
        for _ in 0..2 {
            inbox.restart(feed(&nginx.url(start))).await;
            inbox.sync().await.unwrap();
        }
        let first_run = second_run.len().max(2);
        assert_eq!(nginx.requests(first_run + second_run.len()).await[first_run..], *second_run);
        assert!(!inbox.contents().cursor.unwrap().contains("hunter2"));
    }
}

#[tokio::test]
async fn a_login_goes_to_its_own_site_alone() {
    let elsewhere = FakeHttp::start(|_| Reply::new(200, daily(1..=1)).into()).await;
    let nginx = Nginx::start(&format!(
        "auth_basic feeds; auth_basic_user_file site/users;
        location /moved {{ return 301 /feed.xml; }}
        location /elsewhere {{ return 302 {}; }}",
        elsewhere.url()
    ));
    nginx.publish("users", "ada:{PLAIN}hunter2@home\n");
    nginx.publish(FEED, rss("<item><title>Hi</title><link>#hi</link></item>"));
    let fetch = async |name| {
        let url = nginx.url(name).replace("//", "//ada:hunter2%40home@");
        feed(&url).fetch(None, 5).await.unwrap()
    };

    for name in ["moved", "feed.xml?key=hunter2"] {
        let batch = fetch(name).await;
        assert_eq!(batch.records[0].metadata["link"], nginx.url("feed.xml#hi"));
        assert!(!format!("{batch:?}").contains("hunter2"), "{batch:?}");
    }
    fetch("elsewhere").await;
    assert_eq!(elsewhere.take_requests()[0].header("authorization"), None);
}

#[tokio::test]
async fn a_failure_names_its_cause_and_no_more_of_the_address_than_its_host() {
    let nginx = Nginx::start(
        "location /gone { return 410; } location /private { return 403; }
        location /down { return 503; } location /stale { return 304; }
        location /loop { return 302 /loop; } location /mail { return 302 mailto:a@example.net; }
        location /busy { add_header Retry-After 90 always; return 429; }",
    );
    let long = "a".repeat(1 << 20);
    let signed = json!({"author": {"name": long}, "items": vec![json!({"id": "1"}); 200]});
    for (name, body) in [
        ("signed", signed.to_string()),
        ("page.html", "<!doctype html><html><p>Hello".into()),
        ("empty", " \n".into()),
        ("cut", daily(1..=3)[..100].into()),
        ("json", r#"{"version": "https://jsonfeed.org/version/1.1", "title": "T"}"#.into()),
        ("wide", rss(&"<item/>".repeat(1_000_000))),
        ("huge", " ".repeat((32 << 20) + 1)),
    ] {
        nginx.publish(name, body);
    }
    for (name, needs_person, cause) in [
        ("absent", true, "127.0.0.1 answered 404; check `url`"),
        ("gone", true, "gone for good"),
        ("private", true, "check the login"),
        ("down", false, "answered 503"),
        ("stale", false, "answered 304"),
        ("busy", false, "waiting 90 s"),
        ("loop", true, "redirects over 10 times"),
        ("mail", true, "redirects to no web address"),
        ("page.html", true, "is a web page"),
        ("empty", true, "is empty"),
        ("cut", true, "is malformed"),
        ("json", true, "is not RSS, Atom or JSON Feed"),
        ("wide", true, "over 1000000 tags"),
        ("signed", true, "over 128 MiB with what its entries inherit"),
        ("huge", true, "is over 32 MiB"),
    ] {
        let error = feed(&nginx.url(&format!("{name}?hunter2"))).rehearse(None).await.unwrap_err();
        let text = error.to_string();
        assert!(text.contains(cause) && !text.contains("hunter2"), "{name}: {text}");
        assert_eq!(matches!(error, SourceError::Fix { .. }), needs_person, "{name}");
    }
}

#[tokio::test]
async fn a_broken_feed_stays_an_error_until_it_is_mended() {
    let (nginx, inbox) = site("").await;
    inbox.sync().await.unwrap();
    nginx.publish(FEED, &daily(1..=4)[..100]);
    inbox.sync().await.unwrap_err();
    inbox.sync().await.unwrap_err();
    nginx.publish(FEED, daily(1..=4));
    assert_eq!(summaries(&inbox.sync().await.unwrap()), ["Day 4"]);
}

#[tokio::test]
async fn a_private_authority_is_trusted_only_by_ca_file() {
    let certificates = Certificates::issued();
    let nginx = Nginx::with_tls(&certificates, "");
    nginx.publish(FEED, daily(1..=1));
    let error = feed(&nginx.url(FEED)).rehearse(None).await.unwrap_err();
    assert!(error.to_string().contains("certificate"), "{error}");

    let settings = json!({"url": nginx.url(FEED), "ca_file": certificates.ca_file()});
    let source = build::<FeedConfig>(settings, ManualClock::new()).unwrap().pull.unwrap();
    assert_eq!(summaries(&source.fetch(None, 5).await.unwrap().records), ["Day 1"]);
}

#[test]
fn a_url_must_be_on_the_web() {
    for url in ["example.net/hunter2", "file:///hunter2.xml", ""] {
        let error = build::<FeedConfig>(json!({"url": url}), ManualClock::new()).err().unwrap();
        assert!(error.key == "url" && !error.problem.contains("hunter2"), "{error}");
    }
}

#[tokio::test]
async fn a_first_run_makes_news_only_of_the_last_week() {
    let nginx = Nginx::start("");
    nginx.publish(FEED, daily(1..=10));
    let (source, mut cursor, mut batches) = (feed(&nginx.url(FEED)), None, Vec::new());
    for _ in 0..3 {
        let batch = source.fetch(cursor.as_deref(), 5).await.unwrap();
        batches.push((batch.records.len(), batch.is_history));
        cursor = batch.cursor;
    }
    assert_eq!(batches, [(5, true), (2, true), (3, false)]);
}

#[tokio::test]
async fn a_feed_that_breaks_off_gives_its_whole_entries_and_a_gap() {
    let (nginx, inbox) = site("").await;
    nginx.publish(FEED, &daily(1..=4)[..200]);
    assert_eq!(summaries(&inbox.sync().await.unwrap()), ["Day 4"]);
    assert!(inbox.contents().gaps[0].contains("breaks off"));
}

#[tokio::test]
async fn a_charset_that_only_the_server_names_is_followed() {
    let nginx = Nginx::start("types {} default_type 'application/rss+xml; charset=koi8-r';");
    let body = rss("<item><title>\u{C4}\u{C1}</title></item>");
    nginx.publish(FEED, Vec::from_iter(body.chars().map(|letter| letter as u8)));
    assert_eq!(summaries(&Inbox::new(feed(&nginx.url(FEED)), 50).sync().await.unwrap()), ["да"]);
}
