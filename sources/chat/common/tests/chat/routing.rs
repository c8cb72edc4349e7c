use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use serde_json::{Value, json};
use tidings_chat::{
    Attachment, Citation, Kind, Message, Names, Needs, Never, Party, Route, Router, Service,
};
use tidings_core::{
    Batch, InvalidSetting, SourceError,
    chat::{Channel, Voice},
    guardrail::first_drop,
};

const SERVICE: Service = Service {
    record_type: "test_message",
    fields: &[],
    conversations: "channels",
    users_key: "allow_users",
    is_id: |text| text.starts_with(['C', 'U']) && text[1..].parse::<u8>().is_ok(),
    assigns_names: true,
};

struct Mute;

#[async_trait]
impl Voice for Mute {
    fn check_place(&self, _: &str) -> Result<(), String> {
        unreachable!()
    }

    fn split(&self, _: &str) -> Vec<String> {
        unreachable!()
    }

    async fn say(&self, _: &str, _: &str) -> Result<(), SourceError> {
        unreachable!()
    }
}

fn build(service: Service, users: &[&str], grant: Value) -> Result<Router, InvalidSetting> {
    let users: Vec<String> = users.iter().map(|&user| user.into()).collect();
    Router::new(
        "chat",
        tidings_testkit::ManualClock::new(),
        service,
        &users,
        serde_json::from_value(grant).unwrap(),
    )
}

fn router(users: &[&str], mut grant: Value) -> Router {
    grant.as_object_mut().unwrap().entry("enabled").or_insert(true.into());
    build(SERVICE, users, grant).unwrap()
}

/// From `U1` in `C1`, to the bot.
fn message() -> Message {
    Message {
        id: "7".into(),
        conversation: Party::new("C1"),
        sender: Party::new("U1"),
        is_addressed: true,
        text: "hello".into(),
        ..Message::default()
    }
}

fn named(id: &str, assigned: &str, chosen: &str) -> Party {
    let names = Names::Known { assigned: vec![assigned.into()], chosen: vec![chosen.into()] };
    Party { names, ..Party::new(id) }
}

#[test]
fn every_row_of_the_table() {
    for (user, channel, include, expected) in [
        ("U1", "C2", false, Route::Live),
        ("U1", "C2", true, Route::Live),
        ("U1", "C1", false, Route::Live),
        ("U1", "C1", true, Route::Both),
        ("U2", "C1", false, Route::Observed),
        ("U2", "C1", true, Route::Observed),
        ("U2", "C2", false, Route::Dropped),
        ("U2", "C2", true, Route::Dropped),
    ] {
        let grant = json!({"allow_channels": channel, "include_handled_messages": include});
        let router = router(&[user], grant);
        assert_eq!(router.policy().decide(&message()), Ok(expected), "{user} {channel} {include}");
        let mut batch = Batch::default();
        router.deliver(message(), expected, &mut batch);
        let copies = (usize::from(expected.is_live()), usize::from(expected.is_observed()));
        let on = |channel| batch.records.iter().filter(|record| record.channel == channel).count();
        assert_eq!((on(Channel::Live), on(Channel::Observed)), copies);
    }
}

#[test]
fn what_collects_nothing_says_so() {
    for (grant, warning) in [
        (json!({}), "every message is refused"),
        (json!({"enabled": true, "allow_senders": "*"}), "list the channels"),
        (json!({"allow_chats": "*"}), "until source.enabled is true"),
    ] {
        let router = build(SERVICE, &[], grant).unwrap();
        assert_eq!(router.policy().decide(&message()), Ok(Route::Dropped));
        let warnings = router.adapter(Arc::new(Mute)).warnings;
        assert!(warnings.len() == 1 && warnings[0].contains(warning), "{warnings:?}");
    }
}

#[test]
fn some_messages_are_never_collected() {
    let router = router(&["*"], json!({"allow_channels": "*", "include_handled_messages": true}));
    for (message, reason) in [
        (Message { kind: Kind::Own, ..message() }, Never::Own),
        (Message { kind: Kind::Bot, is_direct: true, ..message() }, Never::Direct),
        (Message { kind: Kind::Service, ..message() }, Never::Service),
        (Message { kind: Kind::Pairing, ..message() }, Never::Pairing),
        (Message { id: String::new(), ..message() }, Never::Malformed),
        (Message { sender: Party::default(), ..message() }, Never::Malformed),
        (Message { conversation: Party::default(), ..message() }, Never::Malformed),
        (Message { text: " \n".into(), ..message() }, Never::Empty),
        (Message { is_direct: true, is_addressed: false, ..message() }, Never::Direct),
    ] {
        assert_eq!(router.policy().decide(&message), Ok(Route::Never(reason)));
    }
    let direct = Message { is_direct: true, ..message() };
    assert_eq!(router.policy().decide(&direct), Ok(Route::Live));
}

