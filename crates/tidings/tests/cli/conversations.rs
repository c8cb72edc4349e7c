//! Threads, and a mailbox as it is, against Dovecot.

use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use serde_json::{Value, json};
use tidings_testkit::{
    Dovecot, TestMail,
    correspondence::{Client, Letter, Person},
};

use crate::support::{Home, each, imap_source};

fn hours_ago(hours: u64) -> SystemTime {
    SystemTime::now() - Duration::from_hours(hours)
}

/// Bob writes, the owner answers, and so on, an hour apart.
fn exchange(subject: &str, words: &[&str]) -> Vec<Letter> {
    let person =
        |name, address| Person { name, address, client: Client::Gmail, footer: Vec::new() };
    let people = [person("Bob Stone", "bob@example.net"), person("Me", Dovecot::USERNAME)];
    let date = |turn: usize| {
        Timestamp::try_from(hours_ago(20 - turn as u64) - Duration::from_secs(subject.len() as u64))
            .unwrap()
    };
    let mut letters = vec![Letter::new(&people[0], &people[1], subject, date(0), words[0])];
    for (turn, words) in words.iter().enumerate().skip(1) {
        letters.push(letters[turn - 1].reply(&people[turn % 2], date(turn), words));
    }
    letters
}

fn waiting(home: &Home, whom: &str) -> Vec<String> {
    each(&home.tool("list_threads", json!({"waiting_for": whom}))["threads"], "/subject")
}

fn bodies(page: &Value) -> Vec<String> {
    each(&page["messages"], "/content")
        .iter()
        .map(|content| content.split_once("\n\n").unwrap().1.to_owned())
        .collect()
}

const ROOF: [&str; 4] = [
    "Can you mend the roof in May?",
    "Only in June, I am afraid.",
    "June is fine. What will it cost?",
    "About 900.",
];

#[test]
fn a_thread_holds_together_across_mailboxes_and_without_its_headers() {
    let dovecot = Dovecot::start();
    let letters = exchange("Roof", &ROOF);
    // The third has only In-Reply-To, and comes in before the mail that it answers. The fourth has neither.
    dovecot.deliver(
        "INBOX",
        [letters[0].mail().bytes(), letters[2].mail().header("References", "").bytes()],
    );
    let last = letters[3].mail().header("References", "").header("In-Reply-To", "");
    dovecot.deliver("Postausgang", [letters[1].mail().bytes(), last.bytes()]);
    let job = json!({"id": "j", "run": ["cat"], "input": "json"});
    for home in Home::on_both(&json!({"sources": {"mail": imap_source(&dovecot)}, "jobs": [job]})) {
        home.json(&["sync"]);
        let thread = home.tool("read_thread", json!({"seq": 2}));
        assert_eq!(
            bodies(&thread),
            [
                ROOF[0].into(),
                format!("{}\n[quote]", ROOF[1]),
                format!("{}\n[quote]", ROOF[2]),
                format!("{}\n[quote]", ROOF[3])
            ]
        );
        assert_eq!(
            (waiting(&home, "me"), waiting(&home, "them")),
            (vec![], vec!["Roof".to_owned()])
        );
        assert_eq!(home.json(&["threads"])["threads"][0]["count"], 4);

        // By time, a page at a time.
        let (mut seqs, mut before) = (Vec::new(), Value::Null);
        for remaining in (0..4).rev() {
            let page = home.tool("read_source", json!({"limit": 1, "before_seq": before}));
            assert_eq!(page["remaining"], remaining);
            before = page["messages"][0]["seq"].clone();
            seqs.push(before.to_string());
        }
        assert_eq!(seqs, ["4", "2", "3", "1"]);
        let several = home.tool("get_message", json!({"seqs": [2, 99, 1], "original": true}));
        assert!(
            bodies(&several)[0].contains(ROOF[0])
                && bodies(&several).len() == 2
                && several["notices"].to_string().contains("99")
        );

        home.json(&["seek", "--consumer", "j", "--to", "4"]);
        let batch: Value = serde_json::from_str(
            home.json(&["jobs", "run", "j"])["run"]["output"].as_str().unwrap(),
        )
        .unwrap();
        assert_eq!(each(&batch["history"], "/content"), bodies(&thread)[..3]);

        // With the only other copy gone, the quote is there again.
        home.json(&["forget", "1", "4", "--yes"]);
        assert!(bodies(&home.tool("get_message", json!({"seq": 3})))[0].contains(ROOF[0]));
        assert_eq!(waiting(&home, "me"), ["Roof"]);
    }
}

#[test]
fn flags_and_leaving_the_inbox_change_who_waits_and_make_no_news() {
    let dovecot = Dovecot::start();
    let automated = TestMail::new("Receipt").from("no-reply@example.net");
    dovecot.deliver(
        "INBOX",
        ["Answered", "Filed", "Open"]
            .map(TestMail::new)
            .iter()
            .chain([&automated])
            .map(TestMail::bytes),
    );
    let homes = Home::on_both(&json!({"sources": {"mail": imap_source(&dovecot)}}));
    let sync = |expected: &[&str]| {
        for home in &homes {
            home.json(&["sync"]);
            assert_eq!(waiting(home, "me"), expected);
        }
    };
    sync(&["Open", "Filed", "Answered"]);
    homes.iter().for_each(|home| drop(home.json(&["poll"])));

    dovecot.add_flag("INBOX", 1, "\\Answered");
    dovecot.add_flag("INBOX", 3, "\\Seen");
    dovecot.move_to("Archive", "INBOX", 2);
    sync(&["Open"]);
    for home in &homes {
        assert_eq!(home.json(&["poll"])["messages"], json!([]));
        assert_eq!(
            each(&home.json(&["search", "seen:true", "OR", "archived:true"])["messages"], "/seq"),
            ["3", "2"]
        );
    }
    dovecot.move_to("INBOX", "Archive", 1);
    sync(&["Open", "Filed"]);
}

