//! Logging in, and staying logged in.

use std::{fs, os::unix::fs::PermissionsExt, path::PathBuf, time::Duration};

use futures::future::try_join_all;
use serde_json::json;
use tidings_core::SourceError;
use tidings_suite::source_suite::Upstream;
use tidings_testkit::fake_oauth::{FakeOAuth, Visitor};

use crate::{
    gmail::Direct,
    support::{fix, subjects},
};

const LIFETIME: Duration = Duration::from_hours(1);

async fn log_in(account: &Direct, visitor: Visitor) -> Result<(), SourceError> {
    account.adapter(json!({})).login.unwrap().log_in(&visitor).await
}

fn files(account: &Direct) -> Vec<PathBuf> {
    fs::read_dir(&account.home.setup.logins).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[tokio::test]
async fn a_login_works_on_loopback_or_by_paste_and_takes_no_forged_redirect() {
    for visitor in [Visitor::local(), Visitor::remote()] {
        let account = Direct::logged_out().await;
        let running = account.inbox();
        account.deliver("hello");
        assert!(fix(running.sync().await).ends_with("not logged in; run `tidings login work`"));

        log_in(&account, visitor.after_a_forgery()).await.unwrap();
        assert_eq!(subjects(&running.sync().await.unwrap()), ["hello"]);
        assert_eq!(account.fake.oauth.provider().refreshes, 0);
    }
}

#[tokio::test]
async fn a_grant_is_private_and_goes_to_no_other_token_service() {
    let account = Direct::start().await;
    for path in files(&account).iter().chain([&account.home.setup.logins]) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
    account.home.clock.advance(LIFETIME);
    let other = FakeOAuth::start().await;
    let source = account.adapter(other.settings()).pull.unwrap();
    assert!(fix(source.rehearse(None).await).contains("not logged in"));
    assert!(other.http.take_requests().is_empty());
}

#[tokio::test]
async fn a_failed_login_leaves_the_earlier_one() {
    let account = Direct::start().await;
    let mistyped = account.adapter(json!({"client_secret": "mistyped"})).login.unwrap();
    let error = fix(mistyped.log_in(&Visitor::remote()).await);
    assert!(error.contains("client_secret") && !error.contains("mistyped"), "{error}");

    account.fake.oauth.provider().signs_in = Some("other@example.org".into());
    let error = fix(log_in(&account, Visitor::remote()).await);
    assert!(error.contains("is for other@example.org, not me@example.org"), "{error}");

    account.fake.oauth.provider().denies_consent = true;
    assert!(fix(log_in(&account, Visitor::local()).await).contains("access_denied"));
    account.source().rehearse(None).await.unwrap();
}

#[tokio::test]
async fn a_token_is_renewed_when_it_expires_or_is_refused() {
    let account = Direct::start().await;
    let source = account.source();
    for expected in 1..=2 {
        account.home.clock.advance(LIFETIME);
        source.rehearse(None).await.unwrap();
        source.rehearse(None).await.unwrap();
        assert_eq!(account.fake.oauth.provider().refreshes, expected);
    }
    account.fake.oauth.provider().access_tokens.clear();
    source.rehearse(None).await.unwrap();
    assert_eq!(account.fake.oauth.provider().refreshes, 3);
}

#[tokio::test]
async fn those_who_share_a_rotating_token_renew_it_once() {
    let account = Direct::start().await;
    account.fake.oauth.provider().rotates = true;
    // They share only the file and its lock, as processes do.
    let sources = [(); 6].map(|()| account.source());
    for expected in 1..=3 {
        account.home.clock.advance(LIFETIME);
        try_join_all(sources.iter().map(|source| source.rehearse(None))).await.unwrap();
        assert_eq!(account.fake.oauth.provider().refreshes, expected);
    }
}

#[tokio::test]
async fn an_outage_is_retried_and_a_dead_or_damaged_grant_asks_for_a_login() {
    let account = Direct::start().await;
    let source = account.source();
    account.home.clock.advance(LIFETIME);
    account.fake.oauth.provider().is_down = true;
    assert!(matches!(source.rehearse(None).await, Err(SourceError::Retry(_))));

    account.fake.oauth.provider().is_down = false;
    account.fake.oauth.provider().refresh_tokens.clear();
    assert!(fix(source.rehearse(None).await).ends_with("invalid_grant; run `tidings login work`"));

    files(&account).iter().for_each(|file| fs::write(file, "{").unwrap());
    assert!(fix(source.rehearse(None).await).contains("tidings login"));
    log_in(&account, Visitor::local()).await.unwrap();
    source.rehearse(None).await.unwrap();
}