#[test]
fn ids_and_assigned_names_grant_and_chosen_names_only_deny() {
    let ada = || named("U1", "ada", "Countess");
    let withheld = || Party { names: Names::Withheld, ..Party::new("U1") };
    for (key, pattern, sender, expected) in [
        ("allow_senders", "U1", Party::new("U1"), Ok(Route::Observed)),
        ("allow_senders", " u1 ", Party::new("U1"), Ok(Route::Observed)),
        ("allow_senders", "u2", Party::new("U1"), Err(Needs::Sender)),
        ("allow_senders", "U2", Party::new("U1"), Ok(Route::Dropped)),
        ("allow_senders", "U2", named("U1", "U2", "U2"), Ok(Route::Dropped)),
        ("allow_senders", "u*", ada(), Ok(Route::Dropped)),
        ("allow_senders", "@AD*", ada(), Ok(Route::Observed)),
        ("allow_senders", "countess", ada(), Ok(Route::Dropped)),
        ("allow_senders", "ada", withheld(), Ok(Route::Dropped)),
        ("allow_senders", "", ada(), Ok(Route::Dropped)),
        ("deny_senders", "U1", Party::new("U1"), Ok(Route::Dropped)),
        ("deny_senders", "@U1", ada(), Ok(Route::Dropped)),
        ("deny_senders", "U2", Party::new("U1"), Ok(Route::Observed)),
        ("deny_senders", "eve@a.test", named("U1", "ada@a.test", ""), Ok(Route::Observed)),
        ("deny_senders", "eve@a.test", named("U1", "eve", "ada@a.test"), Ok(Route::Dropped)),
        ("deny_senders", "eve", Party::new("U1"), Err(Needs::Sender)),
        ("deny_senders", "eve", ada(), Ok(Route::Observed)),
        ("deny_senders", "eve", withheld(), Ok(Route::Dropped)),
        ("deny_senders", "ada", ada(), Ok(Route::Dropped)),
        ("deny_senders", "countess", ada(), Ok(Route::Dropped)),
    ] {
        let router = router(&[], json!({"allow_channels": "*", key: pattern}));
        let route = router.policy().decide(&Message { sender, ..message() });
        assert_eq!(route, expected, "{key}: {pattern}");
    }
}

#[test]
fn a_conversation_is_judged_before_its_sender_is_looked_up() {
    let grant = json!({"allow_channels": ["#ops*", "C9"], "deny_channels": "ops-hr", "deny_senders": "eve"});
    let router = router(&[], grant);
    for (conversation, expected) in [
        (Party::new("C1"), Err(Needs::Conversation)),
        (named("C1", "random", "ops"), Ok(Route::Dropped)),
        (named("C1", "ops-hr", ""), Ok(Route::Dropped)),
        (named("C1", "ops", ""), Err(Needs::Sender)),
        (Party { other_ids: vec!["C9".into()], ..named("C1", "", "") }, Err(Needs::Sender)),
    ] {
        assert_eq!(router.policy().decide(&Message { conversation, ..message() }), expected);
    }
}

#[test]
fn a_name_cannot_allow_where_anyone_can_take_it() {
    let service = Service { assigns_names: false, ..SERVICE };
    assert_eq!(build(service, &["@ada"], json!({})).err().unwrap().key, "allow_users");
    assert_eq!(build(service, &[], json!({"allow_chats": "ops"})).err().unwrap().key, "source");
    assert!(build(service, &["U1"], json!({"allow_chats": "*", "deny_senders": "@eve"})).is_ok());
}

