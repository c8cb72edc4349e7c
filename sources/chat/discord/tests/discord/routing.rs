use std::time::Duration;

use serde_json::{Value, json};
use tidings_fake_discord::{
    ADA, BOT, BOT_ROLE, EVE, GENERAL, OTHER_BOT, RANDOM, SERVER, STAFF_ROLE,
};

use crate::support::{NONE, Rig, collecting, mention, texts};

#[tokio::test]
async fn each_row_of_the_table_holds_as_it_happens_and_from_history() {
    // The sender decides the live route, and the channel the grant.
    let rows = [
        (ADA, RANDOM, false, (1, 0)),
        (ADA, RANDOM, true, (1, 0)),
        (ADA, GENERAL, false, (1, 0)),
        (ADA, GENERAL, true, (1, 1)),
        (EVE, GENERAL, false, (0, 1)),
        (EVE, GENERAL, true, (0, 1)),
        (EVE, RANDOM, false, (0, 0)),
        (EVE, RANDOM, true, (0, 0)),
    ];
    for row @ (sender, channel, include_handled, expected) in rows {
        for from_history in [false, true] {
            let mut rig = Rig::start().await;
            rig.settings["source"]["include_handled_messages"] = include_handled.into();
            rig.sync().await;
            if from_history {
                rig.stay_away(Duration::from_hours(1)).await;
            }
            rig.discord.post(channel, sender, &mention("hello"));
            let contents = rig.sync().await;
            let routed = (contents.live.len(), contents.records.len());
            assert_eq!(routed, expected, "{row:?}, from history: {from_history}");
        }
    }
}

#[tokio::test]
async fn no_config_collects_bots_notices_direct_messages_or_nothing_at_all() {
    let mut settings = collecting(json!({"allow_channels": "*", "include_handled_messages": true}));
    settings["allow_users"] = "*".into();
    let rig = Rig::with(settings).await;
    rig.sync().await;
    let call = mention("hello");
    let system = json!({"id": EVE.to_string(), "username": "discord", "system": true});
    for (author, text, fields) in [
        (BOT, &*call, json!({})),
        (OTHER_BOT, &call, json!({})),
        (ADA, &call, json!({"webhook_id": "1300000000000000001"})),
        (ADA, &call, json!({"author": system})),
        (ADA, &call, json!({"type": 7})),
        (ADA, &call, json!({"type": 18})),
        (ADA, &call, json!({"timestamp": "yesterday"})),
        (ADA, " ", json!({})),
    ] {
        rig.discord.post_with(GENERAL, author, text, fields);
    }
    rig.discord.post(rig.discord.with(|world| world.direct(ADA)), ADA, "in private");
    let contents = rig.sync().await;
    assert_eq!(texts(&contents.records), ["@robo hello"; 2], "another bot's, and a webhook's");
    assert_eq!(texts(&contents.live), ["in private"]);
}

#[tokio::test]
async fn it_is_closed_until_it_is_opened() {
    for settings in [json!({}), collecting(json!({})), json!({"source": {"allow_channels": "*"}})] {
        let rig = Rig::with(settings).await;
        assert_eq!(rig.build().unwrap().warnings.len(), 1);
        rig.sync().await;
        rig.discord.post(GENERAL, ADA, &mention("hello"));
        rig.discord.post(rig.discord.with(|world| world.direct(ADA)), ADA, "hello");
        let contents = rig.sync().await;
        assert_eq!((contents.live, contents.records), (vec![], vec![]));
    }
}

#[tokio::test]
async fn ids_grant_and_names_deny() {
    let id = |id: u64| id.to_string();
    let cases: [(Value, &[&str]); 7] = [
        (json!({"allow_channels": id(GENERAL)}), &["general", "thread"]),
        (json!({"allow_channels": id(SERVER)}), &["general", "thread", "random"]),
        (json!({"allow_channels": id(SERVER), "deny_channels": id(GENERAL)}), &["random"]),
        (json!({"allow_channels": "*", "deny_channels": "#Gen*"}), &["random"]),
        (json!({"allow_channels": "*", "deny_channels": "plans"}), &["general", "random"]),
        (json!({"allow_channels": "*", "allow_senders": id(EVE)}), &["thread"]),
        (json!({"allow_channels": "*", "deny_senders": "* Lovelace"}), &["thread"]),
    ];
    for (grant, expected) in cases {
        let rig = Rig::with(collecting(grant.clone())).await;
        rig.sync().await;
        rig.discord.post(GENERAL, ADA, "general");
        rig.discord.post(rig.discord.with(|it| it.open_thread(GENERAL, "plans")), EVE, "thread");
        rig.discord.post(RANDOM, ADA, "random");
        assert_eq!(texts(&rig.sync().await.records), expected, "{grant}");
    }
}

