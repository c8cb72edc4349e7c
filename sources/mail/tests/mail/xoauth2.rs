//! IMAP with a token in place of a password.

use serde_json::{Value, json};
use tidings_core::Adapter;
use tidings_fake_mail::imap::FakeImap;
use tidings_mail::ImapConfig;
use tidings_suite::Inbox;
use tidings_testkit::{
    Dovecot,
    fake_oauth::{FakeOAuth, Visitor},
};

use crate::support::{Home, Server, fix, mails, subjects};

fn adapter(home: &Home, server: &impl Server, oauth: &FakeOAuth, settings: Value) -> Adapter {
    let account = json!({"host": Dovecot::HOST, "username": Dovecot::USERNAME, "oauth": "google"});
    home.build::<ImapConfig>(&[account, server.address(), oauth.settings(), settings]).unwrap()
}

#[tokio::test]
async fn either_provider_opens_a_real_server() {
    let oauth = FakeOAuth::start().await;
    let dovecot = Dovecot::with_oauth(&oauth);
    dovecot.deliver("INBOX", mails(["hello"]));
    let microsoft = json!({
        "oauth": "microsoft", "client_secret": null, "tls": "starttls", "port": dovecot.starttls_port()
    });
    for (settings, scope) in [(json!({}), "mail.google.com"), (microsoft, "IMAP.AccessAsUser.All")]
    {
        let (home, visitor) = (Home::new(), Visitor::remote());
        let adapter = adapter(&home, &dovecot, &oauth, settings);
        let inbox = Inbox::new(adapter.pull.unwrap(), 20);
        assert!(fix(inbox.sync().await).contains("tidings login work"));
        adapter.login.unwrap().log_in(&visitor).await.unwrap();
        assert!(visitor.page().as_str().contains(scope));
        oauth.provider().access_tokens.clear();
        assert_eq!(subjects(&inbox.sync().await.unwrap()), ["hello"]);
    }
}

#[tokio::test]
async fn a_refused_token_is_renewed_and_a_dead_grant_asks_for_a_login() {
    let (home, oauth) = (Home::new(), FakeOAuth::start().await);
    let dovecot = Dovecot::with_oauth(&oauth);
    let adapter = adapter(&home, &dovecot, &oauth, json!({}));
    adapter.login.unwrap().log_in(&Visitor::local()).await.unwrap();
    let source = adapter.pull.unwrap();

    oauth.provider().access_tokens.clear();
    source.rehearse(None).await.unwrap();
    assert_eq!(oauth.provider().refreshes, 1);

    oauth.provider().access_tokens.clear();
    oauth.provider().refresh_tokens.clear();
    assert!(fix(source.rehearse(None).await).ends_with("invalid_grant; run `tidings login work`"));
}

#[tokio::test]
async fn a_login_to_another_account_is_not_kept() {
    let (home, oauth) = (Home::new(), FakeOAuth::start().await);
    let dovecot = Dovecot::with_oauth(&oauth);
    let adapter = adapter(&home, &dovecot, &oauth, json!({}));
    oauth.provider().signs_in = Some("other@example.org".into());
    let error = fix(adapter.login.unwrap().log_in(&Visitor::remote()).await);
    assert!(error.ends_with("sign in as me@example.org"), "{error}");
    assert!(fix(adapter.pull.unwrap().rehearse(None).await).contains("not logged in"));
}

#[tokio::test]
async fn a_token_that_the_server_repeats_is_not_shown() {
    let (home, oauth, server) = (Home::new(), FakeOAuth::start().await, FakeImap::start().await);
    let reply = "TAG NO access-token-2 will not do".to_owned();
    server.script(|script| script.replies.push(("AUTHENTICATE XOAUTH2", reply)));
    let login = adapter(&home, &server, &oauth, json!({})).login.unwrap();
    assert!(fix(login.log_in(&Visitor::remote()).await).contains("[hidden] will not do"));
}
