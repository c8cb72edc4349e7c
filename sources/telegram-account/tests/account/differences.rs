//! The state that private chats and basic groups share, and what goes wrong with any request.

use std::time::Duration;

use serde_json::{Value, json};
use tidings_core::{SourceConfig, SourceError};
use tidings_suite::Inbox;
use tokio::{io::AsyncReadExt, net::TcpListener, time::Instant};

use crate::{
    fake::{ADA, CHANNEL, CODE, GROUP, PHONE, SUPERGROUP},
    support::{Rig, config, contents, synced},
};

#[tokio::test]
async fn the_first_run_takes_a_baseline_and_a_quiet_one_costs_one_request() {
    let rig = Rig::new().await;
    for chat in [ADA, GROUP, SUPERGROUP, CHANNEL] {
        rig.telegram.say(chat, "old");
    }
    let inbox = rig.inbox(json!({})).await;
    assert_eq!(inbox.sync().await.unwrap(), []);
    assert_eq!(rig.telegram.take_calls(), ["updates.getDifference"]);
    for chat in [ADA, GROUP, SUPERGROUP, CHANNEL] {
        rig.telegram.say(chat, "new");
    }
    assert_eq!(synced(&inbox).await, ["new"; 4]);
    assert_eq!(rig.telegram.with(|world| world.open_lines), 0);
}

#[tokio::test]
async fn a_restart_in_the_middle_of_a_long_reply_loses_none_of_it() {
    let rig = Rig::new().await;
    let inbox = rig.inbox(json!({})).await;
    let texts: Vec<String> = (0..10).map(|n| n.to_string()).collect();
    texts.iter().for_each(|text| drop(rig.telegram.say(ADA, text)));

    let first = rig.source(json!({})).fetch(inbox.contents().cursor.as_deref(), 4).await.unwrap();
    assert_eq!(contents(&first.records), texts[..4]);
    inbox.set_cursor(first.cursor.as_deref());
    assert_eq!(synced(&inbox).await, texts);
}

#[tokio::test]
async fn a_difference_that_is_too_long_is_a_gap_and_spares_the_channels() {
    let rig = Rig::new().await;
    let inbox = rig.inbox(json!({})).await;
    rig.telegram.say(ADA, "lost");
    rig.telegram.say(SUPERGROUP, "kept");
    rig.telegram.with(|world| world.too_long.push(0));
    assert_eq!(synced(&inbox).await, ["kept"]);
    let [gap] = &inbox.contents().gaps[..] else { panic!("not one gap") };
    assert!(gap.contains("private chats and basic groups since 2026-03-14T09:30:00Z"), "{gap}");

    rig.telegram.with(|world| world.too_long.clear());
    rig.telegram.say(ADA, "next");
    assert_eq!(synced(&inbox).await, ["next"]);
}

#[tokio::test]
async fn a_position_that_telegram_has_forgotten_is_a_gap() {
    let rig = Rig::new().await;
    let inbox = rig.inbox(json!({})).await;
    rig.telegram.say(ADA, "lost");
    rig.telegram.refuse("getDifference", 400, "PERSISTENT_TIMESTAMP_INVALID");
    // It is refused from the new position too, which must not become a loop.
    assert!(matches!(inbox.sync().await, Err(SourceError::Retry(_))));
    assert_eq!(inbox.contents().gaps.len(), 1);
    rig.telegram.with(|world| world.refusals.clear());
    rig.telegram.say(ADA, "next");
    assert_eq!(synced(&inbox).await, ["next"]);
}

#[tokio::test(start_paused = true)]
async fn a_short_flood_wait_is_sat_out_once_and_a_long_one_is_left_to_the_host() {
    let rig = Rig::new().await;
    let inbox = rig.inbox(json!({})).await;
    for (name, seconds, calls, sat_out) in
        [("FLOOD_WAIT_7", 7, 2, 7), ("FLOOD_WAIT_900", 900, 1, 0)]
    {
        rig.telegram.with(|world| world.refusals = vec![("getDifference".into(), 420, name)]);
        let started = Instant::now();
        let Err(SourceError::Wait { wait, .. }) = inbox.sync().await else { panic!("no wait") };
        assert_eq!((wait, rig.telegram.take_calls().len()), (Duration::from_secs(seconds), calls));
        assert_eq!(started.elapsed().as_secs(), sat_out);
    }
}

#[tokio::test]
async fn an_ended_login_says_what_to_do_and_a_new_one_goes_on_from_the_cursor() {
    let rig = Rig::new().await;
    let inbox = rig.inbox(json!({})).await;
    rig.telegram.say(ADA, "meanwhile");
    for (code, name) in [(401, "SESSION_REVOKED"), (406, "AUTH_KEY_DUPLICATED")] {
        rig.telegram.with(|world| world.refusals = vec![("updates.".into(), code, name)]);
        let Err(SourceError::Fix { cause, remedy }) = inbox.sync().await else { panic!("{name}") };
        assert!(cause.contains(name) && remedy.ends_with("tidings login telegram"), "{remedy}");
    }
    rig.telegram.with(|world| (world.refusals, world.devices) = (Vec::new(), Vec::new()));
    rig.log_in(&[PHONE, CODE]).await.unwrap();
    assert_eq!(synced(&inbox).await, ["meanwhile"]);
}

#[tokio::test]
async fn another_account_starts_with_a_baseline_of_its_own() {
    let rig = Rig::new().await;
    let inbox = rig.inbox(json!({})).await;
    rig.telegram.say(GROUP, "before");
    rig.telegram.with(|world| world.owner = ADA);
    rig.log_in(&[PHONE, CODE]).await.unwrap();
    assert_eq!(inbox.sync().await.unwrap(), []);
    rig.telegram.say(GROUP, "after");
    assert_eq!(synced(&inbox).await, ["after"]);
}

#[tokio::test]
async fn the_bare_state_is_a_cursor() {
    let rig = Rig::new().await;
    let date = rig.telegram.say(SUPERGROUP, "old").date + 1;
    rig.telegram.say(ADA, "private");
    rig.telegram.say(SUPERGROUP, "shared");
    let (source, cursor) =
        (rig.source(json!({})), json!({"pts": 0, "qts": 0, "date": date, "seq": 0}));
    assert_eq!(source.validate_cursor(&cursor.to_string()), Ok(()));
    assert!(source.validate_cursor("17").unwrap_err().contains("pts, qts, date and seq"));

    let inbox = Inbox::new(source, 50);
    inbox.set_cursor(Some(&cursor.to_string()));
    assert_eq!(synced(&inbox).await, ["private", "shared"]);
    let moved: Value = serde_json::from_str(&inbox.contents().cursor.unwrap()).unwrap();
    assert_eq!(moved["pts"], 1);
}

#[tokio::test]
async fn the_real_connection_takes_the_saved_key_to_the_address_that_is_set() {
    let rig = Rig::new().await;
    let server = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let settings = json!({"server_address": server.local_addr().unwrap()});
    let source = config(settings).build(&rig.setup()).unwrap().pull.unwrap();
    let hanging_up = async {
        let mut head = [0; 16];
        server.accept().await.unwrap().0.read_exact(&mut head).await.unwrap();
        head
    };
    let (outcome, head) = tokio::join!(source.rehearse(None), hanging_up);
    // After a packet's length and number comes its key's id, which is 0 in a key exchange.
    assert_ne!(head[8..], [0; 8]);
    let Err(SourceError::Retry(cause)) = outcome else { panic!("{outcome:?}") };
    assert!(cause.starts_with("no answer from Telegram"), "{cause}");
}
