//! Editing a file with a long history, and rescanning a large tree.

use std::{
    fs,
    path::Path,
    time::{Duration, Instant},
};

use serde_json::json;

use crate::{Backend, content, quantile, support::Home};

const VERSIONS: usize = 1000;
/// One whole chain of history, so that the first edits and the last include the same work.
const SAMPLES: usize = 32;
const FILES: usize = 50_000;

fn home(backend: Backend) -> Home {
    let notes = json!({"type": "file", "paths": ["notes"], "default_permission": "read_write"});
    let home = Home::with(&json!({"store": backend.new_store(), "sources": {"notes": notes}}));
    fs::create_dir(home.path("notes")).unwrap();
    home
}

pub(crate) async fn run(backend: Backend) {
    long_history(backend).await;
    rescan(backend);
}

async fn long_history(backend: Backend) {
    let home = home(backend);
    let lines = (0..VERSIONS * 10).map(|line| format!("line {line}: {}\n", &content(line)[..94]));
    home.write("notes/large.md", lines.collect::<String>());
    home.json(&["sync"]);
    home.json(&["pause", "notes"]);
    let (server, mut times) = (home.serve(), Vec::new());
    for line in (0..VERSIONS).map(|version| version * 10) {
        let edit = json!({"path": "large.md", "old": format!("line {line}:"), "new": format!("edited {line}:")});
        let started = Instant::now();
        assert_eq!(server.api.post("/api/tools/file_edit", edit).await["status"], "applied");
        times.push(started.elapsed());
    }
    let (first, last) =
        (quantile(&mut times[..SAMPLES], 0.5), quantile(&mut times[VERSIONS - SAMPLES..], 0.5));
    println!(
        "  one-line edit of a 1 MB file: {first:.1?} at first; {last:.1?} at {VERSIONS} versions; ratio {:.2}",
        last.div_duration_f64(first)
    );
}

fn rescan(backend: Backend) {
    let home = home(backend);
    for number in 0..FILES {
        fs::create_dir_all(home.path(&format!("notes/{}", number / 100))).unwrap();
        home.write(&format!("notes/{}/{number}.md", number / 100), content(number));
    }
    // A file that has only just changed is read whatever its stamp says.
    std::thread::sleep(Duration::from_secs(3));
    let timed = |work: &dyn Fn()| {
        let started = Instant::now();
        work();
        started.elapsed()
    };
    let (sync, walk) =
        (|| drop(home.json(&["sync"])), || assert_eq!(bare_walk(&home.path("notes")), FILES));
    let first = timed(&sync);
    let (mut ours, mut bare): (Vec<_>, Vec<_>) =
        (0..9).map(|_| (timed(&sync), timed(&walk))).unzip();
    let (ours, bare) = (quantile(&mut ours, 0.5), quantile(&mut bare, 0.5));
    println!(
        "  rescan of {FILES} files: {ours:.0?}; bare walk with stat {bare:.0?}; ratio {:.2}; the first scan {first:.1?}",
        ours.div_duration_f64(bare)
    );
}

fn bare_walk(folder: &Path) -> usize {
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
    entries
        .map(|entry| if entry.metadata().unwrap().is_dir() { bare_walk(&entry.path()) } else { 1 })
        .sum()
}