#[tokio::test]
async fn a_new_name_denies_from_then_on() {
    let rig = Rig::with(collecting(json!({"allow_channels": "*", "deny_channels": "hr"}))).await;
    rig.sync().await;
    rig.discord.post(GENERAL, ADA, "before");
    rig.discord.with(|world| world.rename(GENERAL, "hr"));
    rig.discord.post(GENERAL, ADA, "after");
    rig.discord.with(|world| world.rename(GENERAL, "general"));
    assert_eq!(texts(&rig.sync().await.records), ["before"]);
}

#[tokio::test]
async fn a_channel_that_can_no_longer_be_looked_up_is_refused_and_reported() {
    let rig = Rig::start().await;
    rig.sync().await;
    // Once it has resumed, no later process is told the server's channels again.
    rig.sync().await;
    rig.discord.post(GENERAL, EVE, "one");
    rig.discord.post(GENERAL, EVE, "two");
    rig.discord.with(|world| world.hidden.insert(GENERAL));
    let contents = rig.sync().await;
    assert_eq!(texts(&contents.records), NONE);
    assert!(matches!(&contents.gaps[..], [gap] if gap.contains("Missing Access")));
}

#[tokio::test]
async fn the_live_route_takes_what_speaks_to_the_bot() {
    let rig = Rig::start().await;
    rig.sync().await;
    let reply_to = |author: u64| json!({"type": 19, "referenced_message": {"author": {"id": author.to_string(), "username": "robo"}, "content": "Done"}});
    rig.discord.post(RANDOM, ADA, &format!("<@&{BOT_ROLE}> by role"));
    rig.discord.post_with(RANDOM, ADA, "by reply", reply_to(BOT));
    rig.discord.post(RANDOM, ADA, &format!("<@&{STAFF_ROLE}> <@{EVE}> @everyone @robo"));
    rig.discord.post_with(RANDOM, ADA, "to Eve", reply_to(EVE));
    rig.discord.post(rig.discord.with(|world| world.direct(EVE)), EVE, "from a stranger");
    assert_eq!(
        texts(&rig.sync().await.live),
        ["@robo by role", "by reply\n[In reply to robo]\n> Done"]
    );
}

#[tokio::test]
async fn a_thread_goes_on_without_mentions_across_restarts() {
    let rig = Rig::start().await;
    rig.sync().await;
    let thread = rig.discord.with(|world| world.open_thread(RANDOM, "help"));
    rig.discord.post(thread, ADA, "too early");
    rig.discord.post(thread, ADA, &mention("look"));
    let call = rig.discord.post(RANDOM, ADA, &mention("hello"));
    rig.sync().await;

    rig.discord.post(thread, ADA, "and this");
    rig.discord.post(thread, EVE, "not allowed");
    rig.discord.post(RANDOM, ADA, "no thread");
    rig.discord.with(|world| world.open_thread_on(call, RANDOM, "more"));
    rig.discord.post(call, ADA, "under the call");
    let expected = ["@robo look", "@robo hello", "and this", "under the call"];
    assert_eq!(texts(&rig.sync().await.live), expected);
}

#[tokio::test]
async fn the_manual_says_what_is_collected() {
    let rig = Rig::with(collecting(json!({"allow_channels": "*"}))).await;
    rig.sync().await;
    let first = rig.discord.post(GENERAL, EVE, "first");
    for (text, is_collected) in &tidings_testkit::manual::collected("discord.md") {
        rig.discord.with(|world| { let (channel, author, own, fields) = match &**text {
"Edits" => return world.edit(GENERAL, first, text),
"Reactions" => return world.dispatch("MESSAGE_REACTION_ADD", &json!({"guild_id": SERVER.to_string(), "message_id": first.to_string(), "emoji": {"name": text}})),
"Messages" => (GENERAL, EVE, &**text, json!({})),
"Messages in threads" => (world.open_thread(GENERAL, "a thread"), EVE, &**text, json!({})),
"Bots and webhooks" => (GENERAL, OTHER_BOT, "", json!({"embeds": [{"type": "rich", "title": text}]})),
"Polls" => (GENERAL, EVE, "", json!({"poll": {"question": {"text": text}, "answers": []}})),
"The bot's own messages" => (GENERAL, BOT, &**text, json!({})),
"Joins and other notices" => (GENERAL, EVE, &**text, json!({"type": 7})),
"Direct messages" => (world.direct(EVE), EVE, &**text, json!({})),
other => panic!("nothing tries {other}"), }; world.post(channel, author, own, fields); });
        let contents = rig.sync().await;
        let is_there = |it: &tidings_core::Record| it.content.contains(text);
        assert_eq!(
            contents.records.iter().chain(&contents.revisions).any(is_there),
            *is_collected,
            "{text}"
        );
    }
    assert_eq!(rig.inbox.contents().skipped.len(), 3);
}
