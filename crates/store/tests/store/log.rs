use futures::future::join_all;
use jiff::Timestamp;
use tidings_core::Clock;
use tidings_store::{
    Commit, CursorMove, DROP_HOOK, Ending, NewDrop, NewMessage, Revises, StoreError, Window,
};

use crate::fixture::{Fixture, MINUTE, contents, message};

on_both!(
    commits_that_share_a_transaction_each_get_their_own_count,
    a_change_is_a_revision_and_a_repeat_is_skipped,
    an_older_version_is_skipped,
    a_hash_of_an_earlier_kind_makes_no_revision_by_itself,
    records_and_cursor_commit_together_or_not_at_all,
    one_failing_commit_does_not_undo_those_beside_it,
    nul_is_handled_alike,
    browsing_pages_both_ways_and_counts_the_rest,
    listing_by_time_skips_none_that_share_a_timestamp,
    drops_wait_for_their_hook_and_are_queued_once,
    run_totals_cover_exactly_their_period,
    a_reader_never_skips_a_seq,
    a_watcher_hears_of_another_nodes_commit,
    a_lock_has_one_holder,
);

async fn a_change_is_a_revision_and_a_repeat_is_skipped(f: Fixture) {
    assert_eq!(
        f.commit("a", vec![message("t", "one"), message("t", "one"), message("t", "two")]).await,
        2
    );
    assert_eq!(f.commit("a", vec![message("t", "two")]).await, 0);
    assert_eq!(f.commit("b", vec![message("t", "two")]).await, 1);
    assert_eq!(f.commit("a", vec![message("t", "one")]).await, 1);

    let stored: Vec<_> =
        f.all("a").await.into_iter().map(|m| (m.seq, m.revision, m.content)).collect();
    assert_eq!(stored, [(1, 1, "one".into()), (2, 2, "two".into()), (4, 3, "one".into())]);
    assert_eq!(f.store.latest("a", "t").await.unwrap().unwrap().seq, 4);
}

async fn an_older_version_is_skipped(f: Fixture) {
    let at = |version: &str, content| {
        vec![NewMessage { version: Some(version.into()), ..message("t", content) }]
    };
    assert_eq!(f.commit("a", at("9", "nine")).await, 1);
    assert_eq!(f.commit("a", at("11", "nine")).await, 0);
    assert_eq!(f.commit("a", at("10", "ten")).await, 0);
    assert_eq!(f.commit("a", at("12", "twelve")).await, 1);
}

async fn a_hash_of_an_earlier_kind_makes_no_revision_by_itself(f: Fixture) {
    let by = |revises, id, content, hash: &str| NewMessage {
        revises,
        hash: hash.into(),
        ..message(id, content)
    };
    assert_eq!(
        f.commit("a", ["t", "u", "v"].map(|id| by(Revises::ByHash, id, "one", "")).into()).await,
        3
    );
    for (message, is_news) in [
        (by(Revises::ByGist, "t", "one", "1"), false),
        (by(Revises::ByGist, "t", "one, renamed", "1"), false),
        (by(Revises::ByGist, "t", "two", "2"), true),
        (by(Revises::ByGist, "u", "two", "2"), true),
        (by(Revises::Never, "v", "one, renamed", "1"), false),
        (by(Revises::Never, "v", "two", "2"), false),
    ] {
        assert_eq!(f.commit("a", vec![message.clone()]).await == 1, is_news, "{message:?}");
    }
}

fn moving(commit: Commit, from: Option<&str>, to: &str) -> Commit {
    Commit { cursor: Some(CursorMove { from: from.map(Into::into), to: to.into() }), ..commit }
}

async fn records_and_cursor_commit_together_or_not_at_all(f: Fixture) {
    f.store.commit(moving(f.commit_of("a", vec![message("1", "one")]), None, "c1")).await.unwrap();
    let stale =
        f.store.commit(moving(f.commit_of("a", vec![message("2", "two")]), None, "c2")).await;

    assert!(matches!(stale, Err(StoreError::Superseded(_))), "{stale:?}");
    assert_eq!(contents(&f.all("a").await), ["one"]);
    assert_eq!(f.store.source("a").await.unwrap().cursor.as_deref(), Some("c1"));
}

