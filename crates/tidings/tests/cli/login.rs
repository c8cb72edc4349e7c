//! Sources that a person logs in.

use std::process::Stdio;

use serde_json::json;
use tidings_core::Person;
use tidings_fake_mail::gmail::FakeGmail;
use tidings_testkit::{
    TestMail,
    fake_oauth::{FakeOAuth, Visitor},
};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    process::Command,
};

use crate::support::{Home, each};

/// Runs a command that must succeed: gives it these answers, and follows it to its consent page.
pub(crate) async fn sign_in(home: &Home, arguments: &[&str], answers: &str, visitor: Visitor) {
    let mut command = Command::from(home.command(arguments));
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).kill_on_drop(true);
    let mut child = command.spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    input.write_all(answers.as_bytes()).await.unwrap();
    let (mut lines, mut said) = (BufReader::new(child.stderr.take().unwrap()).lines(), Vec::new());
    while let Some(line) = lines.next_line().await.unwrap() {
        if line.trim().starts_with("http") {
            visitor.send_to(line.trim());
            if let Some(address) = visitor.ask("").await.unwrap() {
                input.write_all(format!("{address}\n").as_bytes()).await.unwrap();
            }
        }
        said.push(line);
    }
    assert!(child.wait().await.unwrap().success(), "{said:#?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn gmail_is_added_with_a_browser_and_logged_in_again_without_one() {
    let (home, gmail) = (Home::empty(), FakeGmail::start().await);
    let deliver = |subject| {
        gmail.mailbox().deliver(TestMail::new(subject).bytes(), &["INBOX"], jiff::Timestamp::now())
    };
    let oauth = gmail.oauth.settings();
    let [auth, token] = ["auth_url", "token_url"].map(|key| oauth[key].as_str().unwrap());
    let add =
        ["add", "gmail", "--api-url", gmail.http.url(), "--auth-url", auth, "--token-url", token];
    let answers = [FakeGmail::ACCOUNT, FakeOAuth::CLIENT_ID, FakeOAuth::CLIENT_SECRET, ""];
    sign_in(&home, &add, &answers.join("\n"), Visitor::local()).await;
    assert!(!home.read("tidings.yaml").contains(FakeOAuth::CLIENT_SECRET));
    deliver("first");
    assert_eq!(home.json(&["sync"])["results"]["gmail"]["records_ingested"], 1);

    gmail.oauth.provider().access_tokens.clear();
    gmail.oauth.provider().refresh_tokens.clear();
    deliver("second");
    let state = || home.json(&["sources"])["sources"][0]["state"].clone();
    assert!(home.run(&["sync"]).stdout.contains("run `tidings login gmail`"));
    assert_eq!(state(), "degraded");

    sign_in(&home, &["login", "gmail"], "", Visitor::remote()).await;
    assert_eq!(state(), "healthy");
    assert_eq!(each(&json!(home.all("gmail")), "/metadata/subject"), ["first", "second"]);
    assert_eq!(home.run(&["login", "local"]).code, Some(2));
}

#[test]
fn add_asks_for_the_credentials_of_the_way_that_was_chosen() {
    let imap = ["imap", "--host", "127.0.0.1", "--username", "me@example.org"];
    let gmail = ["gmail", "--account", "me@example.org"];
    for (source, way, asked) in [
        (&imap[..], &[][..], &["password"][..]),
        (&imap, &["--oauth", "microsoft"], &["client_id"]),
        (&imap, &["--oauth", "Google"], &["client_id", "client_secret"]),
        (&gmail, &["--via", "gog"], &[]),
    ] {
        let home = Home::empty();
        let answers = if asked.is_empty() { "" } else { "answer\nanswer\nanswer\n" };
        let ran = home.run_with_input(&[&["add"], source, way, &["--no-check"]].concat(), answers);
        assert_eq!(ran.code, Some(0), "{}", ran.stderr);
        let written = home.read("tidings.yaml") + &home.read("tidings.local.yaml");
        let keys = written.lines().filter_map(|line| line.trim().strip_suffix(": \"answer\""));
        assert_eq!(keys.collect::<Vec<_>>(), asked);
    }
}
