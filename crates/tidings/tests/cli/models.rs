//! Condensing, the image pass and triage, from the config to what an agent reads.

mod llama;

use std::sync::atomic::{AtomicUsize, Ordering};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tidings_testkit::{
    Dovecot, TestMail, eventually,
    fake_http::Answer,
    fake_model::{APIS, FakeModel, KEY, Says},
};

use crate::support::{Home, each, imap_source};

fn long(word: &str) -> String {
    format!("{word} ").repeat(300)
}

fn scan(subject: &str, sender: &str, image: &[u8]) -> Vec<u8> {
    let image = BASE64_STANDARD.encode(image);
    let kind = "image/png; name=scan.png\nContent-Transfer-Encoding: base64";
    TestMail::new(subject)
        .from(sender)
        .multipart("mixed", &[("text/plain", "See the scan."), (kind, &image)])
        .bytes()
}

fn tool(home: &Home, name: &str, arguments: Value) -> Value {
    home.json(&["tool", name, &arguments.to_string()])
}

#[tokio::test(flavor = "multi_thread")]
async fn a_push_ends_with_its_records_condensed_and_the_tokens_counted() {
    for api in APIS {
        let fake = FakeModel::start(|_| Says::Text("In short".into())).await;
        let source =
            json!({"type": "push", "condense": true, "condense_prompt": "Keep the amounts"});
        let home = Home::with(&json!({"model": fake.config(api), "sources": {"a": source}}));
        home.run_with_input(&["push", "a", "--format", "text"], &long("invoice"));
        home.push("a", ["brief"]);

        let page = home.json(&["poll"]);
        assert_eq!(each(&page["messages"], "/content"), ["In short", "brief"]);
        assert_eq!(page["messages"][0]["condensed"], true);
        let original = tool(&home, "get_message", json!({"seq": 1, "original": true}));
        assert_eq!(each(&original["messages"], "/content")[0].trim(), long("invoice").trim());
        let [asked] = fake.asked().try_into().unwrap();
        assert!(
            asked.system.starts_with("Keep the amounts") && asked.text.starts_with("> invoice")
        );

        assert_eq!(each(&home.json(&["runs"])["runs"], "/input_tokens").last().unwrap(), "100");
        assert!(
            home.serve()
                .api
                .text("/metrics")
                .await
                .contains("tidings_model_output_tokens_total{} 10\n")
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_model_that_never_answers_holds_up_nothing_and_a_restart_resumes() {
    let silent = FakeModel::start(|_| Says::Raw(Answer::Stall)).await;
    let config = |model: &FakeModel| {
        let mut model = model.config("anthropic");
        model["timeout_seconds"] = 3600.into();
        json!({"model": model, "sources": {"a": {"type": "push", "condense": true}}})
    };
    let home = Home::with(&config(&silent));
    let server = home.serve();
    for number in 0..20 {
        server
            .api
            .post("/api/sources/a/messages", json!({"content": long(&format!("w{number}"))}))
            .await;
    }
    eventually(async || silent.asked().len() == 5).await;
    assert_eq!(
        home.json(&["poll", "--max-tokens", "100000"])["messages"].as_array().unwrap().len(),
        20
    );
    drop(server);

    let awake = FakeModel::start(|_| Says::Text("In short".into())).await;
    home.write("tidings.yaml", config(&awake).to_string());
    let _server = home.serve();
    eventually(async || home.all("a").iter().all(|message| message["content"] == "In short")).await;
    assert_eq!(awake.asked().len(), 20);
}

#[tokio::test(flavor = "multi_thread")]
async fn only_the_images_of_matched_mail_that_is_kept_are_read() {
    const PNG: &[u8] = b"\x89PNG\r\n\x1a\n-pixels";
    let fake = FakeModel::start(|_| Says::Text("Sender: City Water".into())).await;
    let dovecot = Dovecot::start();
    let mails = [
        ("bill", "scans@example.net"),
        ("junk", "scans@evil.example"),
        ("photo", "ada@example.net"),
    ];
    dovecot.deliver("INBOX", mails.map(|(subject, sender)| scan(subject, sender, PNG)));
    let mut source = imap_source(&dovecot);
    source["match"] = json!({"sender_contains": "scans@"});
    source["deny"] = json!({"from_address": "*@evil.example"});
    source["vision"] = json!({"enabled": true, "prompt": "Answer with Sender: NAME", "answer_key": "Sender:", "summary": "scan from {answer}"});
    let home = Home::with(&json!({"model": fake.config("openai"), "sources": {"scans": source}}));

    home.json(&["sync"]);
    let summaries = each(&home.json(&["poll"])["messages"], "/summary");
    assert!(
        summaries.len() == 2
            && summaries[0] == "scan from City Water"
            && summaries[1].contains("photo"),
        "{summaries:?}"
    );
    let [asked] = fake.asked().try_into().unwrap();
    assert_eq!(asked.image, Some(("image/png".into(), PNG.to_vec())));
}

fn triage_home(model: Value) -> Home {
    let sources = json!({"mail": {"type": "push"}, "github": {"type": "push"}});
    Home::with(
        &json!({"model": model, "sources": sources, "jobs": [{"id": "inbox-processor", "triage": null}]}),
    )
}

#[tokio::test(flavor = "multi_thread")]
async fn triage_makes_one_task_of_two_sources_and_never_doubles_it() {
    let runs = AtomicUsize::new(0);
    let fake = FakeModel::start(move |asked| {
        let wording = format!("Review the fix ({})", runs.fetch_add(1, Ordering::Relaxed));
        let items = match asked.text.contains("seq 5,") {
            true => json!([{"kind": "task", "messages": [5], "text": "Again", "open_task": 1}]),
            false => json!([
                {"kind": "task", "messages": [1, 4], "text": wording},
                {"kind": "task", "messages": [1], "text": wording},
                {"kind": "fact", "messages": [2], "text": "Ada is away in May"},
                {"kind": "noise", "messages": [3]},
            ]),
        };
        Says::Text(json!({"items": items}).to_string())
    })
    .await;
    let home = triage_home(fake.config("anthropic"));
    let run = || home.json(&["jobs", "run", "inbox-processor"]);
    assert_eq!(home.json(&["jobs", "list"])["jobs"][0]["schedule"], "every 15m");
    assert_eq!(run()["ran"], false);
    home.push("mail", ["review requested", "away in May", "sale"]);
    home.push("github", ["pull request 7"]);

    let first = run();
    assert_eq!(first["run"]["output"], "Task 1: Review the fix (0)\nFact 1: Ada is away in May\n");
    assert_eq!(first["run"]["input_tokens"], 100);
    home.json(&["seek", "--consumer", "inbox-processor", "--to", "start"]);
    assert_eq!(run()["run"]["output"], "");
    home.push("github", ["a reminder"]);
    run();
    assert!(fake.asked()[2].text.starts_with("## Open tasks\n> 1: Review the fix (0)\n"));

    let tasks = &home.json(&["tasks"])["tasks"];
    assert_eq!(each(tasks, "/messages"), ["[1,4,5]"]);
    let memory = tool(&home, "block", json!({"op": "load", "label": "memory"}));
    let facts = serde_json::from_str(memory["content"].as_str().unwrap()).unwrap();
    assert_eq!(each(&facts, "/origin"), ["derived from untrusted text"]);

    assert_eq!(home.run(&["tasks", "close", "2"]).code, Some(1));
    home.json(&["tasks", "close", "1"]);
    assert_eq!(home.json(&["tasks"])["tasks"], json!([]));
    assert_eq!(each(&home.json(&["tasks", "list", "--all"])["tasks"], "/status"), ["closed"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_invalid_answer_is_retried_and_then_leaves_the_batch_unread() {
    let fake = FakeModel::start(|_| {
        Says::Text(r#"{"items": [{"kind": "task", "messages": [9], "text": "x"}]}"#.into())
    })
    .await;
    let home = triage_home(fake.config("openai"));
    home.push("mail", ["hello"]);
    let ran = home.run(&["jobs", "run", "inbox-processor"]);
    assert!(
        ran.code == Some(1) && ran.stdout.contains("no valid answer in 3 tries"),
        "{}",
        ran.stdout
    );
    assert!(fake.asked()[2].text.contains("> there is no message with seq 9"));
    assert_eq!(home.json(&["jobs", "list"])["jobs"][0]["unread"], 1);
    assert_eq!(home.json(&["tasks"])["tasks"], json!([]));
}

#[tokio::test(flavor = "multi_thread")]
async fn doctor_names_a_refused_key_without_showing_it() {
    let fake = FakeModel::start(|_| Says::Error(401, "authentication_error")).await;
    let ran = Home::with(&json!({"model": fake.config("anthropic")})).run(&["doctor"]);
    assert!(
        ran.code == Some(1)
            && ran.stdout.contains("check model.api_key")
            && !ran.stdout.contains(KEY),
        "{}",
        ran.stdout
    );
}

#[test]
fn init_offers_a_processor_that_loads_and_condensing_needs_a_model() {
    for config in ["tidings.yaml", "tidings.toml"] {
        let home = Home::empty();
        home.json(&["init", "--inbox-processor", "--config", config]);
        let listed = home
            .command(&["jobs", "list", "--config", config])
            .env("ANTHROPIC_API_KEY", "x")
            .output()
            .unwrap();
        assert!(String::from_utf8_lossy(&listed.stdout).contains("inbox-processor"), "{listed:?}");
    }
    let ran = Home::with(&json!({"sources": {"a": {"type": "push", "condense": true}}}))
        .run(&["sources"]);
    assert!(ran.code == Some(2) && ran.stderr.contains("it needs a model"), "{}", ran.stderr);
}
