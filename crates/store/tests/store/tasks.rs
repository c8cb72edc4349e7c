use tidings_core::Part;
use tidings_store::{Ending, NewMessage, Query, Reworded, TaskQueue, Window};

use crate::fixture::{Fixture, MINUTE, contents, declare, message};

on_both!(
    tasks_end_in_place_or_as_a_revision_and_leave_with_their_messages,
    a_task_that_is_owed_another_try_is_due_with_later_ones,
    those_who_ask_about_a_lock_do_not_count_as_holding_it,
);

fn queue(kind: &'static str) -> TaskQueue {
    TaskQueue { kind, key: "a".into() }
}

async fn tasks_end_in_place_or_as_a_revision_and_leave_with_their_messages(f: Fixture) {
    let (store, lock) = (&f.store, f.store.lock("tasks").await.unwrap());
    declare(store, &["c"]).await;
    let kinds =
        [("taken", "image"), ("long", "condense"), ("fresh", "image"), ("left", "condense")];
    let batch = kinds.map(|(id, kind)| NewMessage {
        task: Some(kind),
        thread: Some("t".into()),
        handle: Some(id.into()),
        raw: Some(id.into()),
        parts: vec![Part { text: id.into(), ..Part::default() }],
        ..message(id, id)
    });
    f.commit("a", batch.to_vec()).await;
    store.index_some().await.unwrap();
    f.lease("c", 1).await;
    let untried = store.newest_untried("image", vec!["a".into(), "b".into()], i64::MAX).await;
    assert_eq!(untried.unwrap().map(|(_, last)| last), Some(3));

    for task in f.tasks("image").await {
        let content = format!("read{}", task.number);
        let reworded = Reworded {
            summary: String::new(),
            content,
            metadata: Default::default(),
            awaited_for: MINUTE,
        };
        store.end_task(task, Ending::Reworded(reworded), true, lock.fence()).await.unwrap();
    }
    let task = f.tasks("condense").await.remove(0);
    store.end_task(task, Ending::Condensed("short".into()), false, lock.fence()).await.unwrap();
    let all = f.all("a").await;
    assert_eq!(contents(&all), ["taken", "long", "read3", "left", "read1"]);
    assert_eq!((all[1].condensed.as_deref(), all[4].revision), (Some("short"), 2));
    assert_eq!(
        (&all[4].thread, &all[4].handle, &all[4].parts),
        (&all[0].thread, &all[0].handle, &all[0].parts)
    );
    assert_eq!(store.raw(5).await.unwrap().unwrap(), b"taken");
    store.index_some().await.unwrap();
    let found =
        store.search(Query::parse("read3").unwrap(), Window::newest(vec!["a".into()], 9), |_| true);
    assert_eq!(contents(&found.await.unwrap().messages), ["read3"]);
    assert_eq!(f.commit("a", batch.to_vec()).await, 0);

    store.purge("a").await.unwrap();
    let counts = store.row_counts().await.unwrap();
    assert_eq!(["tasks", "condensations", "originals", "parts"].map(|table| counts[table]), [0; 4]);
    assert_eq!(store.source("a").await.unwrap().bytes, 0);
}

async fn a_task_that_is_owed_another_try_is_due_with_later_ones(f: Fixture) {
    let (store, lock) = (&f.store, f.store.lock("tasks").await.unwrap());
    f.commit(
        "a",
        ["1", "2", "3"].map(|id| NewMessage { task: Some("image"), ..message(id, id) }).into(),
    )
    .await;
    let due = async || {
        let tasks = store.due_tasks(&queue("image"), &(3..=3), 9).await.unwrap();
        Vec::from_iter(tasks.iter().map(|task| (task.number, task.tries)))
    };
    let first = f.tasks("image").await.remove(0);
    store.end_task(first, Ending::TryAgainIn(MINUTE), false, lock.fence()).await.unwrap();
    assert_eq!(due().await, [(3, 0)]);
    f.clock.advance(MINUTE);
    assert_eq!(due().await, [(1, 1), (3, 0)]);
}

async fn those_who_ask_about_a_lock_do_not_count_as_holding_it(f: Fixture) {
    let (store, other) = (&f.store, f.other_node().await);
    assert_eq!(tokio::join!(store.is_locked("x"), other.is_locked("x")), (Ok(false), Ok(false)));
    let lock = store.lock("x").await.unwrap();
    assert_eq!(other.is_locked("x").await, Ok(true));
    let (next, ()) = tokio::join!(other.lock("x"), lock.release());
    assert!(next.is_ok() && store.try_lock("x").await.unwrap().is_none());
}
