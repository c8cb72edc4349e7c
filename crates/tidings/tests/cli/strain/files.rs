//! Files that other programs have a hand in, and folders that come and go.

use std::{fs, io::Write};

use rustix::fs::{XattrFlags, getxattr, setxattr};
use serde_json::json;
use tidings_testkit::eventually;

use crate::support::{Home, each};

fn with_notes() -> Home {
    let notes = json!({"type": "file", "paths": "notes", "default_permission": "read_write", "exclude_patterns": ["vendor"], "settle_seconds": 0.1});
    let home = Home::with(&json!({"sources": {"notes": notes}}));
    fs::create_dir(home.path("notes")).unwrap();
    home
}

#[test]
fn an_edit_keeps_open_handles_links_attributes_and_line_ends() {
    let home = with_notes();
    let edit = |name: &str, old: Option<&str>, new: &str| {
        assert_eq!(
            home.tool("file_edit", json!({"path": name, "old": old, "new": new}))["status"],
            "applied"
        );
    };
    let mut log =
        fs::File::options().create(true).append(true).open(home.path("notes/log.md")).unwrap();
    log.write_all(b"program\n").unwrap();
    edit("log.md", None, "agent\n");
    log.write_all(b"program again\n").unwrap();
    assert_eq!(home.read("notes/log.md"), "program\nagent\nprogram again\n");

    fs::hard_link(home.path("notes/log.md"), home.path("link.md")).unwrap();
    edit("log.md", Some("program again"), "end");
    assert_eq!(home.read("link.md"), "program\nagent\nend\n");

    home.write("notes/mac.txt", "one\rtwo\rthree\r");
    edit("mac.txt", Some("one\ntwo"), "1\n2");
    edit("mac.txt", None, "four\n");
    assert_eq!(home.read("notes/mac.txt"), "1\r2\rthree\rfour\r");

    // An access list, since not every disk in memory takes a user's own attributes.
    let entry = |tag: u16, id: u32| {
        [&tag.to_le_bytes()[..], &6_u16.to_le_bytes(), &id.to_le_bytes()].concat()
    };
    let list = [
        2_u32.to_le_bytes().into(),
        entry(1, !0),
        entry(2, 0),
        entry(4, !0),
        entry(16, !0),
        entry(32, !0),
    ]
    .concat();
    let (file, name) = (home.path("notes/mac.txt"), "system.posix_acl_access");
    setxattr(&file, name, &list, XattrFlags::empty()).unwrap();
    edit("mac.txt", Some("three"), "3");
    assert_eq!(getxattr(&file, name, &mut [0; 100][..]), Ok(list.len()));
}

#[test]
fn history_grows_with_the_change_and_an_edit_that_was_written_is_applied() {
    let home = with_notes();
    let values = Vec::from_iter(
        (0..5000)
            .map(|number| format!("\"key{number}\":{}", fastrand::Rng::with_seed(number).u64(..))),
    );
    home.write("notes/one-line.json", format!("{{{}}}", values.concat()));
    let edit = |number: u32| {
        home.tool("file_edit", json!({"path": "one-line.json", "old": format!("\"key{number}\""), "new": format!("\"new{number}\"")}))
    };
    edit(2500);
    let store = rusqlite::Connection::open(home.path("tidings.db")).unwrap();
    let delta: i64 = store
        .query_row("SELECT length(delta) FROM versions WHERE version = 2", [], |row| row.get(0))
        .unwrap();
    assert!(delta < 1000, "{delta}");

    store.execute_batch("CREATE TRIGGER full BEFORE INSERT ON versions BEGIN SELECT RAISE(ABORT, 'no room'); END").unwrap();
    assert_eq!(edit(7)["status"], "applied");
    store.execute_batch("DROP TRIGGER full").unwrap();
    assert_eq!(
        each(&home.tool("file_history", json!({"path": "one-line.json"}))["versions"], "/author"),
        ["agent", "agent", "outside"]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_replaced_folder_is_watched_again_and_an_empty_place_is_an_outage() {
    let home = with_notes();
    let fill = |folder: &str| {
        (0..12).for_each(|number| {
            fs::create_dir_all(home.path(&format!("{folder}/vendor/{number}"))).unwrap()
        });
        (0..12).for_each(|number| home.write(&format!("{folder}/{number}.md"), "same\n"));
    };
    fill("notes");
    home.json(&["sync"]);
    let server = home.serve();
    let is_told = async |name: &str| {
        home.write(name, "new\n");
        eventually(async || {
            server.api.text("/api/sources/messages?source=notes").await.contains(name)
        })
        .await;
    };
    is_told("notes/first.md").await;
    let descriptors = fs::read_dir(format!("/proc/{}/fdinfo", server.process.id())).unwrap();
    let watches = descriptors
        .flat_map(|it| fs::read_to_string(it.unwrap().path()))
        .map(|it| it.matches("inotify wd").count());
    assert_eq!(watches.sum::<usize>(), 1);

    fill("copy");
    fs::rename(home.path("notes"), home.path("old")).unwrap();
    fs::rename(home.path("copy"), home.path("notes")).unwrap();
    is_told("notes/second.md").await;
    fs::create_dir(home.path("notes/deep")).unwrap();
    is_told("notes/deep/third.md").await;
    is_told("notes/deep/fourth.md").await;

    drop(server);
    let before = home.all("notes").len();
    fs::rename(home.path("notes"), home.path("unmounted")).unwrap();
    fs::create_dir(home.path("notes")).unwrap();
    assert!(
        home.tool_text("file_write", json!({"path": "new.md", "content": "x"}))
            .contains("not mounted")
    );
    assert!(home.run(&["sync"]).stdout.contains("not mounted"));
    assert_eq!(home.all("notes").len(), before);
}
