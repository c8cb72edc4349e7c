use serde_json::json;
use tidings_engine::{Error, approvals::Status};

use crate::rig::Rig;

async fn waiting(level: &str) -> (Rig, i64) {
    let rig = Rig::new(json!({"default_permission": level})).await;
    rig.save("a.md", "one\n\nthree\n");
    let id = rig.edit(json!({"path": "a.md", "old": "one", "new": "1"})).await.approval_id.unwrap();
    (rig, id)
}

#[tokio::test]
async fn an_approved_edit_is_merged_with_the_file_as_it_is_then_and_both_sides_are_told() {
    for (meanwhile, status, result) in [
        ("one\n\n3\n", Status::Applied, "1\n\n3\n"),
        ("uno\n\nthree\n", Status::Conflict, "uno\n\nthree\n"),
    ] {
        let (rig, id) = waiting("human").await;
        assert!(rig.news("tidings").await[0].summary == "ada asks to edit notes/a.md");
        rig.save("a.md", meanwhile);
        let person = rig.agent("person");
        assert_eq!(
            (person.approve(id).await.unwrap().status, &*rig.on_disk("a.md")),
            (status, result)
        );

        let outcome = rig.news("notes").await.remove(0);
        assert_eq!(
            (&outcome.metadata["approval_id"], &outcome.metadata["status"]),
            (&json!(id), &json!(status))
        );
        assert!(matches!(person.approve(id).await, Err(Error::NotFound(_))));
    }
}

#[tokio::test]
async fn nobody_answers_their_own_edit_and_partner_needs_the_operator() {
    for (level, refused) in [("human", "ada"), ("partner", "person")] {
        let (rig, id) = waiting(level).await;
        let inbox = rig.agent(refused);
        assert!(matches!(inbox.approve(id).await, Err(Error::Forbidden(_))));
        assert!(matches!(inbox.deny(id, None).await, Err(Error::Forbidden(_))));

        let operator = rig.engine.operator("operator");
        assert_eq!(operator.approvals().await.unwrap()[0].needs, level);
        operator.deny(id, Some("not now")).await.unwrap();
        assert!(
            rig.news("notes").await[0]
                .content
                .ends_with("was rejected\noperator denied it: not now")
        );
        assert!(
            operator.approvals().await.unwrap().is_empty()
                && rig.on_disk("a.md").starts_with("one")
        );
    }
}

#[tokio::test]
async fn of_two_answers_at_once_one_takes_effect() {
    let (rig, id) = waiting("human").await;
    let operator = rig.engine.operator("operator");
    let (approved, denied) = tokio::join!(operator.approve(id), operator.deny(id, None));
    assert_ne!(approved.is_ok(), denied.is_ok());
    assert_eq!(rig.on_disk("a.md").starts_with('1'), approved.is_ok());
    assert_eq!(
        (rig.news("notes").await.len(), rig.store.row_counts().await.unwrap()["held_edits"]),
        (1, 0)
    );
}
