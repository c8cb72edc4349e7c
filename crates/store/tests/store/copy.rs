use std::time::Duration;

use tidings_core::{Clock, Note, Part, block::Renewal};
use tidings_store::{
    Attachment, Awaits, Backoff, Block, Commit, CursorMove, DROP_HOOK, DocumentKey, Draft, Ending,
    Half, Health, HeldTask, Hold, JobState, NewDrop, NewMessage, NewRun, NewVersion, Payer, Query,
    Token, Usage, Version, Window,
};

use crate::fixture::{Fixture, contents, declare, message};

/// Puts a row in every table.
async fn fill(f: &Fixture) {
    let (store, now) = (&f.store, f.clock.now());
    let lock = store.try_lock("everything").await.unwrap().unwrap();
    declare(store, &["c"]).await;
    f.add("a", &["purged"]).await;
    store.purge("a").await.unwrap();
    let messages = (0..2500).map(|n| NewMessage {
        raw: Some(vec![0, 255]),
        task: Some("condense"),
        thread: Some("t".into()),
        handle: Some("h".into()),
        turn: Some(tidings_core::conversation::Turn::Mine),
        parts: vec![Part::default()],
        blocks: vec![Attachment {
            block: Block {
                label: "@a/b".into(),
                owner: "@a".into(),
                settings: "{}".into(),
                content: None,
            },
            renewal: Renewal::UnlessEdited,
        }],

        ..message(&n.to_string(), &format!("word{n}"))
    });
    f.store.add_to_outbox("a".into(), Some(1), Some("once".into()), "{}".into()).await.unwrap();
    let commit = Commit {
        notes: vec![Note::new("key", "value", Duration::MAX)],
        drops: vec![NewDrop { key: "k".into(), line: Some("{}".into()), ..NewDrop::default() }],
        cursor: Some(CursorMove { from: None, to: "cursor".into() }),
        ..f.commit_of("a", messages.collect())
    };
    store.commit(commit).await.unwrap();
    store.index_some().await.unwrap();
    let task = f.tasks("condense").await.remove(0);
    store.end_task(task, Ending::Condensed("short".into()), false, lock.fence()).await.unwrap();
    store.count_model_use("today".into(), Payer::JobRun(1), Usage::default(), false).await.unwrap();
    let (source, path, author, note) =
        ("files".to_owned(), "a.md".to_owned(), "ada".to_owned(), String::new());
    let version = Version {
        version: 1,
        chain: 1,
        author: author.clone(),
        note: note.clone(),
        created_at: now,
        hash: None,
    };
    let versions = vec![NewVersion { version, delta: vec![0], from_outside: true }];
    store
        .archive()
        .add_versions(
            DocumentKey { source: source.clone(), path: path.clone() },
            versions,
            9,
            lock.fence(),
        )
        .await
        .unwrap();
    store.archive().document_host(&source, Some("host".into())).await.unwrap();
    let edit = Draft {
        id: 0,
        source,
        path,
        author,
        hold: Awaits::Approval,
        base: 1,
        note,
        created_at: now,
        diff: String::new(),
    };
    let task =
        HeldTask { kind: "edit", key: "files".into(), hold: Hold::Human, payload: "{}".into() };
    store.archive().keep_draft(edit, None, Some(task)).await.unwrap();
    f.lease("c", 3).await;
    store
        .set_health("a", Half::Pull, Health { failures: 2, ..Health::default() }, lock.fence())
        .await
        .unwrap();
    let backoffs = [("thread".into(), Backoff { failures: 1, until: now })].into();
    store
        .set_job_state("j", JobState { backoffs, ..JobState::default() }, lock.fence())
        .await
        .unwrap();
    let run = NewRun {
        job: "j".into(),
        cause: "manual",
        group_key: String::new(),
        started_at: now,
        messages: 0,
        receipt: None,
        consumer: None,
        answers_seq: None,
        is_critical: false,
    };
    store.begin_job_run(run, lock.fence()).await.unwrap();
    store
        .add_token(Token {
            name: "t".into(),
            id: "i".into(),
            hash: vec![1],
            access: "{}".into(),
            created_at: now,
        })
        .await
        .unwrap();
    store.greet("latecomer", None, Vec::new()).await.unwrap();
}

#[tokio::test]
async fn every_table_is_copied() {
    let (from, to) = (Fixture::sqlite().await, Fixture::postgres().await);
    fill(&from).await;
    let counts = from.store.row_counts().await.unwrap();
    for (table, rows) in &counts {
        assert!(*rows > 0, "`fill` must put a row in the table {table}");
    }
    declare(&to.store, &["inbox"]).await;
    assert_eq!(from.store.copy_to(&to.store, drop).await.unwrap(), counts);

    let everything = async |f: &Fixture| {
        let store = &f.store;
        let reads = (
            store.sources().await,
            store.consumers().await,
            store.health().await,
            store.tokens().await,
        );
        let logs = (
            store.runs(vec!["a".into()], None, 9).await,
            store.job_runs(None, None, i64::MAX, 9).await,
            store.job_state("j").await,
        );
        (
            reads,
            logs,
            f.all("a").await,
            f.backlog("c").await,
            store.raw(2).await,
            f.tasks(DROP_HOOK).await,
            store.held_tasks().await,
        )
    };
    assert_eq!(everything(&to).await, everything(&from).await);

    assert_eq!(to.add("a", &["new"]).await + to.commit("a", vec![message("7", "word7")]).await, 1);
    assert_eq!(to.store.head().await, Ok(2502));
    while to.store.index_some().await.unwrap() > 0 {}
    let found = to
        .store
        .search(Query::parse("word7").unwrap(), Window::newest(vec!["a".into()], 9), |_| true)
        .await;
    assert_eq!(contents(&found.unwrap().messages), ["word7"]);
}

#[tokio::test]
async fn a_store_that_is_in_use_is_not_overwritten() {
    let (from, to) = (Fixture::sqlite().await, Fixture::postgres().await);
    fill(&from).await;
    to.add("a", &["mine"]).await;
    let refusal = from.store.copy_to(&to.store, drop).await.unwrap_err();
    assert!(refusal.to_string().contains("already holds an inbox"), "{refusal}");
    assert_eq!(contents(&to.all("a").await), ["mine"]);
}