#[test]
fn add_takes_a_fortnight_as_read_and_leaves_today_as_news() {
    let (dovecot, home) = (Dovecot::start(), Home::empty());
    for (mailbox, subject, hours) in [
        ("INBOX", "today", 1),
        ("INBOX", "ancient", 20 * 24),
        ("INBOX", "last week", 7 * 24),
        ("Postausgang", "mine", 5 * 24),
    ] {
        dovecot.deliver_at(mailbox, hours_ago(hours), [TestMail::new(subject).bytes()]);
    }
    let (port, ca_file) = (dovecot.port().to_string(), dovecot.ca_file());
    let flags = [
        "--host",
        Dovecot::HOST,
        "--port",
        &port,
        "--ca-file",
        ca_file.to_str().unwrap(),
        "--username",
        Dovecot::USERNAME,
        "--password",
        Dovecot::PASSWORD,
    ];
    assert_eq!(
        home.json(&[&["add", "imap", "--batch-size", "1"], &flags[..]].concat())["history"],
        2
    );
    assert_eq!(
        each(&home.json(&["search", "week"])["messages"], "/metadata/subject"),
        ["last week"]
    );
    assert_eq!(each(&home.json(&["poll"])["messages"], "/metadata/subject"), ["today"]);
    assert_eq!(home.all("imap").len(), 3);
}

#[test]
fn a_named_mailbox_is_read_alone() {
    let dovecot = Dovecot::start();
    dovecot.deliver("Postausgang", [TestMail::new("mine").bytes()]);
    let mut source = imap_source(&dovecot);
    source["mailbox"] = "INBOX".into();
    assert_eq!(
        Home::with(&json!({"sources": {"mail": source}})).json(&["sync"])["results"]["mail"]["records_ingested"],
        0
    );
}

fn push(home: &Home, records: &[(&str, &str)]) {
    let line = |(thread, text): &(&str, &str)| {
        format!(
            "{}\n",
            json!({"content": text, "metadata": {"thread_id": thread, "from": format!("{thread}@example.net")}})
        )
    };
    home.run_with_input(
        &["push", "local", "--format", "jsonl"],
        &String::from_iter(records.iter().map(line)),
    );
}

#[test]
fn a_shared_group_keeps_a_thread_with_one_member() {
    let config = json!({"sources": {"local": {"type": "push", "target": "team"}}, "groups": {"team": {"members": ["ada", "bob"], "deliver": "shared"}}});
    for home in Home::on_both(&config) {
        let poll = |member, limit| {
            each(
                &home.json(&["poll", "--consumer", member, "--limit", limit])["messages"],
                "/content",
            )
        };
        push(&home, &[("a", "a1"), ("a", "a2"), ("b", "b1"), ("a", "a3"), ("b", "b2")]);
        assert_eq!(
            [poll("ada", "1"), poll("bob", "1"), poll("ada", "9")],
            [vec!["a1"], vec!["b1"], vec!["a2", "a3"]]
        );
        assert!(
            home.json(&["poll", "--consumer", "ada", "--wait", "0.1"])["notices"]
                .to_string()
                .contains("other members")
        );
        assert_eq!(poll("bob", "9"), ["b2"]);
    }
}

#[test]
fn the_first_priority_that_matches_holds_and_a_slip_in_one_is_refused() {
    let rule =
        |field: &str, pattern, priority| json!({"match": {field: pattern}, "priority": priority});
    let source = json!({"type": "push", "priority": "low", "priorities": [rule("from", "bank@*", "critical"), rule("from", "b*", "high")]});
    let home = Home::with(&json!({"sources": {"local": source}}));
    push(&home, &[("bank", "1"), ("bob", "2"), ("ada", "3")]);
    assert_eq!(
        each(&home.json(&["poll", "--summaries-only"])["messages"], "/priority"),
        ["critical", "high", "low"]
    );

    let source = json!({"type": "imap", "host": "127.0.0.1", "username": "a@example.net", "password": "x", "priorities": [rule("from_adress", "*", "high")]});
    assert!(
        Home::with(&json!({"sources": {"mail": source}}))
            .run(&["config", "check"])
            .stderr
            .contains("from_address")
    );
}

#[test]
fn a_copy_a_list_and_a_forward_change_nothing_about_who_waits_for_me() {
    let home = Home::with(
        &json!({"sources": {"local": {"type": "push", "own_addresses": "me@example.org"}}}),
    );
    let mail = |subject: &str, to: &str| TestMail::new(subject).header("To", to);
    for mail in [
        mail("Sign", "me@example.org").header("Message-ID", "<sign@example.net>"),
        mail("Fwd: Sign", "bob@example.net")
            .from("me@example.org")
            .header("References", "<sign@example.net>"),
        mail("Copy", "bob@example.net").header("Cc", "me@example.org"),
        mail("Post", "dev@example.net").header("List-Id", "<dev.example.net>"),
        mail("Note", "me@example.org").from("me@example.org"),
    ] {
        home.push_mail("local", &mail);
    }
    assert_eq!((waiting(&home, "me"), waiting(&home, "them")), (vec!["Sign".into()], vec![]));
}