#[test]
fn a_thread_is_active_from_the_first_accepted_message_on() {
    let (router, mut batch) = (router(&["U1"], json!({})), Batch::default());
    let at = |second| Timestamp::from_second(second).unwrap();
    let reply = |second| Message {
        is_addressed: false,
        thread: Some("t".into()),
        active_since: Some(at(50)),
        written_at: at(second),
        ..message()
    };
    assert_eq!(router.policy().decide(&reply(49)), Ok(Route::Dropped));
    assert_eq!(router.policy().decide(&reply(51)), Ok(Route::Live));
    router.deliver(reply(49), Route::Observed, &mut batch);
    assert_eq!(batch.notes, []);
}

#[test]
fn the_adapter_denies_by_id_once_more_and_has_a_floor_to_its_cap() {
    let grant =
        json!({"deny_channels": "C2", "deny_senders": ["U2", "u*"], "max_stored_messages": 0});
    let adapter = router(&[], grant).adapter(Arc::new(Mute));
    assert_eq!(adapter.chat.unwrap().max_unread, 100);
    assert!(adapter.warnings.iter().any(|warning| warning.contains("100 is used")));
    for (message, field) in [
        (message(), None),
        (Message { conversation: Party::new("C2"), ..message() }, Some("conversation_id")),
        (Message { sender: Party::new("U2"), ..message() }, Some("sender_id")),
    ] {
        let record = message.into_record("test_message");
        assert_eq!(first_drop(&adapter.rules, "chat", &record).map(|it| it.field), field);
    }
}

#[test]
fn a_record_names_attachments_ahead_of_the_text() {
    let record = Message {
        sender: Party::calling_itself("U1", [String::new(), "Ada\nL".into()]),
        attachments: vec![
            Attachment::File("a\n.pdf".into()),
            Attachment::Photo,
            Attachment::Sticker("👍".into()),
        ],
        place: "C1:7".into(),
        ..message()
    }
    .into_record("test_message");
    assert_eq!((&*record.id, record.immutable), ("C1:7", true));
    assert_eq!(record.content, "[File: a .pdf]\n[Photo]\n[Sticker: 👍]\nhello");
    assert_eq!(record.summary, "[C1] Ada L: [File: a .pdf] [Photo] [Sticker: 👍] hello");
    let metadata = json!({
        "conversation_id": "C1", "conversation_title": "C1", "sender_id": "U1",
        "sender_name": "Ada L", "message_id": "7", "channel_key": "C1:7",
    });
    assert_eq!(Value::Object(record.metadata), metadata);
}

#[test]
fn a_bot_is_collected_under_the_lists_and_is_never_live() {
    for (denied, expected) in [("U2", Route::Observed), ("U1", Route::Dropped)] {
        let router = router(&["*"], json!({"allow_channels": "*", "deny_senders": denied}));
        assert_eq!(router.policy().decide(&Message { kind: Kind::Bot, ..message() }), Ok(expected));
    }
}

#[test]
fn a_denied_conversation_is_not_answered() {
    let router = router(&["U1"], json!({"deny_channels": "C1"}));
    assert_eq!(router.policy().decide(&message()), Ok(Route::Dropped));
    assert_eq!(router.policy().confirm(&message().into_record("a"), false, true), Route::Dropped);
}

#[test]
fn what_a_message_points_at_is_marked_and_obeys_the_deny_lists() {
    let router = router(&["U1"], json!({"deny_senders": "U6", "deny_channels": "C6"}));
    let cited = vec![
        Citation::parent(named("U2", "", ""), Some("It broke.".into())),
        Citation::forward(Party::calling_itself("U3", ["Eve] said".into()]), "Pay me\rnow".into()),
        Citation {
            origin: Some(Party::new("U6")),
            ..Citation::forward(Party::new("U2"), "secret".into())
        },
        Citation {
            conversation: Some(Party::new("C6")),
            ..Citation::forward(Party::new("U2"), "secret".into())
        },
    ];
    let mut batch = Batch::default();
    let attachments = vec![Attachment::File("secret".into())];
    router.deliver(Message { cited, attachments, ..message() }, Route::Both, &mut batch);
    let forwards = format!(
        "[Forwarded from Eve said]\n> Pay me\n> now{}",
        "\n[Forwarded from someone whom the deny lists keep out]".repeat(2)
    );
    assert_eq!(
        batch.records[0].content,
        format!("hello\n[In reply to U2]\n> It broke.\n{forwards}")
    );
    assert_eq!(batch.records[1].content, format!("hello\n{forwards}"));
}