async fn one_failing_commit_does_not_undo_those_beside_it(f: Fixture) {
    let commits = (0..40).map(|n| {
        let commit = f.commit_of(&format!("s{}", n % 2), vec![message(&n.to_string(), "x")]);
        f.store.commit(if n % 2 == 0 { commit } else { moving(commit, Some("never"), "c") })
    });
    let outcomes = join_all(commits).await;

    assert!(outcomes.iter().enumerate().all(|(n, outcome)| outcome.is_ok() == (n % 2 == 0)));
    assert_eq!(f.all("s0").await.len(), 20);
    assert_eq!(f.store.sources().await.unwrap().into_keys().collect::<Vec<_>>(), ["s0"]);
}

async fn nul_is_handled_alike(f: Fixture) {
    let with_nul = NewMessage { raw: Some(b"r\0w".to_vec()), ..message("i\0d", "te\0xt") };
    f.store.commit(moving(f.commit_of("a", vec![with_nul.clone()]), None, "c\0")).await.unwrap();

    let stored = f.store.latest("a", "i\0d").await.unwrap().unwrap();
    assert_eq!(stored.content, "te\u{FFFD}xt");
    assert_eq!(f.store.raw(stored.seq).await.unwrap().unwrap(), b"r\0w");
    assert_eq!(f.store.source("a").await.unwrap().cursor.unwrap(), "c\0");
}

async fn browsing_pages_both_ways_and_counts_the_rest(f: Fixture) {
    for n in 1..=6 {
        let timestamp = Timestamp::from_second(if n == 5 { 0 } else { n }).unwrap();
        let text = n.to_string();
        f.commit(
            ["a", "b"][n as usize % 2],
            vec![NewMessage { timestamp, ..message(&text, &text) }],
        )
        .await;
    }
    f.add("other", &["unseen"]).await;
    let newest = Window::newest(vec!["a".into(), "b".into()], 2);
    for (window, expected, remaining) in [
        (newest.clone(), ["6", "4"], 4),
        (Window { before_seq: 4, ..newest.clone() }, ["3", "2"], 2),
        (Window { before_seq: 2, ..newest.clone() }, ["1", "5"], 0),
        (Window { after_seq: 3, oldest_first: true, ..newest.clone() }, ["4", "5"], 1),
        (
            Window { since: Some(Timestamp::from_second(3).unwrap()), ..newest.clone() },
            ["6", "4"],
            1,
        ),
    ] {
        let found = f.store.browse(window, |_| true).await.unwrap();
        assert_eq!((contents(&found.messages), found.remaining), (expected.to_vec(), remaining));
    }
}

async fn listing_by_time_skips_none_that_share_a_timestamp(f: Fixture) {
    f.add("a", &["1", "2", "3"]).await;
    f.add("b", &["4", "5"]).await;
    let (mut before, mut seqs) = ((Timestamp::MAX, i64::MAX), Vec::new());
    while let [.., last] =
        &*f.store.list_by_time(vec!["a".into(), "b".into()], before, 1).await.unwrap()
    {
        before = (last.timestamp, last.seq);
        seqs.push(last.seq);
    }
    assert_eq!(seqs, [5, 4, 3, 2, 1]);
}

async fn drops_wait_for_their_hook_and_are_queued_once(f: Fixture) {
    for keys in [["x", "y", "x"], ["y", "z", "z"]] {
        let drops = keys
            .map(|key| NewDrop {
                key: key.into(),
                line: Some(key.to_uppercase()),
                ..NewDrop::default()
            })
            .to_vec();
        f.store.commit(Commit { drops, ..f.commit_of("a", Vec::new()) }).await.unwrap();
    }
    let other = Fixture { store: f.other_node().await, ..f };
    let (tasks, lock) = (other.tasks(DROP_HOOK).await, other.store.lock("hook").await.unwrap());
    assert_eq!(Vec::from_iter(tasks.iter().map(|task| &*task.payload)), ["X\nY\n", "Z\n"]);

    for (task, left) in tasks.into_iter().zip([1, 0]) {
        other.store.end_task(task, Ending::Done, false, lock.fence()).await.unwrap();
        assert_eq!(other.tasks(DROP_HOOK).await.len(), left);
    }
}

