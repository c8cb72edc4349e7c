//! What a message becomes.

use serde_json::{Value, json};
use tidings_fake_telegram::{DATE, GROUP, chat};

use crate::support::{ADA, Rig, collecting, texts};

fn earlier(id: i64) -> Value {
    json!({"message_id": id, "date": DATE, "chat": chat(GROUP), "text": "never copied"})
}

#[tokio::test]
async fn a_record_has_its_ids_and_not_its_parent() {
    let rig = Rig::start().await;
    let origin = json!({"type": "hidden_user", "date": DATE, "sender_user_name": "Eve"});
    let fields = json!({
        "text": "Deploy\nfailed", "reply_to_message": earlier(7), "message_thread_id": 7,
        "forward_origin": origin,
    });
    rig.telegram.post("message", GROUP, ADA, fields);
    let record = &rig.drain(collecting()).await.records[0];
    assert_eq!(
        [&record.id, &record.record_type, &record.summary, &record.content],
        [
            "-1001000000001:1",
            "telegram_message",
            "[Team] User 11: [Forwarded from Eve] > Deploy > failed",
            "[Forwarded from Eve]\n> Deploy\n> failed"
        ]
    );
    assert_eq!(record.timestamp.unwrap().as_second(), DATE);
    let metadata = json!({
        "conversation_id": "-1001000000001", "conversation_title": "Team", "sender_id": "11",
        "sender_name": "User 11", "message_id": "1", "channel_key": "-1001000000001",
        "reply_to_message_id": "7", "forwarded_from": "Eve",
    });
    assert_eq!(json!(record.metadata), metadata);
}

#[tokio::test]
async fn a_topic_is_a_place_and_its_first_message_is_no_parent() {
    let rig = Rig::start().await;
    for parent in [4, 9] {
        let fields = json!({
            "text": "hello", "is_topic_message": true, "message_thread_id": 4,
            "reply_to_message": earlier(parent),
        });
        rig.telegram.post("message", GROUP, ADA, fields);
    }
    let records = rig.drain(collecting()).await.records;
    let keys =
        |at: usize| ["channel_key", "reply_to_message_id"].map(|key| records[at].metadata.get(key));
    let place = format!("{GROUP}:4");
    assert_eq!(json!([keys(0), keys(1)]), json!([[place, null], [place, "9"]]));
}

#[tokio::test]
async fn attachments_are_named_and_links_are_shown() {
    let file = |mut fields: Value| {
        (fields["file_id"], fields["file_unique_id"]) = ("a".into(), "b".into());
        fields
    };
    let link =
        json!([{"type": "text_link", "offset": 3, "length": 4, "url": "https://example.net"}]);
    let photo = json!([file(json!({"width": 1, "height": 1}))]);
    let sticker = json!({
        "type": "regular", "width": 1, "height": 1, "is_animated": false, "is_video": false, "emoji": "👍",
    });
    let spot = json!({"latitude": 1.5, "longitude": 2.5});
    let paragraph = |text: Value| json!({"type": "paragraph", "text": text});
    let cell = |text| json!({"text": text, "align": "left", "valign": "top"});
    let blocks = json!([
        paragraph(json!(["Ship ", {"type": "url", "text": "today", "url": "https://example.net"}])),
        {"type": "list", "items": [{"label": "1.", "blocks": [paragraph(json!("Test"))]}]},
        {"type": "table", "cells": [[cell("a"), cell("b")]]},
        {"type": "photo", "photo": photo, "caption": {"text": "The plan"}},
    ]);
    let cases = [
        (json!({"text": "😀 here now", "entities": link}), "😀 here (https://example.net) now"),
        (
            json!({"photo": photo, "caption": "😀 here", "caption_entities": link}),
            "[Photo]\n😀 here (https://example.net)",
        ),
        (json!({"document": file(json!({"file_name": "plan.pdf"}))}), "[File: plan.pdf]"),
        (json!({"sticker": file(sticker)}), "[Sticker: 👍]"),
        (json!({"voice": file(json!({"duration": 3}))}), "[Voice message]"),
        (
            json!({"location": spot, "venue": {"location": spot, "title": "Café", "address": "1 Quay"}}),
            "[Location: 1.5, 2.5]\nCafé\n1 Quay",
        ),
        (
            json!({"contact": {"first_name": "Bob", "phone_number": "+1555"}}),
            "[Contact]\nBob\n+1555",
        ),
        (
            json!({"checklist": {"title": "Trip", "tasks": [{"id": 1, "text": "Van", "completion_date": DATE}, {"id": 2, "text": "Keys"}]}}),
            "[Checklist]\nTrip\n[x] Van\n[ ] Keys",
        ),
        (
            json!({"text": "Down", "reply_markup": {"inline_keyboard": [[{"text": "Logs", "url": "https://example.net"}]]}}),
            "Down\n[Button: Logs (https://example.net)]",
        ),
        (json!({"dice": {"emoji": "🎲", "value": 6}}), "[Dice]"),
        (
            json!({"rich_message": {"blocks": blocks}}),
            "Ship today (https://example.net)\nTest\na | b\n[Photo]\nThe plan",
        ),
    ];
    let rig = Rig::start().await;
    for (fields, _) in &cases {
        rig.telegram.post("message", GROUP, ADA, fields.clone());
    }
    assert_eq!(texts(&rig.drain(collecting()).await.records), cases.map(|(_, text)| text));
}

#[tokio::test]
async fn an_edit_is_a_revision() {
    let rig = Rig::start().await;
    let id = rig.telegram.say(GROUP, ADA, "at eight");
    let edit = json!({"message_id": id, "edit_date": DATE + 5, "text": "at nine"});
    rig.telegram.post("edited_message", GROUP, ADA, edit);
    let contents = rig.drain(collecting()).await;
    assert_eq!([texts(&contents.records), texts(&contents.revisions)], [["at eight"], ["at nine"]]);
    assert!(!contents.revisions[0].immutable);
}

#[tokio::test]
async fn a_poll_has_its_options_a_topic_its_name_and_a_new_kind_a_marker() {
    let rig = Rig::start().await;
    let mut opening = earlier(4);
    opening["forum_topic_created"] = json!({"name": "Food"});
    let poll = json!({"question": "Lunch?", "options": [{"text": "Yes"}, {"text": "No"}]});
    for (id, field, value) in [(5, "poll", poll), (6, "hologram", json!({"depth": 3}))] {
        rig.telegram.push(json!({"message": {
            "message_id": id, "date": DATE, "chat": chat(GROUP), "from": {"id": ADA}, field: value,
            "is_topic_message": true, "message_thread_id": 4, "reply_to_message": opening,
        }}));
    }
    let records = rig.drain(collecting()).await.records;
    assert_eq!(texts(&records), ["[Poll]\nLunch?\n- Yes\n- No", "[Not understood: hologram]"]);
    assert_eq!(records[0].metadata["conversation_title"], "Team / Food");
}
