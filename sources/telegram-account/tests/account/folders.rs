//! `exclude_chats` and `monitored_folders`.

use grammers_tl_types::{enums, types};
use serde_json::json;
use tidings_core::{SourceConfig, SourceError};

use crate::{
    fake::{ADA, CHANNEL, GROUP, ME, SUPERGROUP},
    shapes::{self, CHANNEL_BASE, dialog, folder, input, muted},
    support::{Rig, config, synced},
};

const STRANGER: i64 = 3;
const BOT: i64 = 4;
const ALL: [i64; 6] = [ADA, STRANGER, BOT, GROUP, SUPERGROUP, CHANNEL];

/// The chats that are collected when each has a message, in the order of `ALL`.
async fn collected(rig: &Rig, folder: impl Into<enums::DialogFilter>) -> Vec<i64> {
    rig.telegram.with(|world| {
        let others =
            types::DialogFilter { contacts: true, groups: true, ..shapes::folder("Other") };
        world.folders = vec![enums::DialogFilter::Default, others.into(), folder.into()];
        world.users.push(shapes::user(STRANGER, "Eve"));
        let robo = shapes::user(BOT, "Robo");
        world.users.push(types::User { bot: true, bot_info_version: Some(1), ..robo });
    });
    let inbox = rig.inbox(json!({"monitored_folders": " work"})).await;
    ALL.iter().for_each(|&chat| drop(rig.telegram.say(chat, &chat.to_string())));
    let texts = synced(&inbox).await;
    ALL.into_iter().filter(|chat| texts.contains(&chat.to_string())).collect()
}

#[tokio::test]
async fn a_folder_takes_kinds_of_chat_with_exceptions() {
    let work = || folder("Work");
    for (rule, expected) in [
        (types::DialogFilter { contacts: true, ..work() }, vec![ADA]),
        (types::DialogFilter { non_contacts: true, ..work() }, vec![STRANGER]),
        (types::DialogFilter { bots: true, ..work() }, vec![BOT]),
        (types::DialogFilter { groups: true, ..work() }, vec![GROUP, SUPERGROUP]),
        (types::DialogFilter { broadcasts: true, ..work() }, vec![CHANNEL]),
        (
            types::DialogFilter {
                groups: true,
                pinned_peers: vec![input(CHANNEL)],
                include_peers: vec![input(STRANGER)],
                exclude_peers: vec![input(SUPERGROUP)],
                ..work()
            },
            vec![STRANGER, GROUP, CHANNEL],
        ),
    ] {
        assert_eq!(collected(&Rig::new().await, rule).await, expected);
    }
}

#[tokio::test]
async fn a_shared_folder_is_a_list() {
    let list = types::DialogFilterChatlist {
        has_my_invites: false,
        title_noanimate: false,
        id: 7,
        title: shapes::text("Work"),
        emoticon: None,
        color: None,
        pinned_peers: vec![input(CHANNEL)],
        include_peers: vec![input(GROUP)],
    };
    assert_eq!(collected(&Rig::new().await, list).await, [GROUP, CHANNEL]);
}

#[tokio::test]
async fn a_folder_can_leave_out_what_is_muted_read_or_archived() {
    let groups = || types::DialogFilter { groups: true, ..folder("Work") };
    let unmuted = || types::DialogFilter { exclude_muted: true, ..groups() };
    let unread = || types::DialogFilter { exclude_read: true, ..groups() };
    let unarchived = || types::DialogFilter { exclude_archived: true, ..groups() };
    let plain = || dialog(SUPERGROUP);
    let until = |time| types::Dialog { notify_settings: muted(Some(time)), ..plain() };
    let archived = || types::Dialog { folder_id: Some(1), ..plain() };
    for (case, (rule, state, by_default, is_in)) in [
        (unmuted(), plain(), None, true),
        (unmuted(), until(i32::MAX), None, false),
        (unmuted(), until(1000), None, true),
        (unmuted(), plain(), Some(i32::MAX), false),
        (unmuted(), until(0), Some(i32::MAX), true),
        (unmuted(), types::Dialog { unread_mentions_count: 1, ..until(i32::MAX) }, None, true),
        (unread(), plain(), None, false),
        (unread(), types::Dialog { unread_count: 1, ..plain() }, None, true),
        (unarchived(), plain(), None, true),
        (unarchived(), archived(), None, false),
        (
            types::DialogFilter { include_peers: vec![input(SUPERGROUP)], ..unarchived() },
            archived(),
            None,
            true,
        ),
    ]
    .into_iter()
    .enumerate()
    {
        let rig = Rig::new().await;
        rig.telegram.with(|world| {
            world.dialog_states.insert(SUPERGROUP, state);
            world.groups_muted_until = by_default;
        });
        assert_eq!(collected(&rig, rule).await.contains(&SUPERGROUP), is_in, "case {case}");
    }
}

