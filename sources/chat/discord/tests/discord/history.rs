use std::time::Duration;

use serde_json::json;
use tidings_core::{Clock, SourceError};
use tidings_fake_discord::{ADA, EVE, GENERAL, RANDOM, SERVER};
use tidings_testkit::fake_http::Reply;

use crate::support::{NONE, Rig, collecting, mention, texts};

const HOUR: Duration = Duration::from_hours(1);

/// One that has connected before, and whose session is over.
async fn away() -> Rig {
    let rig = Rig::start().await;
    rig.sync().await;
    rig.stay_away(HOUR).await;
    rig
}

fn pages_read(rig: &Rig) -> usize {
    rig.discord.take_paths().iter().filter(|path| path.ends_with("/messages")).count()
}

#[tokio::test]
async fn nothing_from_before_the_first_connection_or_the_invitation_is_taken() {
    let rig = Rig::start().await;
    rig.discord.post(GENERAL, ADA, &mention("before the first connection"));
    rig.clock.advance(HOUR);
    rig.sync().await;
    rig.stay_away(HOUR).await;
    rig.discord.post(GENERAL, EVE, "before the invitation");
    rig.clock.advance(HOUR);
    rig.discord.with(|world| world.joined_at = rig.clock.now());
    rig.discord.post(GENERAL, EVE, "welcome");
    let contents = rig.sync().await;
    assert_eq!((texts(&contents.records), texts(&contents.live)), (vec!["welcome"], vec![]));
}

#[tokio::test]
async fn a_catch_up_that_fails_is_owed_and_holds_up_no_other_channel() {
    let rig = away().await;
    let written: Vec<_> = (0..250).map(|n| n.to_string()).collect();
    written.iter().for_each(|text| _ = rig.discord.post(GENERAL, EVE, text));
    let limited = Reply::json(429, &json!({"retry_after": 0}));
    // A proxy's refusal does not mean that the channel is closed.
    let blocked = Reply::new(403, "<html>");
    rig.discord.with(|world| world.message_faults = [Some(limited), None, Some(blocked)].into());
    rig.discord.post(RANDOM, ADA, &mention("elsewhere"));
    let contents = rig.sync().await;
    assert_eq!((contents.records.len(), contents.live.len()), (100, 1));
    assert_eq!(contents.shortfalls, [format!("the history of {GENERAL} cannot be fetched yet")]);

    let contents = rig.sync().await;
    assert_eq!(
        (texts(&contents.records), contents.shortfalls.len()),
        (written.iter().map(|it| &**it).collect(), 0)
    );
    assert_eq!((contents.repeats, contents.gaps.len()), (0, 0));
    assert_eq!(rig.discord.with(|world| world.identifies), 2);
}

#[tokio::test]
async fn a_long_rate_limit_is_left_to_the_host() {
    let rig = away().await;
    rig.discord.post(GENERAL, EVE, "patience");
    let limited = Reply::new(429, "<html>").header("retry-after", 3600);
    rig.discord.with(|world| world.message_faults = [Some(limited)].into());
    assert!(matches!(rig.run().await, Err(SourceError::Wait { wait: HOUR, .. })));
    assert_eq!(texts(&rig.sync().await.records), ["patience"]);
}

#[tokio::test]
async fn only_channels_with_news_that_could_be_taken_are_read() {
    let rig = Rig::with(collecting(json!({"allow_channels": GENERAL.to_string()}))).await;
    rig.sync().await;
    rig.discord.post(GENERAL, EVE, "heard already");
    rig.sync().await;
    rig.stay_away(HOUR).await;
    rig.discord.post(RANDOM, EVE, "not collected");
    rig.sync().await;
    assert_eq!(pages_read(&rig), 0);
}

#[tokio::test]
async fn threads_are_read_though_they_were_archived_meanwhile() {
    let rig = away().await;
    for n in 0..103 {
        let thread = rig.discord.with(|world| world.open_thread(GENERAL, "a question"));
        rig.discord.post(thread, EVE, "anyone?");
        rig.clock.advance(Duration::from_secs(1));
        if n > 0 {
            rig.discord.with(|world| world.archive(thread));
        }
    }
    assert_eq!(rig.sync().await.records.len(), 103);
}

