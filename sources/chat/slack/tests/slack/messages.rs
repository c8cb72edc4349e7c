use serde_json::{Value, json};
use tidings_core::SourceError;
use tidings_fake_slack::{ADA, BOB, DM, GROUP_DM, OPS};

use crate::support::{MENTION, Rig, over_http, texts, usual};

#[tokio::test]
async fn a_record_has_the_reply_id_and_names_its_uploads() {
    let rig = Rig::new(over_http(usual())).await;
    let thread = rig.slack.post(OPS, ADA, "parent");
    let upload = json!({
        "user": BOB, "subtype": "file_share", "thread_ts": thread, "text": "<@U0ADA> R&amp;D",
        "files": [{"name": "plan.pdf"}, {"mode": "hidden_by_limit"}],
        "attachments": [
            {"is_share": true, "author_id": ADA, "text": "Ask <@U0BOB>", "from_url": "https://a.test"},
            {"text": "a link's preview", "from_url": "https://b.test"},
        ],
    });
    let ts = rig.slack.with(|world| world.post(OPS, upload));
    let record = rig.settled().await.records.remove(1);
    assert_eq!((record.id, &*record.record_type), (format!("C0OPS:{ts}"), "slack_message"));
    assert_eq!(
        record.content,
        "[File: plan.pdf]\n[File]\n@Ada R&D\n[Forwarded from Ada]\n> Ask @Bob"
    );
    assert_eq!(record.timestamp.unwrap().to_string(), "2026-03-14T09:30:00.000002Z");
    let metadata = json!({
        "conversation_id": OPS, "conversation_title": "ops", "sender_id": BOB, "sender_name": "Bob",
        "message_id": ts, "channel_key": format!("C0OPS:{thread}"), "thread_ts": thread,
        "subtype": "file_share",
    });
    assert_eq!(Value::Object(record.metadata), metadata);
}

#[tokio::test]
async fn an_edit_is_a_revision_and_a_preview_is_not() {
    let rig = Rig::new(over_http(usual())).await;
    let ts = rig.slack.post(OPS, BOB, "draft");
    rig.slack.with(|world| {
        for text in ["final", "final"] {
            let change = world.edit(OPS, &ts, text);
            world.emit(&change);
        }
    });
    let contents = rig.settled().await;
    assert_eq!(
        (texts(&contents.records), texts(&contents.revisions)),
        (vec!["draft"], vec!["final"])
    );
    assert_eq!(contents.repeats, 1);
}

#[tokio::test]
async fn a_mention_without_a_channel_type_is_not_taken_for_shared_by_its_id() {
    let rig =
        Rig::new(over_http(json!({"source": {"enabled": true, "allow_channels": "*"}}))).await;
    for channel in [GROUP_DM, "G0UNKNOWN", OPS] {
        let event = json!({
            "type": "app_mention", "channel": channel, "user": BOB, "text": channel,
            "ts": "1700000000.000100",
        });
        rig.slack.with(|world| world.emit(&event));
    }
    assert_eq!(texts(&rig.settled().await.records), [OPS]);
}

#[tokio::test]
async fn an_answer_goes_where_the_message_was_as_inert_text_and_is_not_heard() {
    let rig = Rig::new(over_http(json!({"allow_users": "*"}))).await;
    let voice = rig.adapter.chat.clone().unwrap().voice;
    let (top, direct) = (rig.slack.post(OPS, ADA, MENTION), rig.slack.post(DM, ADA, "hi"));
    rig.slack.reply(DM, &direct, ADA, "in a thread");
    let places = [(OPS, Some(top)), (DM, None), (DM, Some(direct))];
    for (record, (channel, thread)) in rig.settled().await.live.iter().zip(places) {
        let place = record.metadata["channel_key"].as_str().unwrap();
        voice.check_place(place).unwrap();
        voice.say(place, "<!channel> <@U0ADA> a&b").await.unwrap();
        let mut expected = json!({
            "channel": channel, "text": "&lt;!channel&gt; &lt;@U0ADA&gt; a&amp;b", "parse": "none",
            "mrkdwn": "false", "unfurl_links": "false", "unfurl_media": "false",
        });
        if let Some(thread) = thread {
            expected["thread_ts"] = thread.into();
        }
        assert_eq!(json!(rig.slack.take_requests().pop().unwrap().form()), expected);
    }
    assert_eq!(rig.settled().await.live.len(), 3);

    assert!(matches!(voice.say("C0GONE", "hi").await, Err(SourceError::Fix { .. })));
    assert!(["#ops", "C0OPS:7", ""].iter().all(|place| voice.check_place(place).is_err()));
    assert_eq!(voice.split(&"x".repeat(4001)), ["x".repeat(4000), "x".into()]);
}

