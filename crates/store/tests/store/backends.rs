//! Opening each kind of database, and what only PostgreSQL has to cope with.

use std::{fs, time::Duration};

use futures::future::try_join_all;
use tempfile::TempDir;
use tidings_core::Clock;
use tidings_store::{
    Commit, JobState, LeaseRequest, NewRun, RunEnd, RunStatus, Settling, StoreError,
};
use tidings_testkit::{ManualClock, Postgres};

use crate::fixture::{Fixture, MINUTE, Place, contents, lanes, message, request};

#[tokio::test]
async fn nodes_that_start_together_migrate_once() {
    for place in [Place::Folder(TempDir::new().unwrap()), Place::Url(Postgres::shared().database())]
    {
        let nodes = try_join_all((0..6).map(|_| place.open(ManualClock::new()))).await.unwrap();
        assert_eq!(nodes[5].row_counts().await.unwrap()["counters"], 11);
    }
}

#[tokio::test]
async fn a_newer_sqlite_database_is_refused_untouched() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("tidings.db");
    rusqlite::Connection::open(&path)
        .unwrap()
        .execute_batch("CREATE TABLE future (x); PRAGMA user_version = 999")
        .unwrap();
    let before = fs::read(&path).unwrap();

    let place = Place::Folder(folder);
    let refusal = place.open(ManualClock::new()).await.err().unwrap();
    assert!(matches!(refusal, StoreError::Newer { found: 999, .. }), "{refusal}");
    assert_eq!(fs::read(&path).unwrap(), before);
}

#[tokio::test]
async fn a_newer_postgres_database_is_refused() {
    let url = Postgres::shared().database();
    Postgres::sql(
        &url,
        "CREATE TABLE schema_version (version BIGINT); INSERT INTO schema_version VALUES (999)",
    );
    let refusal = Place::Url(url.clone()).open(ManualClock::new()).await.err().unwrap();
    assert!(matches!(refusal, StoreError::Newer { found: 999, .. }), "{refusal}");
    assert_eq!(
        Postgres::sql(&url, "SELECT count(*) FROM pg_tables WHERE schemaname = 'public'"),
        "1"
    );
}

#[tokio::test]
async fn postgres_is_reached_over_tls_only_with_a_trusted_certificate() {
    let server = Postgres::shared();
    let url = server.database();
    let untrusted = Place::Url(format!("{url}?sslmode=require")).open(ManualClock::new()).await;
    assert!(untrusted.err().unwrap().to_string().contains("certificate"));

    let trusted =
        Place::Url(format!("{url}?sslmode=verify-full&sslrootcert={}", server.ca_file().display()));
    let _store = trusted.open(ManualClock::new()).await.unwrap();
    let sql = "SELECT DISTINCT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)
        WHERE application_name = 'tidings' AND datname = current_database()";
    assert_eq!(Postgres::sql(&url, sql), "t");
}

#[tokio::test]
async fn a_node_that_lost_its_lease_can_neither_commit_nor_acknowledge() {
    let f = Fixture::postgres().await;
    f.add("a", &["work"]).await;
    let stalled = f.store.try_lock("job j").await.unwrap().unwrap();
    let fenced = || LeaseRequest { fence: Some(stalled.fence()), ..request(lanes("c", &["a"]), 1) };
    let receipt = f.store.lease(fenced(), |_| true).await.unwrap().receipt;
    let (started_at, job) = (f.clock.now(), "j".to_owned());
    let run = NewRun {
        answers_seq: None,
        is_critical: false,
        job,
        cause: "manual",
        group_key: String::new(),
        started_at,
        messages: 1,
        receipt: Some(receipt.clone()),
        consumer: None,
    };
    let run = f.store.begin_job_run(run, stalled.fence()).await.unwrap();

    f.clock.advance(Duration::from_secs(11));
    let successor = f.other_node().await.try_lock("job j").await.unwrap().unwrap();
    let commit =
        |fence| Commit { fence: Some(fence), ..f.commit_of("a", vec![message("late", "late")]) };
    let end = RunEnd {
        batch: Settling::Acknowledged,
        status: RunStatus::Succeeded,
        finished_at: f.clock.now(),
        output: String::new(),
        error: None,
        task: None,
    };
    for refusal in [
        f.store.commit(commit(stalled.fence())).await.err(),
        f.store.end_job_run(run, end, JobState::default(), stalled.fence()).await.err(),
        f.store.extend(&receipt, MINUTE, stalled.fence()).await.err(),
        f.store.lease(fenced(), |_| true).await.err(),
    ] {
        assert!(matches!(refusal, Some(StoreError::Superseded(_))), "{refusal:?}");
    }
    assert_eq!((contents(&f.all("a").await), f.backlog("c").await.leased), (vec!["work"], 1));

    stalled.lost().await;
    stalled.release().await;
    assert_eq!(f.store.commit(commit(successor.fence())).await, Ok(1));
}

#[tokio::test]
async fn the_store_is_unavailable_while_postgres_is_down_and_recovers_unaided() {
    let server = Postgres::start();
    let (place, clock) = (Place::Url(server.database()), ManualClock::new());
    let f = Fixture { store: place.open(clock.clone()).await.unwrap(), clock, place };
    f.add("a", &["before"]).await;

    server.crash();
    for _ in 0..2 {
        let refusal = f.store.commit(f.commit_of("a", vec![message("during", "during")])).await;
        assert!(matches!(refusal, Err(StoreError::Unavailable(_))), "{refusal:?}");
    }
    server.resume();
    f.add("a", &["after"]).await;
    assert_eq!(contents(&f.all("a").await), ["before", "after"]);
}

#[tokio::test]
async fn a_commit_that_went_with_its_runtime_holds_up_no_other() {
    let f = Fixture::sqlite().await;
    let (store, commit) = (f.store.clone(), f.commit_of("a", vec![message("1", "given up")]));
    let give_up = move || {
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let _entered = runtime.enter();
        assert!(futures::FutureExt::now_or_never(store.commit(commit)).is_none());
    };
    std::thread::spawn(give_up).join().unwrap();
    assert_eq!(f.add("a", &["next"]).await, 1);
    assert_eq!(contents(&f.all("a").await), ["next"]);
}
