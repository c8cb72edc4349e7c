use tidings_store::{NewMessage, Query, Reworded, TaskEnd, TaskKind, Window};

use crate::fixture::{Fixture, MINUTE, contents, message};

on_both!(tasks_end_in_place_or_as_a_revision_and_leave_with_their_messages);

async fn tasks_end_in_place_or_as_a_revision_and_leave_with_their_messages(f: Fixture) {
    let (store, lock) = (&f.store, f.store.try_lock("tasks").await.unwrap().unwrap());
    store.declare(vec!["c".into()]).await.unwrap();
    let kinds = [
        ("taken", TaskKind::ReadImage),
        ("long", TaskKind::Condense),
        ("fresh", TaskKind::ReadImage),
        ("left", TaskKind::Condense),
    ];
    let batch = kinds.map(|(id, kind)| NewMessage { task: Some(kind), ..message(id, id) });
    f.commit("a", batch.to_vec()).await;
    store.index_some().await.unwrap();
    f.lease("c", 1).await;
    assert!(store.awaited_image(vec!["a".into()], 4).await.unwrap().is_some());

    for task in store.due_model_tasks("a", 3, 10).await.unwrap() {
        let reworded = Reworded {
            summary: String::new(),
            content: format!("read{}", task.seq),
            metadata: Default::default(),
            awaited_for: MINUTE,
        };
        let end = if task.is_image {
            TaskEnd::Reworded(reworded)
        } else {
            TaskEnd::Condensed("short".into())
        };
        store.end_model_task(task, end, lock.fence()).await.unwrap();
    }
    let all = f.all("a").await;
    assert_eq!(contents(&all), ["taken", "long", "read3", "left", "read1"]);
    assert_eq!((all[1].condensed.as_deref(), all[4].revision), (Some("short"), 2));
    store.index_some().await.unwrap();
    let found =
        store.search(Query::parse("read3").unwrap(), Window::newest(vec!["a".into()], 9), |_| true);
    assert_eq!(contents(&found.await.unwrap().messages), ["read3"]);
    assert_eq!(f.commit("a", batch.to_vec()).await, 0);

    store.purge("a").await.unwrap();
    let counts = store.row_counts().await.unwrap();
    assert_eq!(
        (counts["model_tasks"], counts["condensations"], store.source("a").await.unwrap().bytes),
        (0, 0, 0)
    );
}
