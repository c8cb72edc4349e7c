//! What a message becomes.

use grammers_tl_types::{
    enums::{self, MessageMedia, PageBlock, RichText},
    types,
};
use serde_json::json;

use crate::{
    fake::{ADA, CHANNEL, GROUP, ME, SUPERGROUP},
    shapes::{self, blank, message, peer},
    support::{Rig, contents, synced},
};

#[tokio::test]
async fn a_record_names_its_chat_and_its_sender() {
    let rig = Rig::new().await;
    let inbox = rig.inbox(json!({})).await;
    let reply = types::MessageReplyHeader { reply_to_msg_id: Some(9), ..blank(0, &[]) };
    let origin = types::MessageFwdHeader { from_name: Some("Eve".into()), ..blank(0, &[]) };
    let from_ada = types::Message {
        from_id: Some(peer(ADA)),
        reply_to: Some(reply.into()),
        fwd_from: Some(origin.into()),
        ..message(GROUP, "Dinner\nat eight")
    };
    rig.telegram.post(GROUP, from_ada);
    rig.telegram.say(ADA, "Hello");
    rig.telegram.post(ADA, types::Message { out: true, ..message(ADA, "Hello back") });
    rig.telegram.post(CHANNEL, types::Message { post: true, ..message(CHANNEL, "Extra") });

    let records = inbox.sync().await.unwrap();
    let heads: Vec<_> = records.iter().map(|it| (&*it.id, &*it.summary, it.quiet)).collect();
    let expected = [
        ("-30:1", "[Family] Ada: Dinner at eight", false),
        ("2:2", "[Ada] Ada: Hello", false),
        ("2:3", "[Ada] Me: Hello back", true),
        ("-1000000000050:4", "[News] News: Extra", false),
    ];
    assert_eq!(heads, expected);
    let metadata = json!({
        "chat_id": GROUP, "chat_title": "Family", "sender_id": ADA, "sender_name": "Ada",
        "message_id": 1, "reply_to_message_id": 9, "forwarded_from": "Eve",
    });
    assert_eq!(json!(records[0].metadata), metadata);
    assert_eq!(records[0].record_type, "telegram_message");
    assert_eq!(records[0].timestamp.unwrap().to_string(), "2026-03-14T09:30:01Z");
    assert_eq!(
        json!([records[2].metadata["sender_id"], records[2].metadata["outgoing"]]),
        json!([ME, true])
    );
}

#[tokio::test]
async fn attachments_are_named_and_links_are_shown() {
    let rig = Rig::new().await;
    let inbox = rig.inbox(json!({})).await;
    let with =
        |media: MessageMedia, text| types::Message { media: Some(media), ..message(ADA, text) };
    let name = || types::DocumentAttributeFilename { file_name: "plan.pdf".into() }.into();
    let sticker = types::DocumentAttributeSticker {
        mask: false,
        alt: "👍".into(),
        stickerset: enums::InputStickerSet::Empty,
        mask_coords: None,
    };
    let link =
        types::MessageEntityTextUrl { offset: 3, length: 4, url: "https://example.net".into() };
    let plain = |text: &str| RichText::from(types::TextPlain { text: text.into() });
    let texts = vec![plain("Ship "), types::TextBold { text: plain("today") }.into()];
    let blocks: Vec<PageBlock> = vec![
        types::PageBlockHeading1 { text: plain("Plan") }.into(),
        types::PageBlockParagraph { text: types::TextConcat { texts }.into() }.into(),
    ];
    let rich =
        types::RichMessage { rtl: false, part: false, blocks, photos: vec![], documents: vec![] };
    for (message, expected) in [
        (with(blank::<types::MessageMediaPhoto>(0, &[]).into(), "Look"), "[Photo]\nLook"),
        (with(shapes::document(vec![name()]), ""), "[File: plan.pdf]"),
        (with(shapes::document(vec![name(), sticker.into()]), ""), "[Sticker: 👍]"),
        (
            types::Message { entities: Some(vec![link.into()]), ..message(ADA, "😀 here now") },
            "😀 here (https://example.net) now",
        ),
        (
            types::Message { rich_message: Some(rich.into()), ..message(ADA, "") },
            "Plan\nShip today",
        ),
    ] {
        rig.telegram.post(ADA, message);
        assert_eq!(synced(&inbox).await, [expected]);
    }
}

#[tokio::test]
async fn an_edit_is_a_revision_and_a_reaction_is_nothing() {
    for chat in [ADA, SUPERGROUP] {
        let rig = Rig::new().await;
        let old = rig.telegram.say(chat, "before the baseline");
        let inbox = rig.inbox(json!({})).await;
        let sent = rig.telegram.say(chat, "at eight");
        let edited =
            types::Message { message: "at nine".into(), edit_date: Some(sent.date + 1), ..sent };
        rig.telegram.with(|world| {
            world.log(chat, old.into(), true);
            world.log(chat, edited.into(), true);
        });
        assert_eq!(synced(&inbox).await, ["at eight"]);
        let revisions = inbox.contents().revisions;
        assert_eq!(contents(&revisions), ["at nine"]);
        assert!(!revisions[0].immutable);
    }
}

#[tokio::test]
async fn service_events_and_login_codes_are_never_collected() {
    let rig = Rig::new().await;
    let inbox = rig.inbox(json!({})).await;
    rig.telegram.with(|world| world.log(GROUP, shapes::service_event(GROUP), false));
    rig.telegram.say(777_000, "Login code: 98765");
    rig.telegram.say(489_000, "Your code is 43210");
    rig.telegram.say(ADA, "Hello");
    assert_eq!(synced(&inbox).await, ["Hello"]);
}

#[tokio::test]
async fn a_deletion_names_its_record_with_or_without_a_chat() {
    let rig = Rig::new().await;
    let inbox = rig.inbox(json!({})).await;
    for chat in [ADA, CHANNEL] {
        rig.telegram.say(chat, "Oops");
    }
    let records = inbox.sync().await.unwrap();
    for (chat, record) in [ADA, CHANNEL].into_iter().zip(&records) {
        rig.telegram.with(|world| {
            world.delete(chat, record.metadata["message_id"].as_i64().unwrap() as i32)
        });
    }
    inbox.sync().await.unwrap();
    assert_eq!(
        inbox.contents().deleted,
        [records[0].essence.clone().unwrap(), records[1].id.clone()]
    );
}
