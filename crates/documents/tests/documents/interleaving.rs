//! Two agents and an outside editor on one real file, in a seeded random order.

use std::collections::BTreeSet;

use serde_json::json;
use tidings_documents::{files, reply::Window};
use tidings_engine::approvals::Status;
use tidings_testkit::volume;

use crate::rig::{Rig, args};

/// Replaces, inserts or removes one line. Every line that anyone writes is unique.
fn change(text: &str, line: &str, random: &mut fastrand::Rng) -> String {
    let mut lines: Vec<&str> = text.lines().collect();
    let at = random.usize(0..lines.len());
    match random.u8(0..4) {
        0 => lines[at] = line,
        1 if lines.len() > 8 => {
            lines.remove(at);
            lines.push(line);
        }
        _ => lines.insert(at, line),
    }
    lines.join("\n") + "\n"
}

#[tokio::test]
async fn no_edit_is_lost_and_no_text_is_invented() {
    let (mut merged, mut conflicts) = (0, 0);
    for seed in 0..volume(4) as u64 {
        let (rig, mut random) = (Rig::open().await, fastrand::Rng::with_seed(seed));
        let mut written: BTreeSet<String> = (0..12).map(|line| format!("line {line}")).collect();
        rig.save("a.md", written.iter().map(|line| format!("{line}\n")).collect::<String>());
        let mut must_be_kept = written.clone();
        let mut seen: [Window; 2] = [rig.read("ada", "a.md").await, rig.read("bob", "a.md").await];

        for step in 0..120 {
            let (who, line) = (random.usize(0..2), format!("edit {step}"));
            let agent = ["ada", "bob"][who];
            match random.u8(0..10) {
                0..3 => seen[who] = rig.read(agent, "a.md").await,
                3..5 => {
                    // A save that the next one replaces before anyone has looked is its author's own doing.
                    rig.read("watcher", "a.md").await;
                    rig.save("a.md", change(&rig.on_disk("a.md"), &line, &mut random));
                    must_be_kept.insert(line.clone());
                }
                _ => {
                    let (before, content) =
                        (rig.on_disk("a.md"), change(&seen[who].content, &line, &mut random));
                    let edited = rig.write(agent, json!({"path": "a.md", "content": content, "base_version": seen[who].version})).await;
                    if edited.status == Status::Applied {
                        // Nothing may go but what the agent saw, and chose to remove.
                        let (after, has) = (rig.on_disk("a.md"), |text: &str, line: &str| {
                            text.lines().any(|other| other == line)
                        });
                        assert!(before.lines().all(|old| has(&after, old)
                            || (has(&seen[who].content, old) && !has(&content, old))));
                        assert!(has(&after, &line));
                        merged += usize::from(after != content);
                        must_be_kept.insert(line.clone());
                    } else {
                        assert_eq!(
                            (edited.status, rig.on_disk("a.md")),
                            (Status::Conflict, before)
                        );
                        conflicts += 1;
                        let resolution = ["disk_wins", "agent_wins"][random.usize(0..2)];
                        files::reconcile(
                            &rig.agent(agent),
                            args(json!({"path": "a.md", "resolution": resolution})),
                        )
                        .await
                        .unwrap();
                        must_be_kept.insert(line.clone());
                    }
                }
            }
            written.insert(line);
        }

        let history = rig.history("a.md").await;
        let kept: BTreeSet<String> =
            history.iter().flat_map(|(_, text)| text.lines().map(str::to_owned)).collect();
        assert!(kept.is_subset(&written) && must_be_kept.is_subset(&kept), "seed {seed}");
        assert_eq!(history.last().unwrap().1, rig.on_disk("a.md"));
    }
    assert!(
        merged > volume(20) && conflicts > volume(20),
        "{merged} merges and {conflicts} conflicts"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn agents_that_append_at_the_same_moment_all_get_in() {
    let rig = Rig::open().await;
    rig.save("a.md", "");
    let appends = (0..12).map(|n| {
        let inbox = rig.agent(&format!("agent {n}"));
        tokio::spawn(async move {
            files::replace(&inbox, args(json!({"path": "a.md", "new": format!("{n}\n")}))).await
        })
    });
    for append in appends.collect::<Vec<_>>() {
        assert_eq!(append.await.unwrap().unwrap().status, Status::Applied);
    }
    assert_eq!(rig.on_disk("a.md").lines().collect::<BTreeSet<_>>().len(), 12);
}
