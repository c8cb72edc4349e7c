//! A backlog from Dovecot, against one bulk FETCH by `openssl` whose answer is only counted.

use std::{
    io::{self, Write},
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use serde_json::json;
use tidings_testkit::{Dovecot, TestMail};

use crate::{
    Backend, content, quantile,
    support::{Home, imap_source},
};

const MAILS: usize = 10_000;
const ROUNDS: usize = 3;

pub(crate) fn run(backend: Backend) {
    let dovecot = Dovecot::start();
    let mail = |number: usize| TestMail::new(&number.to_string()).body(&content(number)).bytes();
    dovecot.deliver("INBOX", (0..MAILS).map(mail));
    let mut source = imap_source(&dovecot);
    source["batch_size"] = 500.into();
    // The first reader pays for Dovecot's index.
    bare_fetch(&dovecot);

    let (mut ours, mut bare) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        let home = Home::with(&json!({"store": backend.new_store(), "sources": {"mail": source}}));
        let started = Instant::now();
        assert_eq!(home.json(&["sync"])["results"]["mail"]["records_ingested"], MAILS);
        ours.push(started.elapsed());
        bare.push(bare_fetch(&dovecot));
    }
    let [ours, bare] = [ours, bare].map(|mut times| quantile(&mut times, 0.5));
    let ratio = ours.div_duration_f64(bare);
    println!("  sync of {MAILS} mails: {ours:.2?}; one bare FETCH {bare:.2?}; ratio {ratio:.2}");
}

fn bare_fetch(dovecot: &Dovecot) -> Duration {
    let started = Instant::now();
    let mut client = Command::new("openssl")
        .args(["s_client", "-quiet", "-connect", &format!("{}:{}", Dovecot::HOST, dovecot.port())])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let login = format!("a LOGIN {:?} {:?}", Dovecot::USERNAME, Dovecot::PASSWORD);
    let commands = "b EXAMINE INBOX\r\nc UID FETCH 1:* (BODY.PEEK[])\r\nd LOGOUT";
    write!(client.stdin.as_ref().unwrap(), "{login}\r\n{commands}\r\n").unwrap();
    let bytes = io::copy(client.stdout.as_mut().unwrap(), &mut io::sink()).unwrap();
    assert!(bytes > 1000 * MAILS as u64);
    client.wait().unwrap();
    started.elapsed()
}
