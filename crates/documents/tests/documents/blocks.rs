use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use serde_json::{Value, json};
use tidings_core::{Adapter, Extras, Record};
use tidings_documents::{
    blocks,
    source::{BlockOwner, Feedback},
};
use tidings_engine::{
    SourceSpec,
    inbox::{Poll, estimate_tokens},
};

use crate::rig::{Rig, args};

/// The reply, or the error's text.
async fn block(rig: &Rig, agent: &str, op: &str, mut arguments: Value) -> Value {
    arguments["op"] = op.into();
    arguments.as_object_mut().unwrap().entry("label").or_insert("b".into());
    blocks::run(&rig.agent(agent), args(arguments))
        .await
        .map_or_else(|error| json!(error.to_string()), |reply| json!(reply))
}

async fn content(rig: &Rig) -> String {
    block(rig, "ada", "load", json!({})).await["content"].as_str().unwrap().into()
}

fn text_edits() -> [(&'static str, Value, &'static str); 6] {
    [
        ("replace", json!({"old": "a", "new": "$0", "nth": 2}), "a\n$0\nc\n"),
        (
            "replace",
            json!({"old": "(a|c)\n", "new": "$1!\n", "regex": true, "all": true}),
            "a!\n$0\nc!\n",
        ),
        ("edit_range", json!({"offset": 2, "content": "b"}), "a!\nb\nc!\n"),
        ("patch", json!({"content": "@@ -2,2 +2 @@\n b\n-c!"}), "a!\nb\n"),
        ("write", json!({"content": "new\n", "base_version": 5}), "new\n"),
        ("rollback", json!({"version": 3}), "a!\n$0\nc!\n"),
    ]
}

#[tokio::test]
async fn every_kind_of_edit_works_is_checked_in_one_place_and_can_be_undone() {
    let rig = Rig::open().await;
    block(&rig, "ada", "create", json!({"content": "a\na\nc\n", "max_chars": 20})).await;
    assert!(
        block(&rig, "bob", "load", json!({"label": "ada/b"}))
            .await
            .as_str()
            .unwrap()
            .contains("there is no block")
    );
    block(&rig, "ada", "share", json!({"with": "bob"})).await;
    for (op, arguments, expected) in text_edits() {
        assert!(
            block(&rig, "bob", op, arguments.clone()).await["reason"]
                .as_str()
                .unwrap()
                .contains("it is append by"),
            "{op}"
        );
        assert_eq!(block(&rig, "ada", op, arguments).await["status"], "applied", "{op}");
        assert_eq!(content(&rig).await, expected);
    }
    assert_eq!(block(&rig, "bob", "append", json!({"content": "bob"})).await["status"], "applied");
    assert_eq!(
        block(&rig, "ada", "append", json!({"content": "x".repeat(20)})).await["status"],
        "rejected"
    );
    assert_eq!(block(&rig, "ada", "create", json!({})).await["status"], "rejected");

    block(&rig, "ada", "delete", json!({})).await;
    for (op, expected) in [
        ("undo", "a!\n$0\nc!\nbob"),
        ("undo", "a!\n$0\nc!\n"),
        ("undo", "new\n"),
        ("redo", "a!\n$0\nc!\n"),
    ] {
        block(&rig, "ada", op, json!({})).await;
        assert_eq!(content(&rig).await, expected);
    }
    block(&rig, "ada", "unshare", json!({"with": "bob"})).await;
    assert_eq!(block(&rig, "bob", "list", json!({})).await["blocks"], json!([]));
}

#[tokio::test]
async fn schemas_hold_whatever_the_op() {
    let rig = Rig::open().await;
    let fields = json!([{"name": "id", "read_only": true, "required": true}, {"name": "seen", "type": "counter"}, {"name": "at", "type": "timestamp"}]);
    let sections = json!([
        {"name": "about", "read_only": true},
        {"name": "facts", "schema": {"type": "map", "fields": fields}},
        {"name": "tags", "schema": {"type": "list", "item": {"type": "text"}, "max_items": 1}},
        {"name": "log", "schema": {"type": "log", "show": 1}},
    ]);
    let schema = json!({"type": "composite", "sections": sections});
    assert_eq!(
        block(&rig, "ada", "create", json!({"schema": schema})).await["reason"],
        "facts: id is required"
    );
    block(
        &rig,
        "ada",
        "create",
        json!({"schema": schema, "content": {"about": "Bob", "facts": {"id": "7"}}}),
    )
    .await;
    for (op, arguments, refusal) in [
        ("append", json!({"section": "facts", "field": "seen", "content": 2}), None),
        ("append", json!({"section": "tags", "content": 5}), Some("must be text")),
        ("append", json!({"section": "tags", "content": "friend"}), None),
        ("append", json!({"section": "tags", "content": "more"}), Some("at most 1")),
        ("append", json!({"section": "log", "content": "first"}), None),
        ("append", json!({"section": "log", "content": "second"}), None),
        ("replace", json!({"old": "first", "new": "1st"}), Some("only ever added to")),
        ("replace", json!({"old": "Bob", "new": "Eve"}), Some("about is read-only")),
        (
            "set_field",
            json!({"section": "facts", "field": "id", "content": "8"}),
            Some("id is read-only"),
        ),
        (
            "set_field",
            json!({"section": "facts", "field": "at", "content": "soon"}),
            Some("must be a time"),
        ),
        (
            "set_field",
            json!({"section": "facts", "field": "typo", "content": 1}),
            Some("has no \"typo\""),
        ),
    ] {
        let reason = block(&rig, "ada", op, arguments.clone()).await["reason"].take();
        assert!(
            refusal.map_or(reason.is_null(), |refusal| reason.as_str().unwrap().contains(refusal)),
            "{arguments}: {reason}"
        );
    }
    let shown: Value = serde_json::from_str(&content(&rig).await).unwrap();
    assert_eq!(
        shown,
        json!({"about": "Bob", "facts": {"id": "7", "seen": 2}, "tags": ["friend"], "log": ["second"]})
    );
}

