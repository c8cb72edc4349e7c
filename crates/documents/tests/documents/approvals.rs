use serde_json::json;
use tidings_documents::{Status, approvals::Approver};
use tidings_engine::{Error, inbox::Inbox};

use crate::rig::Rig;

async fn waiting(level: &str) -> (Rig, i64) {
    let rig = Rig::new(json!({"default_permission": level})).await;
    rig.save("a.md", "one\n\nthree\n");
    let id = rig.edit(json!({"path": "a.md", "old": "one", "new": "1"})).await.approval_id.unwrap();
    (rig, id)
}

fn token(inbox: &Inbox) -> Approver<'_> {
    Approver { inbox, is_operator: false }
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
            (token(&person).approve(id).await.unwrap().status, &*rig.on_disk("a.md")),
            (status, result)
        );

        let outcome = rig.news("notes").await.remove(0);
        assert_eq!(
            (&outcome.metadata["approval_id"], &outcome.metadata["status"]),
            (&json!(id), &json!(status))
        );
        assert!(matches!(token(&person).approve(id).await, Err(Error::NotFound(_))));
    }
}

#[tokio::test]
async fn nobody_answers_their_own_edit_and_partner_needs_the_operator() {
    for (level, refused) in [("human", "ada"), ("partner", "person")] {
        let (rig, id) = waiting(level).await;
        let inbox = rig.agent(refused);
        assert!(matches!(token(&inbox).approve(id).await, Err(Error::Forbidden(_))));
        assert!(matches!(token(&inbox).deny(id, None).await, Err(Error::Forbidden(_))));

        let inbox = rig.agent("operator");
        let operator = Approver { inbox: &inbox, is_operator: true };
        assert_eq!(operator.list().await.unwrap()[0].needs, level);
        operator.deny(id, Some("not now")).await.unwrap();
        assert!(
            rig.news("notes").await[0]
                .content
                .ends_with("was rejected\noperator denied it: not now")
        );
        assert!(
            operator.list().await.unwrap().is_empty() && rig.on_disk("a.md").starts_with("one")
        );
    }
}
