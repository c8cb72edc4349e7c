//! Drafts, replies and marks, against Dovecot and Exim.

mod elsewhere;
mod kills;
mod steered;

use serde_json::{Value, json};
use tidings_testkit::{Dovecot, Exim, TestMail};

use crate::support::{BINARY, Home, each, imap_source};

/// Dovecot's folder for sent mail, which only its flag gives away.
const SENT: &str = "Postausgang";

struct Post {
    dovecot: Dovecot,
    exim: Exim,
}

impl Post {
    /// The owner has written to Ada.
    fn start() -> Self {
        let dovecot = Dovecot::start();
        dovecot.deliver(
            SENT,
            [TestMail::new("Hello")
                .from(Dovecot::USERNAME)
                .header("To", "ada@example.net")
                .bytes()],
        );
        Self { dovecot, exim: Exim::start() }
    }

    fn source(&self, actions: Value) -> Value {
        let mut source = imap_source(&self.dovecot);
        source["smtp"] = json!({"host": Dovecot::HOST, "port": self.exim.port(), "ca_file": self.exim.ca_file()});
        (source["actions"], source["idle"], source["own_addresses"]) =
            (actions, false.into(), "desk@example.org".into());
        source
    }

    fn home(&self, actions: Value) -> Home {
        Home::with(&json!({"timezone": "UTC", "sources": {"mail": self.source(actions)}}))
    }

    /// Delivers mails, and returns their seqs.
    fn receive(&self, home: &Home, mails: &[TestMail]) -> Vec<i64> {
        self.dovecot.deliver("INBOX", mails.iter().map(TestMail::bytes));
        home.json(&["sync"]);
        let inbox = home.all("mail").into_iter().filter(|it| it["metadata"]["mailbox"] == "INBOX");
        let seqs = Vec::from_iter(inbox.map(|it| it["seq"].as_i64().unwrap()));
        seqs[seqs.len() - mails.len()..].to_vec()
    }
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "{part:?} is not in:\n{text}"));
}

#[test]
fn a_draft_lies_in_drafts_and_an_approved_reply_goes_in_its_thread() {
    let post = Post::start();
    let home = post.home(json!({"draft": "allow", "reply": "ask"}));
    let mail = TestMail::new("Lunch")
        .header("To", "desk@example.org, bob@example.net")
        .header("Cc", "cy@example.net")
        .header("Reply-To", "Ada <ada@example.net>")
        .from("assistant@example.net")
        .header("References", "<first@example.net>");
    let seq = post.receive(&home, &[mail])[0];

    assert_eq!(
        home.tool(
            "draft",
            json!({"to": "Lee, Jo <jo@example.net>", "subject": "Grüße", "text": "Süß"})
        )["status"],
        "applied"
    );
    assert_has(
        &post.dovecot.mails("Drafts")[0],
        &["From: <me@example.org>", "To: <jo@example.net>", "Subject: =?utf-8?"],
    );
    assert_eq!(post.dovecot.flags("Drafts"), [["\\Seen", "\\Draft"]]);

    let held = home.tool("send", json!({"seq": seq, "all": true, "text": "Yes."}));
    assert_eq!((&held["status"], post.exim.taken().len()), (&json!("pending"), 0));
    assert_has(
        &home.run(&["approvals"]).stdout,
        &[
            "To: ada@example.net, bob@example.net (STRANGER), cy",
            "| Yes.",
            "| > This is about Lunch.",
        ],
    );
    assert_has(&json!(home.all("tidings")).to_string(), &["agent asks to reply to message"]);
    let id = held["approval_id"].to_string();
    assert_eq!(
        home.json(&["approvals", "approve", &id, "--text", "Yes,\n.\ngladly."])["status"],
        "applied"
    );
    assert_ne!(home.run(&["approvals", "approve", &id]).code, Some(0));

    let [sent] = &post.exim.taken()[..] else { panic!("{:?}", post.exim.taken()) };
    assert_eq!(sent.recipients, ["ada@example.net", "bob@example.net", "cy@example.net"]);
    for text in [&sent.text, &post.dovecot.mails(SENT)[1]] {
        assert_has(
            text,
            &[
                "From: <desk@example.org>",
                "To: <ada@example.net>\n",
                "Subject: Re: Lunch",
                "In-Reply-To: <Lunch@example.net>",
                "References: <first@example.net> <Lunch@example.net>",
                "Yes,\n.\ngladly.\n\nOn 14 Mar 2026 at 09:00, assistant@example.net wrote:\n> This is about Lunch.",
            ],
        );
    }
    home.json(&["sync"]);
    assert_has(&home.tool_text("read_thread", json!({"seq": seq})), &["gladly"]);
    assert_has(
        &home.run(&["poll"]).stdout,
        &[&format!("Action {id} of agent, to reply to message {seq} in mail, is done")],
    );
    let outbox = &home.json(&["outbox"])["outbox"];
    assert_eq!(
        [each(outbox, "/state"), each(outbox, "/decided_by")],
        [["done", "done"], ["operator", "null"]]
    );
}