#[tokio::test]
async fn an_edit_that_comes_again_under_another_name_is_no_second_revision() {
    let rig = Rig::new(over_http(usual())).await;
    rig.start_and_stop().await;
    let ts = rig.slack.post(OPS, BOB, "draft");
    rig.slack.with(|world| {
        let change = world.edit(OPS, &ts, "ask <@U0ADA>");
        world.emit(&change);
    });
    rig.settled().await;
    rig.slack.with(|it| it.members.get_mut(ADA).unwrap()["profile"]["display_name"] = "Al".into());
    assert_eq!(texts(&rig.catch_up().await.revisions), ["ask @Ada"]);
}

#[tokio::test]
async fn blocks_tables_attachments_and_snippets_are_read() {
    let rig = Rig::new(over_http(usual())).await;
    let cell = |text| json!({"type": "raw_text", "text": text});
    let rich = json!({"type": "rich_text", "elements": [{"type": "rich_text_section", "elements": [
        {"type": "text", "text": "<b> "}, {"type": "user", "user_id": ADA},
    ]}]});
    let table = json!({"type": "table", "rows": [[cell("In"), cell("Out"), cell("By")], [null, cell("5"), rich]]});
    let alert = json!({
        "subtype": "bot_message", "bot_id": "B0PAGER", "username": "Pager", "text": "Down",
        "blocks": [
            {"type": "header", "text": {"type": "plain_text", "text": "Down again"}},
            {"type": "actions", "elements": [{"type": "button", "text": {"type": "plain_text", "text": "Logs"}, "url": "https://a.test"}]},
            {"type": "hologram"},
        ],
        "attachments": [{"title": "db-1", "fields": [{"title": "Load", "value": 9}]}],
    });
    let cases = [
        (
            json!({"user": BOB, "text": "", "attachments": [{"blocks": [table]}]}),
            "| In | Out | By |\n|  | 5 | <b> @Ada |",
        ),
        (json!({"user": BOB, "text": "&lt;b&gt; <@U0ADA>", "blocks": [rich]}), "<b> @Ada"),
        (
            json!({"user": BOB, "files": [{"title": "Untitled", "preview": "a < b"}]}),
            "[File: Untitled]\n> a < b",
        ),
        (
            alert,
            "Down again\n[Button: Logs (https://a.test)]\n[Not understood: hologram]\ndb-1\nLoad: 9",
        ),
    ];
    for (post, _) in &cases {
        rig.slack.with(|world| world.post(OPS, post.clone()));
    }
    let records = rig.settled().await.records;
    assert_eq!(texts(&records), cases.map(|case| case.1));
    assert_eq!(
        [&records[3].metadata["sender_id"], &records[3].metadata["sender_name"]],
        ["B0PAGER", "Pager"]
    );
}

#[tokio::test]
async fn a_deleted_file_or_a_change_without_its_past_is_no_edit() {
    let rig = Rig::new(over_http(usual())).await;
    let mut old = json!({"user": ADA, "text": "pay this invoice", "files": [{"name": "a.pdf"}]});
    old["ts"] = rig.slack.with(|world| world.post(DM, old.clone())).into();
    let mut new = old.clone();
    new["files"] = json!([{"mode": "tombstone"}]);
    for previous in [old, json!([])] {
        let change = json!({
            "type": "message", "subtype": "message_changed", "channel": DM, "channel_type": "im",
            "ts": "1773480700.000100", "message": new, "previous_message": previous,
        });
        rig.slack.with(|world| world.emit(&change));
    }
    let contents = rig.settled().await;
    assert_eq!((contents.live.len(), contents.repeats), (1, 0));
}

#[tokio::test]
async fn an_apps_rich_text_its_buttons_and_a_linked_message_are_read() {
    let rig = Rig::new(usual()).await;
    let rich = json!([{"type": "rich_text", "elements": [{"type": "rich_text_section", "elements": [{"type": "text", "text": "DB-7 is down"}]}]}]);
    let attachments = json!([{"actions": [{"text": "Open", "url": "https://a.example/7"}]}, {"is_msg_unfurl": true, "from_url": "https://a.example/p1", "author_id": BOB, "text": "as I said"}]);
    let alert = json!({"subtype": "bot_message", "bot_id": "B0CI", "text": "New alert", "blocks": rich, "attachments": attachments});
    let scene = async {
        rig.slack.with(|world| world.post(OPS, alert));
        rig.settled().await
    };
    let content = rig.connected(scene).await.records.remove(0).content;
    assert!(
        ["New alert", "DB-7 is down", "https://a.example/7", "> as I said"]
            .iter()
            .all(|it| content.contains(it)),
        "{content}"
    );
}