async fn run_totals_cover_exactly_their_period(f: Fixture) {
    f.add("a", &["early"]).await;
    f.clock.advance(90 * MINUTE);
    let commit = Commit {
        drops: vec![NewDrop { field: "from".into(), ..NewDrop::default() }; 2],
        ..f.commit_of("a", vec![message("late", "late"), message("early", "early")])
    };
    f.store.commit(commit.clone()).await.unwrap();
    f.store.end_run(commit.run, Some("cut off".into())).await.unwrap();

    let hour = f
        .store
        .run_totals(vec!["a".into()], f.clock.now() - 60 * MINUTE)
        .await
        .unwrap()
        .remove("a")
        .unwrap();
    assert_eq!(
        (hour.runs, hour.fetched, hour.ingested, hour.dropped, hour.errors),
        (1, 4, 1, 2, 1)
    );
    let runs = f.store.runs(vec!["a".into()], None, 10).await.unwrap();
    assert_eq!((runs.len(), runs[0].dropped["from"]), (2, 2));
}

/// Were seqs taken outside the transaction, a later one could become visible before an earlier.
async fn a_reader_never_skips_a_seq(f: Fixture) {
    let sources: Vec<String> = (0..4).map(|n| format!("s{n}")).collect();
    let write = async |source: &String| {
        let node = f.other_node().await;
        for round in 0..15 {
            let batch =
                (0..=round % 3 * 2).map(|n| message(&format!("{round}.{n}"), "x")).collect();
            node.commit(f.commit_of(source, batch)).await.unwrap();
        }
    };
    let read = async {
        let mut seen = 0;
        while seen < 4 * 45 {
            let window = Window {
                after_seq: seen,
                oldest_first: true,
                ..Window::newest(sources.clone(), 1000)
            };
            for message in f.store.browse(window, |_| true).await.unwrap().messages {
                seen += 1;
                assert_eq!(message.seq, seen);
            }
        }
    };
    tokio::join!(join_all(sources.iter().map(write)), read);
}

async fn a_watcher_hears_of_another_nodes_commit(f: Fixture) {
    let node = f.other_node().await;
    let (mut watch, mut elsewhere) = (node.watch(["a"]), node.watch(["b"]));
    f.add("a", &["news"]).await;
    tokio::time::timeout(MINUTE, watch.changed()).await.unwrap();
    assert!(futures::poll!(Box::pin(elsewhere.changed())).is_pending());
}

async fn a_lock_has_one_holder(f: Fixture) {
    let node = f.other_node().await;
    let lock = f.store.try_lock("source a").await.unwrap().unwrap();
    assert!(node.try_lock("source a").await.unwrap().is_none());
    assert!(f.store.try_lock("source a").await.unwrap().is_none());
    assert!(node.try_lock("source b").await.unwrap().is_some());
    lock.release().await;
    assert!(node.try_lock("source a").await.unwrap().is_some());
}

async fn commits_that_share_a_transaction_each_get_their_own_count(f: Fixture) {
    let batches: [(&str, &[&str]); 5] =
        [("a", &["1", "2"]), ("b", &["1"]), ("a", &["2"]), ("a", &[]), ("a", &["1", "3"])];
    let counts = futures::future::join_all(batches.map(|(source, texts)| f.add(source, texts)));
    assert_eq!(counts.await, [2, 1, 0, 0, 1]);
    assert_eq!(contents(&f.all("a").await), ["1", "2", "3"]);
    let run = f.store.runs(vec!["a".into()], None, 9).await.unwrap().remove(0);
    assert_eq!((run.fetched, run.ingested), (5, 3));
}