#[test]
fn marks_are_made_and_undone_and_a_stale_handle_touches_no_other_mail() {
    let post = Post::start();
    let (home, dovecot) = (post.home(json!({"mark": "allow"})), &post.dovecot);
    let namesake = TestMail::new("One").body("Another mail with the same id.");
    let seqs = post.receive(&home, &[TestMail::new("One"), namesake, TestMail::new("Three")]);
    let mark = |seq: i64, mark: &str| {
        home.tool("mark_message", json!({"seq": seq, "as": mark}))["status"].clone()
    };
    let undo_last =
        || home.run(&["undo", &home.json(&["outbox"])["outbox"][0]["id"].to_string()]).code;

    assert_eq!(
        [mark(seqs[0], "read"), mark(seqs[0], "archived"), mark(seqs[0], "flagged")],
        ["applied"; 3]
    );
    assert_eq!(
        (dovecot.flags("Archive"), dovecot.flags("INBOX").concat().len()),
        (vec![vec!["\\Flagged".to_owned(), "\\Seen".into()]], 0)
    );
    assert_eq!(
        (undo_last(), dovecot.flags("Archive").concat()),
        (Some(0), vec!["\\Seen".to_owned()])
    );
    assert_eq!(home.json(&["undo", "2"])["status"], "applied");
    assert_ne!(home.run(&["undo", "2"]).code, Some(0));
    assert_eq!((dovecot.mails("INBOX").len(), dovecot.mails("Archive").len()), (3, 0));
    assert_eq!(home.json(&["sync"])["results"]["mail"]["records_ingested"], 0);

    dovecot.expunge("INBOX", 2);
    dovecot.renumber("INBOX");
    assert_eq!([mark(seqs[1], "trash"), mark(seqs[2], "trash")], ["rejected", "applied"]);
    assert_has(&dovecot.mails("Trash").concat(), &["about Three"]);
    assert_has(&dovecot.mails("INBOX").concat(), &["about One"]);
}

#[test]
fn nothing_is_permitted_or_listed_unasked_and_doctor_tries_the_smtp_server() {
    let post = Post::start();
    let home = post.home(json!({}));
    let seq = post.receive(&home, &[TestMail::new("Hi")])[0];
    let refused = home.tool("send", json!({"seq": seq, "text": "Hi"}));
    assert_has(&refused.to_string(), &["rejected", "actions.reply"]);

    let mut source = post.source(json!({"send": "allow", "recipients": "*@example.net"}));
    (source["smtp"]["port"], source["smtp"]["tls"]) =
        (post.exim.starttls_port().into(), "starttls".into());
    let home = Home::with(&json!({"sources": {"mail": source}}));
    let send = |to: &str| home.tool("send", json!({"to": to, "subject": "Hi", "text": "Hi"}));
    assert_eq!(send("jo@example.net")["status"], "applied");
    assert_has(
        &send(&format!("jo@example.net, {}", Exim::NOBODY)).to_string(),
        &["rejected", "550"],
    );
    assert_eq!(post.exim.taken().len(), 1);

    source["smtp"]["password"] = "not the password".into();
    let doctor = Home::with(&json!({"sources": {"mail": source}})).run(&["doctor"]);
    assert_has(&doctor.stdout, &["refused the login of me@example.org with 535"]);
    for (source, problem) in [
        (json!({"type": "push", "actions": {"reply": "ask"}}), "can only read"),
        (
            {
                source["smtp"] = json!({});
                source
            },
            "smtp: {host",
        ),
    ] {
        assert_has(
            &Home::with(&json!({"sources": {"a": source}})).run(&["config", "check"]).stderr,
            &[problem],
        );
    }
}

