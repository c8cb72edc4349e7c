use std::time::Duration;

use serde_json::{Value, json};
use tidings_fake_slack::{ADA, BOB, BOT_ID, BOT_USER, DM, GROUP_DM, OPS, RANDOM};

use crate::support::{MENTION, Rig, over_http, texts, usual};

/// What each way in makes of the same traffic: Socket Mode, the Events API, and history.
async fn check(settings: Value, traffic: impl Fn(&Rig), live: &[&str], observed: &[&str]) {
    let socket = Rig::new(settings.clone()).await;
    let scene = async {
        traffic(&socket);
        socket.settled().await
    };
    let by_socket = socket.connected(scene).await;

    let http = Rig::new(over_http(settings.clone())).await;
    traffic(&http);

    let away = Rig::new(settings).await;
    away.start_and_stop().await;
    traffic(&away);

    for (way, contents) in
        [("socket", by_socket), ("http", http.settled().await), ("history", away.catch_up().await)]
    {
        assert_eq!(texts(&contents.live), live, "live, by {way}");
        assert_eq!(texts(&contents.records), observed, "observed, by {way}");
    }
}

#[tokio::test]
async fn every_row_of_the_table() {
    let (said, none) = (&["@tidings hello"][..], &[][..]);
    for (user, channel, include, live, observed) in [
        (ADA, RANDOM, false, said, none),
        (ADA, RANDOM, true, said, none),
        (ADA, OPS, false, said, none),
        (ADA, OPS, true, said, said),
        (BOB, OPS, false, none, said),
        (BOB, OPS, true, none, said),
        (BOB, RANDOM, false, none, none),
        (BOB, RANDOM, true, none, none),
    ] {
        let mut settings = usual();
        settings["source"]["include_handled_messages"] = include.into();
        check(settings, |rig| drop(rig.slack.post(channel, user, MENTION)), live, observed).await;
    }
}

#[tokio::test]
async fn a_thread_is_live_from_an_accepted_mention_on() {
    let traffic = |Rig { slack, .. }: &Rig| {
        let thread = slack.post(OPS, ADA, "parent");
        slack.reply(OPS, &thread, BOB, "<@U0BOT> refused");
        slack.reply(OPS, &thread, ADA, "before");
        slack.reply(OPS, &thread, ADA, MENTION);
        slack.reply(OPS, &thread, ADA, "after");
        slack.reply(OPS, &thread, BOB, "bystander");
        slack.post(OPS, ADA, "&lt;@U0BOT&gt; elsewhere");
        let own = slack.post(RANDOM, ADA, "<@U0BOT|tidings> opens");
        slack.reply(RANDOM, &own, ADA, "goes on");
    };
    let live =
        ["@tidings hello\n[In reply to Ada]\n> parent", "after", "@tidings opens", "goes on"];
    let observed = ["parent", "@tidings refused", "before", "bystander", "<@U0BOT> elsewhere"];
    check(usual(), traffic, &live, &observed).await;
}

#[tokio::test]
async fn direct_messages_and_notices_are_never_collected_and_apps_are_never_live() {
    let source = json!({"enabled": true, "allow_channels": "*", "include_handled_messages": true});
    let traffic = |Rig { slack, .. }: &Rig| {
        slack.post(DM, ADA, "direct");
        slack.post(DM, BOB, "refused");
        slack.post(GROUP_DM, ADA, "among ourselves");
        slack.post(GROUP_DM, ADA, MENTION);
        for message in [
            json!({"user": BOT_USER, "bot_id": BOT_ID, "text": MENTION}),
            json!({"user": ADA, "bot_id": "B0OTHER", "text": "<@U0BOT> through an app"}),
            json!({"user": ADA, "subtype": "bot_message", "text": MENTION}),
            json!({"user": "USLACKBOT", "text": "Reminder"}),
            json!({"user": ADA, "subtype": "channel_join", "text": MENTION}),
            json!({"user": ADA, "subtype": "new_next_year", "text": MENTION}),
            json!({"user": ADA, "text": ""}),
            json!({"user": ADA, "text": ["malformed"]}),
            json!({"text": "by nobody"}),
        ] {
            slack.with(|world| world.post(OPS, message));
        }
    };
    let settings = json!({"allow_users": ADA, "source": source});
    check(
        settings,
        traffic,
        &["direct", "@tidings hello", "@tidings through an app"],
        &["@tidings through an app", "@tidings hello", "Reminder"],
    )
    .await;
}

