//! A backlog of which a fifth has attachments, and how reading one file grows with its size.

use std::{
    ffi::OsString,
    io::{BufRead, BufReader},
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use serde_json::json;
use tidings_testkit::{Dovecot, TestMail, documents};

use crate::{
    Backend, content, quantile,
    support::{BINARY, Home, imap_source},
    usage::Usage,
};

const MAILS: usize = 1000;
const ROUNDS: usize = 7;

fn document(kind: &str, pages: usize) -> Vec<u8> {
    let lines = (0..pages).map(content);
    if kind == "pdf" { documents::pdf(lines) } else { documents::docx(lines) }
}

pub(crate) fn run(backend: Backend) {
    let dovecot = Dovecot::start();
    let mail = |number: usize| {
        let (mail, kind) = (
            TestMail::new(&number.to_string()).body(&content(number)),
            ["pdf", "docx"][number % 2],
        );
        // Each is another file, so that none is remembered.
        if number.is_multiple_of(5) {
            mail.attach(&[(kind, &document(kind, 10 + number / 10))])
        } else {
            mail
        }
        .bytes()
    };
    dovecot.deliver("INBOX", (0..MAILS).map(mail));
    let builds = Vec::from_iter(
        [BINARY.into()].into_iter().chain(std::env::var_os("TIDINGS_BENCH_BASELINE")),
    );
    let mut times = vec![(Vec::new(), Vec::new()); builds.len()];
    for (build, which) in (0..ROUNDS).flat_map(|_| builds.iter().zip(0..)) {
        let home = Home::with(
            &json!({"store": backend.new_store(), "sources": {"mail": imap_source(&dovecot)}}),
        );
        let (stored, read) = take_in(build, &home);
        times[which].0.push(stored);
        times[which].1.push(read);
    }
    let medians = Vec::from_iter(
        times.iter_mut().map(|(stored, read)| (quantile(stored, 0.5), quantile(read, 0.5))),
    );
    println!(
        "  {MAILS} mails, a fifth with a file: stored in {:.2?}, and all files read in {:.2?}",
        medians[0].0, medians[0].1
    );
    if let Some((baseline, _)) = medians.get(1) {
        println!(
            "    the baseline stores them in {baseline:.2?}; ratio {:.2}",
            medians[0].0.div_duration_f64(*baseline)
        );
    }
    for (kind, pages) in [("pdf", 50), ("docx", 500)] {
        let [(usual, its), (large, more)] =
            [pages, 10 * pages].map(|pages| read(&document(kind, pages)));
        println!(
            "  a {kind} of {pages} KB of text: {usual:.2?} and {its:.0} MB; of ten times that: {large:.2?} and {more:.0} MB"
        );
    }
}

/// How long a daemon takes to log that it has stored all, and then to hand out the last file's text.
fn take_in(build: &OsString, home: &Home) -> (Duration, Duration) {
    let command = |words: &[&str]| {
        let mut command = Command::new(build);
        command.args(words).env("TIDINGS_HOME", home.path(""));
        command
    };
    assert!(command(&["sources"]).output().unwrap().status.success());
    let started = Instant::now();
    let mut daemon = command(&["serve", "--listen", "127.0.0.1:0"])
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut log = BufReader::new(daemon.stderr.take().unwrap()).lines();
    assert!(log.any(|line| line.unwrap().contains(&format!("{MAILS} ingested"))));
    let stored = started.elapsed();
    while String::from_utf8_lossy(
        &command(&["show", &(MAILS - 4).to_string()]).output().unwrap().stdout,
    )
    .contains("on its way")
    {}
    let read = started.elapsed();
    daemon.kill().and_then(|()| daemon.wait()).unwrap();
    (stored, read)
}

/// The time and the peak memory of the process that reads a file.
fn read(bytes: &[u8]) -> (Duration, f64) {
    let home = Home::empty();
    home.write("file", bytes);
    let (started, mut peak) = (Instant::now(), 0.0);
    let mut reader = home
        .command(&["--read-document"])
        .stdin(std::fs::File::open(home.path("file")).unwrap())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    while let Some(usage) = Usage::of_process(&reader) {
        peak = usage.peak_mb;
        std::thread::sleep(Duration::from_millis(1));
    }
    assert!(reader.wait().unwrap().success());
    (started.elapsed(), peak)
}