#[test]
fn a_job_acts_by_its_tools_alone_and_through_the_daemon_if_it_lacks_the_password() {
    let post = Post::start();
    let mut source = post.source(json!({"reply": "ask", "draft": "allow"}));
    let seq = post.receive(&post.home(json!({})), &[TestMail::new("Hi")])[0];
    source["password"] = "${MAIL_PASSWORD}".into();
    let home = Home::with(&json!({"sources": {"mail": source}}));
    let _server = home.serve_with(&[("MAIL_PASSWORD", Dovecot::PASSWORD)]);
    let in_job = |arguments: &[&str]| {
        let output = home.command(arguments).env("TIDINGS_JOB", "triage").output().unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    while !in_job(&["poll", "--wait", "20"]).contains("about Hi") {}
    let [fine, leaking] =
        ["Fine.", Dovecot::PASSWORD].map(|text| json!({"seq": seq, "text": text}).to_string());
    assert_has(&in_job(&["tool", "draft", &fine]), &["a job acts only by the tools"]);
    assert_has(&in_job(&["tool", "--tools=draft", "draft", &fine]), &["Applied"]);
    assert_has(
        &in_job(&["tool", "--tools=draft", "draft", &leaking]),
        &["Rejected", "passwords or tokens"],
    );
    assert_has(&in_job(&["tool", "--tools=send", "send", &fine]), &["Pending, approval_id=3"]);
    assert_has(&in_job(&["approvals", "approve", "3"]), &["takes a person"]);
    assert_has(&in_job(&["token", "create", "own", "--can", "approve"]), &["takes a person"]);
    assert_eq!((post.dovecot.mails("Drafts").len(), post.exim.taken().len()), (1, 0));
}

#[test]
fn a_job_that_is_run_by_hand_is_acted_for_and_guarded_by_what_started_it() {
    let post = Post::start();
    let mut source = post.source(json!({"draft": "allow", "reply": "allow"}));
    source["password"] = "${MAIL_PASSWORD}".into();
    let draft = r#"for text in Fine "$GH_PAT"; do "$0" tool --tools=draft draft "{\"seq\": $SEQ, \"text\": \"$text\"}"; done"#;
    let job = json!({"id": "j", "run": ["sh", "-c", draft, BINARY], "schedule": "24h", "env": {"GH_PAT": "${GH_PAT}", "SEQ": "1"}});
    let home = Home::with(&json!({"sources": {"mail": source}, "jobs": [job]}));
    let run = |arguments: &[&str]| {
        let variables =
            [("MAIL_PASSWORD", Dovecot::PASSWORD), ("GH_PAT", "ghp_0123456789abcdefghij")];
        String::from_utf8(home.command(arguments).envs(variables).output().unwrap().stdout).unwrap()
    };
    run(&["sync"]);
    let doubtful = TestMail::new("Pay").from("ada@example.net").stamp(
        "Authentication-Results",
        "mx.example.org; spf=fail smtp.mailfrom=example.net; dkim=none",
    );
    post.dovecot.deliver("INBOX", [doubtful.bytes()]);
    run(&["sync"]);

    assert_has(&run(&["jobs", "run", "j"]), &["Applied", "passwords or tokens"]);
    assert_eq!(post.dovecot.mails("Drafts").len(), 1);
    assert_has(
        &run(&["tool", "send", r#"{"seq": 2, "text": "Paid"}"#]),
        &["Pending", "failed verification"],
    );
}
