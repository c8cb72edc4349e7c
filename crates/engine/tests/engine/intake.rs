use serde_json::json;
use tidings_core::{Record, limits};
use tidings_engine::{Engine, Error, inbox::Poll, intake::Tally};

use crate::rig::{Rig, deny, record, summaries, tagged};

#[tokio::test]
async fn a_dropped_record_is_counted_and_never_stored() {
    let rig = Rig::new(|settings, _| settings.sources[0].rules = deny("from", "eve*")).await;
    let tally = rig
        .push([
            tagged("kept", "from", "ada"),
            tagged("plain", "from", "Eve"),
            tagged("disguised", "from", "e\u{200B}ve"),
        ])
        .await;

    assert_eq!(tally, Tally { records_ingested: 1, records_dropped: 2, records_unchanged: 0 });
    assert_eq!(rig.summaries("a").await, ["kept"]);
    assert_eq!(rig.store.runs(vec!["a".into()], None, 9).await.unwrap()[0].dropped["from"], 2);
}

#[tokio::test]
async fn explaining_names_the_rule_and_stores_nothing() {
    let rig = Rig::new(|settings, _| settings.sources[0].rules = deny("from", "eve*")).await;
    let explained = Engine::explain(rig.source("a"), tagged("sample", "from", "eve"));
    assert_eq!((explained.kept, explained.dropped_on.as_deref()), (false, Some("from")));
    assert_eq!(explained.rules[0].reason, r#"from="eve" matches deny pattern "eve*""#);
    assert_eq!(rig.store.head().await, Ok(0));
}

#[tokio::test]
async fn hidden_characters_are_removed_everywhere_and_only_the_operator_has_them() {
    let rig = Rig::plain().await;
    let content = "pay\u{E0041}\u{E0042} me\r\nnow";
    rig.push([Record {
        summary: "one\u{202E}\ntwo".into(),
        content: content.into(),
        ..tagged("i\u{200B}d", "k\u{200B}", "v\u{200B}")
    }])
    .await;

    let message = rig.poll(Poll::default()).await.messages.remove(0);
    assert_eq!(
        (&*message.id, &*message.summary, &*message.content),
        ("i\\u{200b}d", "one two", "pay me\nnow")
    );
    assert_eq!(json!(message.metadata), json!({"k": "v", "hidden_removed": 5}));
    assert_eq!(rig.store.raw(1).await.unwrap().unwrap(), content.as_bytes());
}

#[tokio::test]
async fn a_thread_that_changes_after_it_was_read_comes_again() {
    let rig = Rig::plain().await;
    let thread = |content, metadata| Record {
        metadata: serde_json::from_value(metadata).unwrap(),
        ..Record::new("thread", content)
    };
    rig.push([thread("opened", json!({"x": 1, "y": 2}))]).await;
    rig.poll(Poll::default()).await;

    assert_eq!(rig.push([thread("opened", json!({"y": 2, "x": 1}))]).await.records_unchanged, 1);
    assert!(rig.poll(Poll::default()).await.messages.is_empty());
    rig.push([thread("commented", json!({"x": 1, "y": 2}))]).await;
    let again = rig.poll(Poll::default()).await.messages.remove(0);
    assert_eq!((again.seq, again.revision, &*again.content), (2, 2, "commented"));
}

#[tokio::test]
async fn an_immutable_record_is_known_by_its_id_alone_and_a_missing_id_is_always_new() {
    let rig = Rig::plain().await;
    let mail = |seen| Record { immutable: true, ..tagged("mail", "seen", seen) };
    rig.push([mail("false"), mail("true"), Record::new("", "again"), Record::new("", "again")])
        .await;
    assert_eq!(summaries(&rig.poll(Poll::default()).await), ["mail", "again", "again"]);
}

#[tokio::test]
async fn what_is_over_a_limit_is_cut_and_marked_after_the_rules_have_seen_it() {
    let rig = Rig::new(|settings, _| settings.sources[0].rules = deny("padded", "*eve")).await;
    let padding = "x".repeat(limits::METADATA_BYTES);
    let long = Record {
        summary: "s".repeat(600),
        content: "é".repeat(limits::CONTENT_BYTES / 2 + 1),
        ..record("long")
    };
    rig.push([
        long,
        tagged("padded", "padded", &padding),
        tagged("denied", "padded", &format!("{padding}eve")),
    ])
    .await;

    let (long, padded) =
        (rig.inbox().message(1).await.unwrap(), rig.inbox().message(2).await.unwrap());
    assert!(long.content.ends_with("[cut here: the whole is 4194306 bytes]"));
    assert_eq!(long.summary.chars().count(), limits::SUMMARY_CHARS);
    assert_eq!(rig.store.raw(1).await.unwrap().unwrap().len(), 4_194_306);
    assert!(padded.metadata.contains_key("metadata_cut"));
    assert_eq!(rig.store.head().await, Ok(2));
}

#[tokio::test]
async fn only_a_push_source_takes_pushes() {
    let rig = Rig::plain().await;
    let refusal = rig.engine.push(rig.source("tidings"), vec![record("forged")]).await;
    assert!(matches!(refusal, Err(Error::Invalid(_))), "{refusal:?}");
}
