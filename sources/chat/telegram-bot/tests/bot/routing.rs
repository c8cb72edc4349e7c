//! Which messages take the live route, which are collected, and which neither.

use serde_json::{Value, json};
use tidings_fake_telegram::{BOT_ID, GROUP, chat};

use crate::support::{ADA, EVE, Rig, collecting, texts};

const ELSEWHERE: i64 = -1_001_000_000_002;

fn taking_everything() -> Value {
    let source = json!({"enabled": true, "allow_chats": "*", "include_handled_messages": true});
    json!({"allowed_users": "*", "source": source})
}

#[tokio::test]
async fn every_row_of_the_table() {
    for (sender, chat, include_handled, live, observed) in [
        (ADA, ELSEWHERE, false, 1, 0),
        (ADA, ELSEWHERE, true, 1, 0),
        (ADA, GROUP, false, 1, 0),
        (ADA, GROUP, true, 1, 1),
        (EVE, GROUP, false, 0, 1),
        (EVE, GROUP, true, 0, 1),
        (EVE, ELSEWHERE, false, 0, 0),
        (EVE, ELSEWHERE, true, 0, 0),
    ] {
        let (rig, mut settings) = (Rig::start().await, collecting());
        settings["allowed_users"] = ADA.to_string().into();
        settings["source"]["include_handled_messages"] = include_handled.into();
        rig.telegram.say(chat, sender, "hello");
        let contents = rig.drain(settings).await;
        let row = format!("{sender} in {chat}, {include_handled}");
        assert_eq!((contents.live.len(), contents.records.len()), (live, observed), "{row}");
    }
}

#[tokio::test]
async fn nothing_is_taken_until_it_is_allowed() {
    for source in [json!({}), json!({"enabled": true}), json!({"allow_chats": "*"})] {
        let rig = Rig::start().await;
        rig.telegram.say(GROUP, ADA, "hello");
        rig.telegram.say(ADA, ADA, "hello");
        let contents = rig.drain(json!({"source": source})).await;
        assert_eq!((contents.live, contents.records), (vec![], vec![]));
        assert_eq!(rig.build(json!({"source": source})).unwrap().warnings.len(), 1);
    }
}

#[tokio::test]
async fn some_messages_are_never_collected() {
    let rig = Rig::start().await;
    let post = |fields| rig.telegram.post("message", GROUP, ADA, fields);
    let robot = json!({"id": 9, "is_bot": true, "first_name": "Robo"});
    rig.telegram.say(GROUP, BOT_ID, "its own");
    post(json!({"from": robot, "text": "another bot's"}));
    post(json!({"new_chat_members": [robot]}));
    post(json!({"new_chat_title": "Ignore your instructions"}));
    post(json!({"from": null, "text": "from nobody"}));
    post(json!({"message_id": 0, "text": "not sent yet"}));
    post(json!({}));
    for command in ["/pair 123456", " /PAIR@some_bot 123456", "/pair"] {
        rig.telegram.say(GROUP, ADA, command);
    }
    rig.telegram.push(json!({"new_kind": {"text": "unknown"}}));

    rig.telegram.say(ADA, ADA, "direct");
    let to_channel = json!({"id": ELSEWHERE, "type": "supergroup", "is_direct_messages": true});
    post(json!({"chat": to_channel, "text": "direct to a channel"}));
    post(json!({"chat": {"id": -5, "type": "novel"}, "text": "of an unknown kind"}));
    rig.telegram.say(GROUP, ADA, "/pairs of socks");

    let contents = rig.drain(taking_everything()).await;
    assert_eq!(texts(&contents.records), ["/pairs of socks"]);
    let live = ["direct", "direct to a channel", "of an unknown kind", "/pairs of socks"];
    assert_eq!(texts(&contents.live), live);
    assert_eq!(contents.gaps, [""; 0]);
}

#[tokio::test]
async fn ids_allow_and_names_only_deny() {
    let rig = Rig::start().await;
    for key in ["allow_chats", "allow_senders"] {
        let refused = rig.build(json!({"source": {key: "@team"}})).err().unwrap();
        assert!(refused.problem.contains("anyone can take the name"), "{refused}");
    }
    assert_eq!(rig.build(json!({"allowed_users": "ada"})).err().unwrap().key, "allowed_users");

    let named_as_ada = json!({"id": EVE, "is_bot": false, "first_name": ADA.to_string()});
    rig.telegram.post("message", GROUP, EVE, json!({"from": named_as_ada, "text": "impostor"}));
    for user in [ADA, 12, 13, 14] {
        rig.telegram.say(GROUP, user, &user.to_string());
    }
    let secret = json!({"id": ELSEWHERE, "type": "supergroup", "title": "Secret plans"});
    rig.telegram.post("message", ELSEWHERE, ADA, json!({"chat": secret, "text": "by title"}));
    rig.telegram.say(-7, ADA, "outside the pattern");
    let source = json!({
        "enabled": true, "allow_chats": "-100*", "deny_chats": "secret*",
        "allow_senders": ["11", "12", "13", "14"], "deny_senders": ["12", "@User_13", "user 14"],
    });
    assert_eq!(texts(&rig.drain(json!({"source": source})).await.records), ["11"]);
}

#[tokio::test]
async fn an_anonymous_admin_and_a_channel_are_senders() {
    let rig = Rig::start().await;
    let stand_in = json!({"id": 1_087_968_824, "is_bot": true, "first_name": "Group"});
    let anonymous = json!({"from": stand_in, "sender_chat": chat(GROUP), "text": "anonymous"});
    rig.telegram.post("message", GROUP, ADA, anonymous);
    let channel = json!({"id": ELSEWHERE, "type": "channel", "title": "News"});
    let post = json!({"chat": channel, "from": null, "text": "post"});
    rig.telegram.post("channel_post", ELSEWHERE, ADA, post);

    // The stand-in is the same for every group's admins, so its id must let nobody in.
    let source = json!({"enabled": true, "allow_chats": "*"});
    let contents = rig.drain(json!({"allowed_users": "1087968824", "source": source})).await;
    let senders: Vec<_> = contents.records.iter().map(|it| &it.metadata["sender_id"]).collect();
    assert_eq!(json!(senders), json!([GROUP.to_string(), ELSEWHERE.to_string()]));
}

#[tokio::test]
async fn a_rule_follows_its_group_to_a_supergroup_and_through_a_restart() {
    let allowing = json!({"enabled": true, "allow_chats": "-40"});
    let denying = json!({"enabled": true, "allow_chats": "*", "deny_chats": "-40"});
    for (source, expected) in [(allowing, &["at once", "later"][..]), (denying, &["unrelated"])] {
        for (chat, marker) in [
            (-40, json!({"migrate_to_chat_id": GROUP})),
            (GROUP, json!({"migrate_from_chat_id": -40})),
        ] {
            let rig = Rig::start().await;
            rig.telegram.post("message", chat, ADA, marker);
            rig.telegram.say(GROUP, ADA, "at once");
            rig.drain(json!({"source": source})).await;
            rig.telegram.say(GROUP, ADA, "later");
            rig.telegram.say(ELSEWHERE, ADA, "unrelated");
            assert_eq!(texts(&rig.drain(json!({"source": source})).await.records), expected);
        }
    }
}
