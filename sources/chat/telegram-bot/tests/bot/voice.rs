//! Posting.

use std::sync::Arc;

use serde_json::{Value, json};
use tidings_core::{SourceError, chat::Voice};
use tidings_fake_telegram::GROUP;

use crate::support::{ADA, Rig};

fn voice(rig: &Rig) -> Arc<dyn Voice> {
    rig.build(json!({})).unwrap().chat.unwrap().voice
}

fn sent(rig: &Rig, parameter: &str) -> Value {
    rig.telegram.world().sent.iter().map(|sent| sent[parameter].clone()).collect()
}

#[tokio::test]
async fn an_answer_goes_where_its_question_was() {
    let rig = Rig::start().await;
    rig.telegram.say(ADA, ADA, "direct");
    let mut in_topic = json!({"text": "topic", "is_topic_message": true, "message_thread_id": 4});
    in_topic["entities"] = json!([{"type": "bot_command", "offset": 0, "length": 1}]);
    rig.telegram.post("message", GROUP, ADA, in_topic);
    let channel = json!({"id": GROUP, "type": "supergroup", "is_direct_messages": true});
    let to_channel =
        json!({"text": "to a channel", "chat": channel, "direct_messages_topic": {"topic_id": 5}});
    rig.telegram.post("message", GROUP, ADA, to_channel);
    for record in rig.drain(json!({"allowed_users": ADA.to_string()})).await.live {
        voice(&rig).say(record.metadata["channel_key"].as_str().unwrap(), "yes").await.unwrap();
    }
    assert_eq!(sent(&rig, "chat_id"), json!([ADA, GROUP, GROUP]));
    assert_eq!(sent(&rig, "message_thread_id"), json!([null, 4, null]));
    assert_eq!(sent(&rig, "direct_messages_topic_id"), json!([null, null, 5]));
}

#[tokio::test]
async fn a_long_text_is_cut_to_what_telegram_takes() {
    let (rig, text) = (Rig::start().await, "😀".repeat(5000));
    let pieces = voice(&rig).split(&text);
    for piece in &pieces {
        voice(&rig).say(&GROUP.to_string(), piece).await.unwrap();
    }
    assert_eq!((pieces.len(), pieces.concat()), (3, text));
}

#[tokio::test]
async fn no_handle_is_a_mention() {
    let (rig, crowd) = (Rig::start().await, "@someone ".repeat(101));
    let texts = ["😀 @ada_1, <b>write</b> to me@example.net @ *noon*", &crowd];
    for text in texts {
        voice(&rig).say(&GROUP.to_string(), text).await.unwrap();
    }
    assert_eq!(sent(&rig, "text"), json!(texts));
    let code = json!({"type": "code", "offset": 3, "length": 6});
    let all = json!({"type": "pre", "offset": 0, "length": crowd.len()});
    assert_eq!(sent(&rig, "entities"), json!([[code], [all]]));
}

#[tokio::test]
async fn it_follows_an_upgrade_and_says_where_it_cannot_post() {
    let rig = Rig::start().await;
    rig.telegram.change(|world| world.upgrades = [(-40, GROUP)].into());
    voice(&rig).say("-40", "hello").await.unwrap();
    assert_eq!(sent(&rig, "chat_id"), json!([GROUP]));

    let Err(SourceError::Fix { cause, .. }) = voice(&rig).say("-41", "hello").await else {
        panic!()
    };
    assert!(cause.contains("chat not found"), "{cause}");
    for place in ["", "@team", "-40:", "-40:general"] {
        assert!(voice(&rig).check_place(place).unwrap_err().contains("no place in Telegram"));
    }
}
