use std::{fs, path::Path};

use tidings_store::{Query, Window};
use tidings_testkit::ManualClock;

use crate::fixture::{Fixture, Place, contents};

on_both!(
    queries_find_the_same_messages,
    the_index_says_how_far_behind_it_is,
    a_huge_message_is_indexed
);

async fn find(f: &Fixture, query: &str) -> Vec<String> {
    while f.store.index_some().await.unwrap() > 0 {}
    let found =
        f.store
            .search(Query::parse(query).unwrap(), Window::newest(vec!["a".into()], 10), |_| true);
    contents(&found.await.unwrap().messages).into_iter().map(Into::into).collect()
}

async fn queries_find_the_same_messages(f: Fixture) {
    let texts = [
        "Two invoices are overdue",
        "Café résumé from ada@example.net",
        "overdue: the invoice",
        "明日は東京で会議です",
        "it's NEAR(done) \\ 100%",
    ];
    f.add("a", &texts).await;
    f.add("b", &["an invoice in another source"]).await;
    for (query, expected) in [
        ("INVOICE", &[2, 0][..]),
        ("invoice overdue two", &[0]),
        ("\"the invoice\"", &[2]),
        ("\"invoice the\"", &[]),
        ("cafe", &[1]),
        ("ada@example.net", &[1]),
        ("overd*", &[2, 0]),
        ("two OR cafe", &[1, 0]),
        ("東京", &[3]),
        ("京東", &[]),
        ("it's NEAR(done \\ \"", &[4]),
        ("'; DROP TABLE search; -- !:*&", &[]),
    ] {
        let expected: Vec<&str> = expected.iter().map(|&index| texts[index]).collect();
        assert_eq!(find(&f, query).await, expected, "{query}");
    }
    assert_eq!(Query::parse(" * \"\" OR "), None);
}

async fn the_index_says_how_far_behind_it_is(f: Fixture) {
    f.add("a", &["one", "two"]).await;
    f.add("b", &["three"]).await;
    assert_eq!(f.store.unindexed(vec!["a".into()]).await.unwrap(), 2);
    let node = f.other_node().await;
    tokio::try_join!(f.store.index_some(), node.index_some()).unwrap();
    assert_eq!(f.store.unindexed(vec!["a".into(), "b".into()]).await.unwrap(), 0);
    assert_eq!(find(&f, "one").await, ["one"]);

    f.store.purge("a").await.unwrap();
    assert!(find(&f, "one").await.is_empty());
}

async fn a_huge_message_is_indexed(f: Fixture) {
    let distinct: String =
        (0x4E00..0x9FFF).chain(0x20000..0x2A6DF).filter_map(char::from_u32).collect();
    let content = format!("{} {distinct} needle {}", "x".repeat(5000), "ﷺ ".repeat(30_000));
    f.commit("a", vec![crate::fixture::message("huge", &content)]).await;
    assert_eq!(find(&f, "needle").await.len(), 1);
}

fn folder(f: &Fixture) -> &Path {
    let Place::Folder(folder) = &f.place else { unreachable!() };
    folder.path()
}

/// A new home with this log, and a copy of the other's index.
async fn with_index_of(other: &Fixture, log: &Path) -> Fixture {
    let home = tempfile::TempDir::new().unwrap();
    fs::copy(log, home.path().join("tidings.db")).unwrap();
    fs::create_dir(home.path().join("tidings.search")).unwrap();
    copy_database(folder(other), home.path(), "tidings.search/index.db");
    Fixture::at(Place::Folder(home)).await
}

fn copy_database(from: &Path, to: &Path, name: &str) {
    let database = rusqlite::Connection::open(from.join(name)).unwrap();
    database.execute("VACUUM INTO ?", [to.join(name).to_str()]).unwrap();
}

#[tokio::test]
async fn an_index_is_kept_only_beside_the_log_that_it_has_kept_step_with() {
    let (f, copies) = (Fixture::sqlite().await, tempfile::TempDir::new().unwrap());
    let [plain, backup] = ["tidings.db", "backup.db"].map(|name| copies.path().join(name));
    f.add("a", &["old"]).await;
    assert_eq!(find(&f, "old").await, ["old"]);
    copy_database(folder(&f), copies.path(), "tidings.db");
    let moved = with_index_of(&f, &plain).await;
    assert_eq!(moved.store.unindexed(vec!["a".into()]).await, Ok(0));

    f.add("a", &["later"]).await;
    assert_eq!(find(&f, "later").await, ["later"]);
    let rolled_back = with_index_of(&f, &plain).await;
    rolled_back.add("a", &["other"]).await;
    assert_eq!(find(&rolled_back, "later OR old").await, ["old"]);

    f.store.backup(&backup).await.unwrap();
    f.store.purge("a").await.unwrap();
    let restored = with_index_of(&f, &backup).await;
    assert_eq!(find(&restored, "old").await, ["old"]);
    restored.store.purge("a").await.unwrap();
    assert_eq!(find(&with_index_of(&restored, &backup).await, "old").await, ["old"]);
}

#[tokio::test]
async fn a_damaged_index_does_not_keep_the_store_from_opening() {
    let home = tempfile::TempDir::new().unwrap();
    let index = home.path().join("tidings.search");
    fs::create_dir(&index).unwrap();
    fs::write(index.join("index.db"), "junk".repeat(1000)).unwrap();
    let place = Place::Folder(home);
    let store = place.open(ManualClock::new()).await.unwrap();
    assert_eq!(store.unindexed(vec!["a".into()]).await, Ok(0));
}

#[tokio::test]
async fn a_busy_index_holds_up_no_commit() {
    let f = Fixture::sqlite().await;
    let merging = rusqlite::Connection::open(folder(&f).join("tidings.search/index.db")).unwrap();
    merging.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert_eq!(f.add("a", &["one"]).await, 1);
    let meanwhile = async {
        let node = f.other_node().await;
        let second = f.commit_of("a", vec![crate::fixture::message("two", "two")]);
        assert_eq!(node.commit(second).await, Ok(1));
        drop(merging);
    };
    tokio::join!(f.store.index_some(), meanwhile).0.unwrap();
    assert_eq!(find(&f, "one OR two").await, ["two", "one"]);
}

#[tokio::test]
async fn words_leave_the_index_though_their_remover_never_reached_it() {
    let f = Fixture::sqlite().await;
    f.add("a", &["secret", "kept"]).await;
    assert_eq!(find(&f, "secret").await, ["secret"]);
    let index = rusqlite::Connection::open(folder(&f).join("tidings.search/index.db")).unwrap();
    let rows = |word: &str| -> i64 {
        index.query_row("SELECT count(*) FROM search(?)", [word], |row| row.get(0)).unwrap()
    };
    index.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert_eq!(f.store.trim_unread("a", 1).await.unwrap().unwrap().unread, 1);
    index.execute_batch("ROLLBACK").unwrap();
    assert_eq!(rows("secret"), 1);
    f.other_node().await.index_some().await.unwrap();
    assert_eq!((rows("secret"), rows("kept")), (0, 1));
}
