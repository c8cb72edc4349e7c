//! What happens while the AppView does not answer.

use serde_json::json;
use tidings_fake_bluesky::{AGENT, Service};

use crate::support::{ADA, BOB, EVE, Rig, parked};

#[tokio::test]
async fn a_post_that_needs_no_test_arrives_without_context() {
    let rig = Rig::with(json!({"require_agent_participation": true, "agent_did": AGENT})).await;
    let own = rig.sky.post(AGENT, "mine");
    rig.sky.set_appview(Service::Failing(502));
    let reply = rig.hear(|sky| sky.reply(BOB, &own, "yours")).await;
    let record = rig.record_of(&reply);
    assert_eq!(record.metadata["context"], "partial");
    assert!(record.content.ends_with(&format!("To {AGENT} (you): {own}\n  yours")));
    let block: serde_json::Value = serde_json::from_str(&record.blocks[0].content).unwrap();
    assert_eq!((&*record.blocks[0].id, &block["profile"]), (BOB, &json!("")));
}

#[tokio::test]
async fn a_post_that_needs_one_is_parked_across_a_restart() {
    let excluding = json!({"exclude_dids": EVE});
    let requiring = json!({"require_agent_participation": true, "agent_did": AGENT});
    for settings in [excluding, requiring] {
        let rig = Rig::with(settings).await;
        let [good, bad] = [AGENT, EVE].map(|did| {
            let middle = rig.sky.reply(did, &rig.sky.post(ADA, "root"), "middle");
            rig.sky.reply(ADA, &middle, "parent")
        });
        rig.sky.set_appview(Service::Failing(503));
        let [kept, _, regretted] =
            rig.hear(|sky| [&good, &bad, &good].map(|parent| sky.reply(BOB, parent, "new"))).await;
        assert_eq!((rig.records(), rig.parked()), (vec![], 3));

        rig.hear(|sky| sky.delete(&regretted)).await;
        assert_eq!((rig.records(), rig.parked()), (vec![], 2));

        rig.sky.set_appview(Service::Up);
        rig.run(rig.inbox.until(|contents| parked(contents) == 0)).await;
        assert_eq!(rig.delivered(), [kept]);
        assert!(rig.records()[0].content.contains("  middle"));
    }
}

#[tokio::test]
async fn a_refusal_that_is_not_the_appviews_own_lets_no_post_past_its_test() {
    let rig = Rig::with(json!({"exclude_keywords": "spam"})).await;
    let root = rig.sky.post(ADA, "spam");
    rig.sky.set_appview(Service::Failing(400));
    rig.hear(|sky| sky.reply(BOB, &root, "new")).await;
    assert_eq!((rig.records(), rig.parked()), (vec![], 1));
}

#[tokio::test]
async fn a_parked_post_is_judged_by_the_settings_of_today() {
    let mut rig = Rig::with(json!({"exclude_dids": EVE})).await;
    let root = rig.sky.post(ADA, "root");
    rig.sky.set_appview(Service::Failing(503));
    let [kept, _] = rig.hear(|sky| [ADA, BOB].map(|did| sky.reply(did, &root, "new"))).await;
    rig.sky.set_appview(Service::Up);
    rig.settings["exclude_dids"] = BOB.into();
    rig.run(rig.inbox.until(|contents| parked(contents) == 0)).await;
    assert_eq!(rig.delivered(), [kept]);
}

#[tokio::test]
async fn a_rate_limit_is_waited_out_and_then_the_post_arrives() {
    let rig = Rig::with(json!({"exclude_dids": EVE, "batch_seconds": 0})).await;
    let root = rig.sky.post(ADA, "root");
    rig.sky.set_appview(Service::Failing(429));
    rig.run(async {
        let reply = rig.sky.reply(BOB, &root, "new");
        rig.inbox.until(|contents| parked(contents) == 1).await;
        rig.sky.set_appview(Service::Up);
        rig.pass(59);
        let meanwhile = rig.sky.post(BOB, "needs no test");
        rig.inbox.until(|contents| contents.records.len() == 1).await;
        assert_eq!(rig.sky.appview.take_requests().len(), 1);
        rig.ticking_until(|contents| parked(contents) == 0).await;
        assert_eq!(rig.delivered(), [reply, meanwhile]);
    })
    .await;
}

#[tokio::test]
async fn a_lookup_that_hangs_holds_up_neither_the_socket_nor_other_posts() {
    let rig = Rig::with(json!({"batch_seconds": 0})).await;
    rig.sky.set_appview(Service::Stalled);
    let posts = rig
        .run(async {
            let slow = rig.sky.post(ADA, "slow");
            rig.sky.appview.stalled().await;
            rig.sky.set_appview(Service::Up);
            let quick = rig.sky.post(BOB, "quick");
            rig.inbox.until(|contents| !contents.records.is_empty()).await;
            assert_eq!(rig.delivered(), [quick.as_str()]);
            [slow, quick]
        })
        .await;
    rig.hear(|_| ()).await;
    assert_eq!(rig.delivered(), posts);
}

/// It is also more than is kept in memory, so the socket has to wait.
#[tokio::test]
async fn past_the_cap_the_loss_is_reported_once() {
    let rig = Rig::with(json!({"exclude_dids": EVE})).await;
    let roots: Vec<String> = (0..505).map(|_| rig.sky.post(ADA, "root")).collect();
    rig.sky.set_appview(Service::Failing(503));
    rig.hear(|sky| {
        for root in roots.iter().cycle().take(10_100) {
            sky.reply(BOB, root, "new");
        }
    })
    .await;
    let contents = rig.inbox.contents();
    assert_eq!((contents.records.len(), parked(&contents)), (0, 10_000));
    assert!(matches!(&contents.gaps[..], [gap] if gap.starts_with("10000 replies wait")));
}

#[tokio::test]
async fn replies_that_wait_for_the_appview_are_reported_until_it_answers() {
    let rig = Rig::with(json!({"exclude_dids": EVE, "batch_seconds": 0})).await;
    let root = rig.sky.post(ADA, "root");
    rig.sky.set_appview(Service::Failing(503));
    rig.run(async {
        rig.sky.reply(BOB, &root, "new");
        rig.ticking_until(|contents| contents.shortfalls.concat().starts_with("replies wait for"))
            .await;
        rig.sky.set_appview(Service::Up);
        rig.ticking_until(|contents| contents.shortfalls.is_empty() && contents.records.len() == 1)
            .await;
    })
    .await;
}
