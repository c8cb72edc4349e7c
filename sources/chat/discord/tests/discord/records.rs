use std::time::Duration;

use serde_json::{Value, json};
use tidings_core::Clock;
use tidings_fake_discord::{ADA, EVE, GENERAL, SERVER, STAFF_ROLE};

use crate::support::{NONE, Rig, texts};

#[tokio::test]
async fn a_record_is_the_same_as_it_happens_and_from_history() {
    for from_history in [false, true] {
        let rig = Rig::start().await;
        rig.sync().await;
        if from_history {
            rig.stay_away(Duration::from_hours(1)).await;
        }
        let thread = rig.discord.with(|world| world.open_thread(GENERAL, "plans"));
        let reply = json!({"type": 19, "message_reference": {"message_id": "77"}});
        let id = rig.discord.post_with(thread, ADA, "Ship it", reply);
        let record = rig.sync().await.records.remove(0);
        assert_eq!(record.id, format!("{GENERAL}:{id}"));
        assert_eq!(record.record_type, "discord_message");
        assert_eq!(record.summary, "[general / plans] Ada Lovelace: Ship it");
        assert_eq!(record.timestamp, Some(rig.clock.now()));
        let metadata = json!({
            "conversation_id": GENERAL.to_string(), "conversation_title": "general / plans",
            "sender_id": ADA.to_string(), "sender_name": "Ada Lovelace",
            "message_id": id.to_string(), "channel_key": thread.to_string(),
            "guild_id": SERVER.to_string(), "thread_id": thread.to_string(),
            "reply_to_message_id": "77",
        });
        assert_eq!(Value::from(record.metadata), metadata);
    }
}

#[tokio::test]
async fn text_reads_as_the_app_shows_it() {
    let rig = Rig::start().await;
    rig.sync().await;
    let unresolved = "<@1> <@&2> <#3> <t:99999999999999999999> <@";
    let forward =
        json!({"message": {"content": "old news", "attachments": [{"filename": "a.txt"}]}});
    let alert = json!({
        "webhook_id": "1300000000000000001",
        "embeds": [{"type": "rich", "title": "Down", "url": "https://example.net", "fields": [{"name": "Load", "value": "9"}]}],
        "components": [{"type": 17, "components": [{"type": 10, "content": "Since noon"}, {"type": 99}]}],
    });
    let cases = [
        (
            &*format!("<@{ADA}>, <@{EVE}>, <@&{STAFF_ROLE}>"),
            json!({}),
            "@Ada Lovelace, @eve, @staff",
        ),
        ("<:ok:12><a:party:34> <t:86400:R>", json!({}), ":ok::party: 1970-01-02T00:00:00Z"),
        (unresolved, json!({}), unresolved),
        ("see", json!({"attachments": [{"filename": "q3.pdf"}]}), "[File: q3.pdf]\nsee"),
        ("", json!({"sticker_items": [{"name": "Wave"}]}), "[Sticker: Wave]"),
        (
            "",
            json!({"poll": {"question": {"text": "Lunch?"}, "answers": [{"poll_media": {"text": "Yes"}}]}}),
            "[Poll: Lunch?]\n- Yes",
        ),
        (
            &format!("in <#{GENERAL}>"),
            json!({"embeds": [{"type": "rich", "title": "A preview"}]}),
            "in #general",
        ),
        (
            "",
            alert,
            "Down (https://example.net)\nLoad: 9\nSince noon\n[Not understood: component 99]",
        ),
        (
            "",
            json!({"message_snapshots": [forward]}),
            "[File: a.txt]\n[Forwarded from someone]\n> old news",
        ),
    ];
    for (text, fields, _) in &cases {
        rig.discord.post_with(GENERAL, EVE, text, fields.clone());
    }
    assert_eq!(texts(&rig.sync().await.records), cases.map(|case| case.2));
}

#[tokio::test]
async fn an_edit_is_a_revision_and_a_pin_is_nothing() {
    let rig = Rig::start().await;
    let old = rig.discord.post(GENERAL, EVE, "old");
    rig.discord.with(|world| world.edit(GENERAL, old, "old, and edited"));
    rig.clock.advance(Duration::from_mins(1));
    rig.sync().await;
    let id = rig.discord.post(GENERAL, EVE, "teh plan");
    for pinned in [old, id] {
        rig.discord.with(|world| world.update(GENERAL, pinned, json!({"pinned": true})));
    }
    let contents = rig.sync().await;
    assert_eq!(texts(&contents.records), ["teh plan"]);
    assert_eq!(texts(&contents.revisions), NONE);

    rig.discord.with(|world| world.edit(GENERAL, id, "the plan"));
    let revisions = rig.sync().await.revisions;
    assert_eq!(texts(&revisions), ["the plan"]);
    assert!(!revisions[0].immutable);
}
