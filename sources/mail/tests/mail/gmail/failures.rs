//! Each failure says what has to happen next.

use serde_json::json;
use tidings_core::SourceError;
use tidings_fake_mail::gmail::Fault;
use tidings_mail::GmailConfig;
use tidings_suite::source_suite::Upstream;

use super::{Account, Direct};
use crate::support::{Home, fix, subjects};

async fn check<const GOG: bool>(cases: &[(u16, &'static str, &str)]) {
    let account = Account::<GOG>::start().await;
    account.deliver("first");
    let inbox = account.synced().await;
    account.deliver("second");
    for &(status, reason, expected) in cases {
        account.fake.mailbox().refusal = Some((status, reason));
        let next = match inbox.sync().await.unwrap_err() {
            SourceError::Retry(_) => "retry".to_owned(),
            SourceError::Wait { wait, .. } => format!("wait {} s", wait.as_secs()),
            SourceError::Fix { remedy, .. } => remedy,
        };
        assert!(next.contains(expected), "{status} {reason}: {next}");
    }
    account.fake.mailbox().refusal = None;
    assert_eq!(subjects(&inbox.sync().await.unwrap()), ["second"]);
}

#[tokio::test]
async fn refusals_by_the_api() {
    check::<false>(&[
        (503, "backendError", "retry"),
        (429, "rateLimitExceeded", "wait 90 s"),
        (403, "rateLimitExceeded", "wait 60 s"),
        (403, "userRateLimitExceeded", "wait 30"),
        (403, "dailyLimitExceeded", "wait 3600 s"),
        (403, "accessNotConfigured", "enable the Gmail API"),
        (403, "insufficientPermissions", "allow all that it asks for"),
        (403, "domainPolicy", "administrator"),
        (401, "authError", "tidings login work"),
        (404, "notFound", "api_url"),
    ])
    .await;
}

#[tokio::test]
async fn refusals_through_gog() {
    check::<true>(&[
        (503, "backendError", "retry"),
        (429, "rateLimitExceeded", "wait 60 s"),
        (401, "authError", "gog auth add me@example.org"),
    ])
    .await;

    let account = Account::<true>::start().await;
    for key in ["gog_path", "keyring_password"] {
        let source = account.adapter(json!({key: "no/such/thing"})).pull.unwrap();
        assert!(fix(source.rehearse(None).await).contains(key));
    }
}

#[tokio::test]
async fn a_mail_that_never_comes_gets_a_placeholder_in_the_end() {
    for (fault, failed_runs, labels) in
        [(Fault::NoBody, 2, Some(json!(["INBOX"]))), (Fault::ServerError, 9, None)]
    {
        let account = Direct::start().await;
        let inbox = account.synced().await;
        let [_, stuck, _] = ["before", "stuck", "after"].map(|subject| account.deliver(subject));
        account.break_at("stuck", fault);
        for _ in 0..failed_runs {
            assert!(inbox.sync().await.unwrap_err().to_string().contains(&stuck));
            assert_eq!(subjects(&inbox.contents().records), ["before"]);
        }
        let records = inbox.sync().await.unwrap();
        assert_eq!(records[0].metadata["placeholder"], true);
        assert_eq!(records[0].id, format!("unread-{stuck}"));
        assert_eq!(records[0].handle.as_ref(), Some(&stuck));
        assert_eq!(records[0].metadata.get("labels"), labels.as_ref());
        assert_eq!(records[0].summary.contains("stuck"), labels.is_some());
        assert_eq!(subjects(&records[1..]), ["after"]);
        assert!(inbox.contents().gaps[0].contains(&stuck));

        account.recover().await;
        inbox.set_cursor(None);
        assert_eq!(subjects(&inbox.sync().await.unwrap()), ["stuck"]);
    }
}

#[test]
fn a_bad_setting_names_its_key() {
    let sound = json!({"account": "me@example.org", "client_id": "id", "client_secret": "secret"});
    for (key, value) in [
        ("account", json!("me")),
        ("account", json!("--account=me@example.org")),
        ("client_id", json!(null)),
        ("client_secret", json!("")),
        ("api_url", json!("http://gmail.example")),
        ("token_url", json!("oauth.example/token")),
        ("quota_per_minute", json!(0)),
    ] {
        let built = Home::new().build::<GmailConfig>(&[sound.clone(), json!({key: value})]);
        assert_eq!(built.err().unwrap().key, key);
    }
}