#[tokio::test]
async fn names_grant_and_deny() {
    let source = json!({
        "enabled": true, "allow_channels": ["#OPS", "r*"], "deny_channels": "random",
        "deny_senders": "@Bob",
    });
    let traffic = |Rig { slack, .. }: &Rig| {
        slack.post(OPS, ADA, "kept");
        slack.post(OPS, BOB, MENTION);
        slack.post(OPS, "U0UNKNOWN", "could be bob");
        slack.post(RANDOM, ADA, "denied");
        slack.post(RANDOM, ADA, MENTION);
        let thread = slack.post(OPS, ADA, MENTION);
        slack.reply(OPS, &thread, ADA, "and more");
    };
    let settings = json!({"allow_users": "ada@example.net", "source": source});
    check(settings, traffic, &["@tidings hello", "and more"], &["kept"]).await;
}

#[tokio::test]
async fn a_late_retry_does_not_end_a_thread_early() {
    let rig = Rig::new(over_http(usual())).await;
    let mention = rig.slack.with(|world| world.write(OPS, json!({"user": ADA, "text": MENTION})));
    for text in ["one", "two"] {
        rig.slack.with(|world| world.emit(&mention));
        rig.clock.advance(Duration::from_hours(20));
        rig.slack.reply(OPS, mention["ts"].as_str().unwrap(), ADA, text);
        rig.settled().await;
    }
    assert_eq!(texts(&rig.inbox.contents().live), ["@tidings hello", "one", "two"]);
}

#[tokio::test]
async fn the_manual_says_what_is_collected() {
    let rig = Rig::new(json!({"source": {"enabled": true, "allow_channels": "*"}})).await;
    let scene = async {
        let first = rig.slack.post(OPS, BOB, "first");
        for (text, is_collected) in &tidings_testkit::manual::collected("slack.md") {
            rig.slack.with(|world| { let event = match &**text {
"Messages" => world.write(OPS, json!({"user": BOB, "text": text})),
"Replies in threads" => world.write(OPS, json!({"user": BOB, "text": text, "thread_ts": first})),
"Edits" => world.edit(OPS, &first, text),
"Bots and apps" => world.write(OPS, json!({"subtype": "bot_message", "bot_id": "B0CI", "text": text})),
"Forwards" => world.write(OPS, json!({"user": BOB, "attachments": [{"is_share": true, "author_id": ADA, "text": text}]})),
"Files" => world.write(OPS, json!({"user": BOB, "subtype": "file_share", "files": [{"name": text}]})),
"Reactions" => json!({"type": "reaction_added", "user": BOB, "reaction": text, "item": {"channel": OPS, "ts": first}}),
"The bot's own messages" => world.write(OPS, json!({"user": BOT_USER, "text": text})),
"Joins and other notices" => world.write(OPS, json!({"user": BOB, "subtype": "channel_join", "text": text})),
"Direct messages" => world.write(DM, json!({"user": BOB, "text": text})),
other => panic!("nothing tries {other}"), }; world.emit(&event); });
            let contents = rig.settled().await;
            let is_there = |it: &tidings_core::Record| it.content.contains(text);
            assert_eq!(
                contents.records.iter().chain(&contents.revisions).any(is_there),
                *is_collected,
                "{text}"
            );
        }
    };
    rig.connected(scene).await;
    assert_eq!(
        rig.inbox.contents().skipped,
        [
            "of the bot's own",
            "about joins, previews and the like",
            "sent directly, and not for the live route"
        ]
    );
}
