//! What `doctor` is told.

use serde_json::json;
use tidings_fake_telegram::GROUP;

use crate::support::{Rig, collecting};

#[tokio::test]
async fn it_warns_where_the_bot_hears_too_little_and_never_polls() {
    for (has_privacy_mode, status, warning) in [
        (false, "member", None),
        (true, "administrator", None),
        (true, "member", Some("privacy mode is on")),
        (false, "left", Some("the bot is not in chat")),
    ] {
        let rig = Rig::start().await;
        rig.telegram.change(|world| {
            (world.has_privacy_mode, world.chats) = (has_privacy_mode, [(GROUP, status)].into());
        });
        let warnings = rig.stream(collecting()).check().await.unwrap();
        assert_eq!(warnings.len(), usize::from(warning.is_some()), "{warnings:?}");
        assert!(warnings.concat().starts_with(warning.unwrap_or_default()), "{warnings:?}");
        assert!(rig.telegram.world().polls.is_empty());
    }
}

#[tokio::test]
async fn it_names_a_chat_that_is_unknown_or_has_a_new_id() {
    let rig = Rig::start().await;
    rig.telegram.change(|world| world.upgrades = [(-40, GROUP)].into());
    let source = json!({"enabled": true, "allow_chats": ["-40", "-41"]});
    let warnings = rig.stream(json!({"source": source})).check().await.unwrap();
    assert!(warnings[0].contains(&format!("supergroup {GROUP}")), "{warnings:?}");
    assert!(warnings[1].starts_with("chat -41") && warnings[1].contains("not found"));
}

#[tokio::test]
async fn privacy_mode_matters_only_where_something_is_collected() {
    let rig = Rig::start().await;
    rig.telegram.change(|world| world.has_privacy_mode = true);
    assert_eq!(rig.stream(json!({"allowed_users": "11"})).check().await, Ok(vec![]));
    let everywhere = json!({"source": {"enabled": true, "allow_chats": "*"}});
    assert_eq!(rig.stream(everywhere).check().await.unwrap().len(), 1);
}