#[tokio::test]
async fn a_folder_that_is_gone_stops_the_run_and_nothing_is_passed_by() {
    let rig = Rig::new().await;
    let called = |title| {
        let rule = types::DialogFilter {
            include_peers: vec![enums::InputPeer::PeerSelf],
            ..folder(title)
        };
        rig.telegram.with(|world| world.folders = vec![rule.into()]);
    };
    called("Notes");
    let inbox = rig.inbox(json!({"monitored_folders": ["Notes"]})).await;
    called("Jottings");
    rig.telegram.say(ME, "buy milk");
    let Err(SourceError::Fix { remedy, .. }) = inbox.sync().await else { panic!("it went on") };
    assert!(remedy.contains("Jottings"), "{remedy}");
    called("Notes");
    assert_eq!(synced(&inbox).await, ["buy milk"]);
}

#[tokio::test]
async fn an_excluded_chat_is_not_read_then_or_later() {
    let rig = Rig::new().await;
    let excluded = [ADA, GROUP, SUPERGROUP].map(|id| id.to_string());
    let inbox = rig.inbox(json!({"exclude_chats": excluded})).await;
    for chat in [ADA, GROUP, SUPERGROUP, CHANNEL] {
        rig.telegram.say(chat, &chat.to_string());
    }
    assert_eq!(synced(&inbox).await, [CHANNEL.to_string()]);
    assert!(!rig.telegram.take_calls().concat().contains(&excluded[2]));

    inbox.restart(rig.source(json!({}))).await;
    rig.telegram.say(SUPERGROUP, "now included");
    assert_eq!(synced(&inbox).await, ["now included"]);
}

#[tokio::test]
async fn an_excluded_group_stays_so_as_a_supergroup() {
    let rig = Rig::new().await;
    let inbox = rig.inbox(json!({"exclude_chats": GROUP.to_string()})).await;
    let upgraded = CHANNEL_BASE - 31;
    let migrated_to = Some(types::InputChannel { channel_id: 31, access_hash: 0 }.into());
    rig.telegram.with(|world| {
        world.chats.push(types::Chat { migrated_to, ..shapes::group(GROUP, "Family") }.into());
        world.log(GROUP, shapes::service_event(GROUP), false);
    });
    assert_eq!(inbox.sync().await.unwrap(), []);

    rig.telegram.with(|world| {
        world.chats.clear();
        world.join(upgraded, shapes::supergroup(upgraded, "Family"));
    });
    rig.telegram.say(upgraded, "private");
    rig.telegram.say(ADA, "hello");
    assert_eq!(synced(&inbox).await, ["hello"]);
}

#[tokio::test]
async fn an_excluded_group_stays_so_though_its_upgrade_fell_in_a_gap() {
    let rig = Rig::new().await;
    let inbox = rig.inbox(json!({"exclude_chats": GROUP.to_string()})).await;
    let upgraded = CHANNEL_BASE - 31;
    rig.telegram.with(|world| {
        world.too_long.push(0);
        world.log(GROUP, shapes::service_event(GROUP), false);
        world.join(upgraded, shapes::supergroup(upgraded, "Family"));
        world.log(upgraded, shapes::upgrade_event(upgraded, GROUP), false);
    });
    rig.telegram.say(upgraded, "private");
    assert_eq!(inbox.sync().await.unwrap(), []);

    rig.telegram.take_calls();
    rig.telegram.say(upgraded, "still private");
    assert_eq!(inbox.sync().await.unwrap(), []);
    assert_eq!(rig.telegram.take_calls(), ["updates.getDifference"]);
}

#[test]
fn a_name_is_no_chat_id() {
    let built = config(json!({"exclude_chats": "Family"})).build(&Rig::logged_out().setup());
    assert_eq!(built.err().unwrap().key, "exclude_chats");
}
