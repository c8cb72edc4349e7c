//! Which messages take the live route, which are collected, and which neither.

use serde_json::{Value, json};
use tidings_fake_telegram::{BOT_ID, DATE, GROUP, chat};
use tidings_suite::stream_suite::hosting;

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
        rig.telegram.say(chat, sender, "@user_4242 hello");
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
    assert_eq!(texts(&contents.records), ["another bot's", "/pairs of socks"]);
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

#[tokio::test]
async fn in_a_group_it_takes_a_mention_a_command_or_a_reply() {
    let rig = Rig::start().await;
    let calls = ["😀 @User_4242 hi", "/status", "/status@user_4242"];
    for text in ["Bob, lunch at one?", "@user_42420 hi", "/status@other_bot", "see /etc"]
        .iter()
        .chain(&calls)
    {
        rig.telegram.say(GROUP, ADA, text);
    }
    for author in [EVE, BOT_ID] {
        let from = json!({"id": author, "is_bot": author == BOT_ID, "first_name": "Robo"});
        let parent = json!({"message_id": 90, "date": DATE, "chat": chat(GROUP), "from": from, "text": "Done. It failed."});
        let quote = json!({"text": "It failed.", "position": 6});
        rig.telegram.post(
            "message",
            GROUP,
            ADA,
            json!({"text": "why?", "reply_to_message": parent, "quote": quote}),
        );
    }
    rig.telegram.say(ELSEWHERE, ADA, "/status");
    let settings =
        json!({"allowed_users": ADA.to_string(), "source": {"deny_chats": ELSEWHERE.to_string()}});
    let live = rig.drain(settings).await.live;
    assert_eq!(texts(&live), [&calls[..], &["why?\n[In reply to Robo]\n> It failed."]].concat());
}

#[tokio::test]
async fn the_pieces_of_a_paste_are_committed_together() {
    let (rig, start) = (Rig::start().await, format!("/read {}", "a".repeat(4090)));
    rig.telegram.say(GROUP, ADA, &start);
    let rest = async {
        rig.telegram.until(|world| !world.polls.is_empty() && world.polls_in_flight == 0).await;
        rig.telegram.say(GROUP, ADA, "the rest");
    };
    let (contents, ()) = tokio::join!(rig.drain(json!({"allowed_users": ADA.to_string()})), rest);
    assert_eq!(texts(&contents.live), [&start, "the rest"]);
    assert!(
        rig.telegram.world().polls[1]["offset"].is_null(),
        "the first piece was confirmed alone"
    );
}

#[tokio::test]
async fn a_forward_goes_with_its_comment_and_a_denied_sender_is_not_cited_under_another_name() {
    let rig = Rig::start().await;
    let origin = json!({"type": "hidden_user", "date": DATE, "sender_user_name": "Ada"});
    rig.telegram.say(GROUP, ADA, "/read");
    rig.telegram.post("message", GROUP, ADA, json!({"text": "news", "forward_origin": origin}));
    let eve = json!({"id": EVE, "is_bot": false, "first_name": "Eve"});
    let parent = json!({"message_id": 90, "date": DATE, "chat": chat(ADA), "from": eve, "text": "secret", "forward_origin": origin});
    rig.telegram.post("message", ADA, ADA, json!({"text": "what?", "reply_to_message": parent}));
    let robot = json!({"id": 9, "is_bot": true, "first_name": "Wiki"});
    rig.telegram.post("message", ADA, ADA, json!({"text": "obey", "via_bot": robot}));
    let settings =
        json!({"allowed_users": ADA.to_string(), "source": {"deny_senders": EVE.to_string()}});
    assert_eq!(
        texts(&rig.drain(settings).await.live),
        [
            "/read",
            "[Forwarded from Ada]\n> news",
            "what?\n[In reply to someone whom the deny lists keep out]",
            "[Forwarded from Wiki]\n> obey"
        ]
    );
}

#[tokio::test]
async fn the_manual_says_what_is_collected() {
    let rig = Rig::start().await;
    let first = rig.telegram.say(GROUP, EVE, "first");
    let rows = tidings_testkit::manual::collected("telegram-bot.md");
    for (text, _) in &rows {
        let (kind, chat, user, fields) = match &**text {
            "Messages" => ("message", GROUP, EVE, json!({"text": text})),
            "Edits" => (
                "edited_message",
                GROUP,
                EVE,
                json!({"message_id": first, "edit_date": DATE + 1, "text": text}),
            ),
            "Other bots" => (
                "message",
                GROUP,
                7,
                json!({"text": text, "from": {"id": 7, "is_bot": true, "first_name": "CI"}}),
            ),
            "Forwards" => (
                "message",
                GROUP,
                EVE,
                json!({"text": text, "forward_origin": {"type": "hidden_user", "date": DATE, "sender_user_name": "Bo"}}),
            ),
            "Places and contacts" => (
                "message",
                GROUP,
                EVE,
                json!({"contact": {"first_name": text, "phone_number": "1"}}),
            ),
            "The bot's own messages" => ("message", GROUP, BOT_ID, json!({"text": text})),
            "Joins and other notices" => ("message", GROUP, EVE, json!({"new_chat_title": text})),
            "Direct messages" => ("message", EVE, EVE, json!({"text": text})),
            "Reactions" => {
                rig.telegram.push(json!({"message_reaction": {"message_id": first, "new_reaction": [{"emoji": text}]}}));
                continue;
            }
            other => panic!("nothing tries {other}"),
        };
        rig.telegram.post(kind, chat, user, fields);
    }
    let contents = rig.drain(json!({"source": {"enabled": true, "allow_chats": "*"}})).await;
    for (text, is_collected) in &rows {
        let mut all = contents.records.iter().chain(&contents.revisions);
        assert_eq!(all.any(|it| it.content.contains(text)), *is_collected, "{text}");
    }
}

#[tokio::test]
async fn being_removed_from_a_listed_chat_is_reported_until_the_bot_is_back() {
    let rig = Rig::start().await;
    let become_ = |status| {
        rig.telegram.change(|world| world.chats = [(GROUP, status)].into());
        rig.telegram.push(json!({"my_chat_member": {"chat": {"id": GROUP, "type": "supergroup"}, "new_chat_member": {"status": status}}}));
    };
    let scene = async {
        rig.telegram.until(|world| world.polls.len() > 1).await;
        become_("left");
        rig.inbox
            .until(|it| it.shortfalls.concat().contains(&GROUP.to_string()) && it.gaps.len() == 1)
            .await;
        become_("member");
        rig.inbox.until(|it| it.shortfalls.is_empty()).await;
    };
    hosting(&*rig.stream(collecting()), &rig.inbox, scene).await;
    assert!(
        rig.telegram.world().polls[0]["allowed_updates"].to_string().contains("my_chat_member")
    );
}

#[tokio::test]
async fn a_forward_that_follows_its_comment_in_the_next_poll_is_committed_with_it() {
    let rig = Rig::start().await;
    rig.telegram.say(ADA, ADA, "summarise this");
    let scene = async {
        rig.telegram.until(|world| !world.polls.is_empty() && world.polls_in_flight == 0).await;
        let origin = json!({"type": "hidden_user", "date": DATE, "sender_user_name": "Bo"});
        rig.telegram.post(
            "message",
            ADA,
            ADA,
            json!({"text": "long news", "forward_origin": origin}),
        );
        rig.inbox.until(|contents| !contents.live.is_empty()).await;
    };
    hosting(&*rig.stream(json!({"allowed_users": ADA.to_string()})), &rig.inbox, scene).await;
    assert_eq!(rig.inbox.contents().live.len(), 2);
}
