use serde_json::json;
use tidings_fake_discord::{GENERAL, RANDOM, SERVER, TOKEN};

use crate::support::{Rig, collecting};

#[tokio::test]
async fn a_setting_that_cannot_work_is_named() {
    for (key, value) in [
        ("bot_token", json!("")),
        ("bot_token", json!("two words")),
        ("api_url", json!("discord.example/api")),
        ("api_url", json!("http://discord.example/api")),
        ("allow_users", json!("ada")),
        ("source", json!({"allow_channels": "#general"})),
    ] {
        let mut rig = Rig::start().await;
        rig.settings[key] = value;
        assert_eq!(rig.build().err().map(|error| error.key), Some(key));
    }
}

#[tokio::test]
async fn a_token_and_an_address_are_taken_as_they_are_pasted() {
    let mut rig = Rig::start().await;
    rig.settings["bot_token"] = format!("Bot {TOKEN}\r\n").into();
    rig.settings["api_url"] = format!("{}/", rig.discord.api_url()).into();
    assert_eq!(rig.stream().check().await, Ok(Vec::new()));
}

#[tokio::test]
async fn the_check_finds_what_the_portal_or_the_server_lacks_and_starts_no_session() {
    let allowed = [SERVER, GENERAL, RANDOM].map(|id| id.to_string());
    let rig = Rig::with(collecting(json!({"allow_channels": allowed}))).await;
    rig.discord.with(|world| world.hidden.insert(RANDOM));
    let warnings = rig.stream().check().await.unwrap();
    assert!(matches!(&warnings[..], [warning] if warning.contains(&RANDOM.to_string())));

    rig.discord.with(|world| world.is_member = false);
    assert!(rig.stream().check().await.unwrap()[0].ends_with("permissions=274877975552"));

    rig.discord.with(|world| world.has_content_intent = false);
    assert!(rig.stream().check().await.unwrap_err().to_string().contains("Message Content Intent"));
    assert_eq!(rig.discord.with(|world| world.identifies), 0);
}
