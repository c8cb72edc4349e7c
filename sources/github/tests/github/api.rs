//! Limits, refusals and redirects.

use std::time::Duration;

use serde_json::json;
use tidings_core::SourceError;
use tidings_fake_github::{Fault, REPO, TOKEN};
use tidings_github::{EventsConfig, ReposConfig};
use tidings_testkit::fake_http::{Answer, FakeHttp, Reply};

use crate::support::{Rig, assert_shows};

fn refusal(status: u16, message: &str) -> Reply {
    Reply::json(status, &json!({"message": message}))
}

#[tokio::test]
async fn every_source_waits_as_long_as_a_rate_limit_asks() {
    let rigs = [
        Rig::new().await,
        Rig::of::<EventsConfig>(json!({})).await,
        Rig::of::<ReposConfig>(json!({"repos": REPO})).await,
    ];
    for mut rig in rigs {
        rig.github.world().quota = 0;
        for (secondary, seconds) in [
            (None, 601),
            (Some(refusal(403, "Slow down").header("retry-after", 90)), 90),
            (Some(refusal(403, "You have exceeded a secondary rate limit")), 60),
            (Some(refusal(429, "")), 60),
        ] {
            rig.github.world().faults.splice(.., secondary.map(|r| ("/".into(), Fault::Reply(r))));
            let error = rig.sync().await.unwrap_err();
            let SourceError::Wait { wait, .. } = error else { panic!("{error:?}") };
            assert_eq!(wait, Duration::from_secs(seconds));
            assert_eq!(rig.github.take_paths().len(), 1, "it asked again");
        }
    }
}

#[tokio::test]
async fn a_refused_token_says_what_to_do_and_is_never_shown() {
    let mut rig = Rig::with(json!({"token": "ghp_expired"})).await;
    let error = rig.sync().await.unwrap_err();
    assert!(matches!(&error, SourceError::Fix { remedy, .. } if remedy.contains("renew")));

    let rig = Rig::new().await;
    rig.github.world().fail("/notifications", 403, &format!("{TOKEN} may not"));
    let error = rig.adapter.pull.unwrap().rehearse(None).await.unwrap_err().to_string();
    assert!(error.contains("classic token") && !error.contains(TOKEN), "{error}");
}

#[tokio::test]
async fn the_token_goes_to_no_other_host() {
    let other = FakeHttp::start(|_| Answer::Unexpected("it is another host".into())).await;
    let mut rig = Rig::new().await;
    let (named, redirected) =
        (rig.raise("ada", "one", "author"), rig.raise("ada", "two", "author"));
    {
        let mut world = rig.github.world();
        let elsewhere = format!("{}/repos/{REPO}/issues/{named}", other.url());
        world.threads.get_mut(&named).unwrap().subject["url"] = json!(elsewhere);
        let redirect = Reply::new(301, "").header("location", elsewhere);
        world.faults.push((format!("/issues/{redirected}?"), Fault::Reply(redirect)));
    }
    let records = rig.sync().await.unwrap();
    assert_shows(&records[0], &["> one"], &[]);
    assert_shows(&records[1], &["redirects to another host"], &[]);
    assert!(other.take_requests().is_empty());
}

#[tokio::test]
async fn a_moved_issue_is_followed() {
    let mut rig = Rig::new().await;
    let old = rig.raise("ada", "before", "author");
    let new = rig.github.world().open("ada", "after");
    let moved = format!("{}/repos/{REPO}/issues/{new}", rig.github.api_url());
    let redirect = Fault::Reply(Reply::new(301, "").header("location", moved));
    rig.github.world().faults.push((format!("/issues/{old}?"), redirect));
    assert_shows(&rig.next().await, &["> after"], &[]);
}

#[tokio::test]
async fn a_page_that_is_not_json_is_tried_again() {
    let mut rig = Rig::new().await;
    rig.raise("ada", "text", "author");
    let portal = Fault::Reply(Reply::new(200, "<html>Sign in</html>"));
    rig.github.world().faults.push(("/issues/1?".into(), portal));
    assert!(matches!(rig.sync().await, Err(SourceError::Retry(_))));
    rig.github.world().faults.clear();
    assert_shows(&rig.next().await, &["> text"], &[]);
}

#[tokio::test]
async fn the_poll_interval_is_obeyed() {
    for mut rig in [Rig::new().await, Rig::of::<EventsConfig>(json!({})).await] {
        rig.github.world().poll_interval = 120;
        rig.assert_nothing_comes().await;
        // The second time, the interval comes with a 304.
        for _ in 0..2 {
            rig.github.take_paths();
            for requests in [0, 1] {
                rig.github.clock.advance(Duration::from_mins(1));
                rig.assert_nothing_comes().await;
                assert_eq!(rig.github.take_paths().len(), requests);
            }
        }
    }
}