#[tokio::test]
async fn direct_messages_are_found_by_their_users() {
    let unknown = "1200000000000000999";
    let rig = Rig::with(json!({"allow_users": [ADA.to_string(), unknown, "*"]})).await;
    rig.sync().await;
    let write = |user, text| rig.discord.post(rig.discord.with(|it| it.direct(user)), user, text);
    write(EVE, "hello");
    rig.sync().await;
    rig.stay_away(HOUR).await;
    write(ADA, "listed");
    write(EVE, "known");
    assert_eq!(texts(&rig.sync().await.live), ["hello", "listed", "known"]);
}

#[tokio::test]
async fn history_that_is_kept_back_is_reported_once() {
    for (is_hidden, reason) in [(true, "Missing Access"), (false, "Read Message History")] {
        let rig = away().await;
        for channel in [GENERAL, RANDOM] {
            rig.discord.with(|world| {
                let closed = if is_hidden { &mut world.hidden } else { &mut world.without_history };
                closed.insert(channel);
            });
            rig.discord.post(channel, EVE, "out of reach");
        }
        rig.sync().await;
        rig.stay_away(HOUR).await;
        let contents = rig.sync().await;
        assert_eq!(texts(&contents.records), NONE);
        let is_right = |gap: &str| gap.contains(reason) && gap.contains(&GENERAL.to_string());
        assert!(matches!(&contents.gaps[..], [gap] if is_right(gap)), "{:?}", contents.gaps);
    }
}

#[tokio::test]
async fn an_absence_of_over_thirty_days_is_reported() {
    let rig = Rig::start().await;
    rig.sync().await;
    rig.clock.advance(HOUR);
    rig.discord.post(GENERAL, EVE, "too old");
    rig.clock.advance(2 * HOUR);
    rig.discord.post(GENERAL, EVE, "within reach");
    rig.stay_away(719 * HOUR).await;
    let contents = rig.sync().await;
    assert_eq!(texts(&contents.records), ["within reach"]);
    let span = "from 2026-03-14T09:30:00Z to 2026-03-14T11:30:00Z";
    assert!(matches!(&contents.gaps[..], [gap] if gap.contains(span)), "{:?}", contents.gaps);
}

#[tokio::test]
async fn a_quiet_month_is_no_absence() {
    let rig = Rig::start().await;
    let quiet = async {
        rig.inbox.until(|contents| contents.signs_of_life > 0).await;
        rig.discord.post(GENERAL, EVE, "the last word");
        rig.inbox.until(|contents| contents.records.len() == 1).await;
        let before = rig.inbox.contents().signs_of_life;
        rig.clock.advance(800 * HOUR);
        rig.inbox.until(|contents| contents.signs_of_life > before).await;
    };
    rig.hosting(quiet).await;
    rig.stay_away(HOUR).await;
    assert_eq!(rig.sync().await.gaps, NONE);
}

#[tokio::test]
async fn a_server_that_cannot_be_caught_up_on_is_reported() {
    let rig = Rig::start().await;
    rig.sync().await;
    let odd = json!({"id": SERVER.to_string(), "channels": [{"type": "text"}]});
    rig.discord.with(|world| world.dispatch("GUILD_CREATE", &odd));
    rig.discord.post(GENERAL, EVE, "later");
    let contents = rig.sync().await;
    assert_eq!((texts(&contents.records), contents.gaps.len()), (vec!["later"], 1));
}

#[tokio::test]
async fn a_listed_channel_that_is_hidden_or_left_is_reported_until_it_is_back() {
    let rig = Rig::start().await;
    assert_eq!(rig.sync().await.shortfalls, NONE);
    let scene = async {
        rig.discord.with(|world| {
            world.hidden.insert(GENERAL);
            world.rename(GENERAL, "___hidden___");
        });
        rig.inbox
            .until(|contents| contents.shortfalls.concat().contains(&GENERAL.to_string()))
            .await;
        rig.discord.with(|world| {
            world.hidden.clear();
            world.rename(GENERAL, "general");
        });
        rig.inbox.until(|contents| contents.shortfalls.is_empty()).await;
    };
    rig.hosting(scene).await;

    let rig = Rig::with(collecting(json!({"allow_channels": "*"}))).await;
    rig.sync().await;
    for unavailable in [true, false] {
        rig.discord.with(|world| {
            world.dispatch(
                "GUILD_DELETE",
                &json!({"id": SERVER.to_string(), "unavailable": unavailable}),
            )
        });
        assert_eq!(rig.sync().await.gaps.len(), usize::from(!unavailable));
    }
}