#[tokio::test]
async fn context_holds_the_pinned_blocks_within_its_budget() {
    let rig = Rig::open().await;
    for (label, text, pinned) in [
        ("long", "a line\n".repeat(9000), true),
        ("short", "all of it".into(), true),
        ("loose", "x".into(), false),
    ] {
        block(&rig, "ada", "create", json!({"label": label, "content": text, "pinned": pinned}))
            .await;
    }
    let context = async || {
        blocks::context(&rig.agent("ada"), args(json!({"max_tokens": 1000}))).await.unwrap()
    };
    let shown = context().await;
    assert_eq!(
        shown.blocks.iter().map(|block| (&*block.path, block.truncated)).collect::<Vec<_>>(),
        [("ada/long", true), ("ada/short", false)]
    );
    assert!(
        [shown.to_string(), json!(shown).to_string()]
            .iter()
            .all(|form| estimate_tokens(form) <= 1000)
    );

    block(&rig, "ada", "archive", json!({"label": "short"})).await;
    block(&rig, "ada", "viewport", json!({"label": "long", "limit": 2})).await;
    assert!(matches!(&*context().await.blocks, [only] if only.content == "a line\na line\n"));
}

struct Censor;

#[async_trait]
impl BlockOwner for Censor {
    async fn review(&self, id: &str, _: &str, proposed: Option<&str>) -> Feedback {
        match proposed.unwrap() {
            text if text.contains("rude") => Feedback::Rejected(format!("be kind about {id}")),
            text if text.contains("unsure") => Feedback::Pending,
            _ => Feedback::Applied,
        }
    }
}

#[tokio::test]
async fn a_sources_block_comes_once_a_batch_answers_to_its_source_and_expires() {
    let extras = Extras::of::<dyn BlockOwner>(Arc::new(Censor));
    let chat = SourceSpec::new(
        "chat",
        "push",
        Adapter { takes_pushes: true, extras, ..Adapter::default() },
    );
    let rig = Rig::adjusted(json!({}), |settings| settings.sources.push(chat.clone())).await;
    block(&rig, "ada", "create", json!({"content": "private"})).await;
    let post = |profile: &str| Record {
        blocks: args(json!([{"id": "u1", "content": profile, "permission": "append"}])),
        ..Record::new("", "hi")
    };
    let first = || Record { id: "1".into(), ..post("a stranger") };
    let thief = Record { metadata: args(json!({"blocks": ["ada/b"]})), ..Record::new("", "hi") };
    rig.engine.push(&chat, vec![first(), post("Dana"), thief]).await.unwrap();
    rig.engine.push(&chat, vec![first(), post("")]).await.unwrap();

    let note = async |text| {
        block(&rig, "ada", "append", json!({"label": "@chat/u1", "content": text})).await
    };
    assert_eq!(note("rude").await["reason"], "be kind about u1");
    assert_eq!(note("kind").await["status"], "applied");
    let (held, person) =
        (note("unsure").await["approval_id"].as_i64().unwrap(), rig.agent("person"));
    person.approve(held).await.unwrap();
    rig.engine.push(&chat, vec![post("not Dana")]).await.unwrap();
    let (page, _poll) = rig.agent("ada").poll(Poll::default()).await.unwrap();
    assert_eq!(
        json!(page.blocks),
        json!([{"label": "@chat/u1", "content": "Dana\nkind\nunsure", "truncated": false}])
    );

    rig.clock.advance(Duration::from_hours(91 * 24));
    rig.engine.clean_up(tidings_engine::storage::Cleanup::Asked).await.unwrap();
    assert!(note("late").await.as_str().unwrap().contains("there is no block"));
    assert_eq!(content(&rig).await, "private");
}
