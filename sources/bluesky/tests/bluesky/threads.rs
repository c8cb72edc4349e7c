//! What a post's thread says about it.

use serde_json::json;
use tidings_core::SourceError;
use tidings_fake_bluesky::{AGENT, APP_PASSWORD, Service, mentioning};
use tidings_testkit::eventually;

use crate::support::{ADA, BOB, EVE, Rig, quoting};

#[tokio::test]
async fn a_reply_below_an_excluded_post_does_not_arrive() {
    let rig =
        Rig::with(json!({"exclude_dids": EVE, "exclude_keywords": "spam", "friends": ADA})).await;
    let sky = &rig.sky;
    let root = sky.post(BOB, "root");
    let [by_eve, spam] = [sky.reply(EVE, &root, "mine"), sky.reply(BOB, &root, "spam")];
    let below = [&by_eve, &spam].map(|excluded| sky.reply(BOB, excluded, "between"));
    // The chain is broken, but the root is still known.
    let gone = sky.reply(BOB, &sky.post(BOB, "more spam"), "gone");
    let orphan = sky.reply(BOB, &gone, "between");
    sky.delete(&gone);

    let beside = rig
        .hear(|sky| {
            for parent in below.iter().chain([&orphan]) {
                sky.reply(ADA, parent, "tainted");
            }
            sky.reply(ADA, &root, "clean")
        })
        .await;
    assert_eq!(rig.delivered(), [beside]);
    assert_eq!(rig.records()[0].metadata["participants"], json!([ADA, BOB]));
}

#[tokio::test]
async fn an_excluded_quote_is_withheld() {
    let rig = Rig::with(json!({"exclude_dids": EVE, "exclude_keywords": "spam"})).await;
    let quoted = [rig.sky.post(EVE, "secret"), rig.sky.post(BOB, "secret spam")];
    rig.hear(|sky| quoted.map(|uri| sky.post(ADA, quoting(&uri, "look")))).await;
    let withheld = rig
        .records()
        .into_iter()
        .map(|record| record.content.ends_with("  look\nQuoting a post that is excluded"));
    assert_eq!(withheld.collect::<Vec<_>>(), [true, true]);
}

#[tokio::test]
async fn participation_is_found_wherever_in_the_thread_it_is() {
    for constellation in [Service::Up, Service::Failing(502)] {
        let rig = Rig::with(json!({
            "require_agent_participation": true, "agent_did": AGENT, "friends": ADA,
            "allow_any_mentions": true,
        }))
        .await;
        let sky = &rig.sky;
        sky.set_constellation(constellation);
        let below = |parent: &str| sky.reply(BOB, parent, "between");
        let root = || sky.post(BOB, "root");
        let (own, branching) = (sky.post(AGENT, "mine"), root());
        sky.reply(AGENT, &below(&branching), "on another branch");
        let involved = [
            below(&own),
            below(&sky.reply(AGENT, &root(), "an ancestor")),
            below(&sky.reply(ADA, &root(), "a friend")),
            below(&sky.post(BOB, mentioning(AGENT, "asked"))),
            below(&branching),
        ];
        let uninvolved = below(&root());

        let expected = rig
            .hear(|sky| {
                sky.reply(EVE, &uninvolved, "no");
                sky.post(EVE, "no");
                let mut expected = involved.map(|parent| sky.reply(EVE, &parent, "yes")).to_vec();
                expected.push(sky.reply(EVE, &uninvolved, mentioning(AGENT, "yes")));
                expected.push(sky.post(EVE, quoting(&own, "yes")));
                expected.push(sky.post(ADA, "yes"));
                expected
            })
            .await;
        assert_eq!(rig.delivered(), expected);
        assert_eq!((sky.constellation.take_requests().len(), rig.parked()), (2, 0));
    }
}

#[tokio::test]
async fn a_login_tells_who_the_agent_is_once() {
    let mut rig = Rig::with(json!({
        "require_agent_participation": true, "handle": "@agent.test", "app_password": APP_PASSWORD,
    }))
    .await;
    rig.settings["pds_url"] = rig.sky.appview.url().into();
    rig.run(async {
        rig.jetstream.cut();
        eventually(async || rig.jetstream.cursors().len() == 2).await;
        let own = rig.sky.post(AGENT, "mine");
        rig.sky.post(BOB, "unrelated");
        let reply = rig.sky.reply(BOB, &own, "yours");
        rig.settle().await;
        assert_eq!(rig.delivered(), [own, reply]);
    })
    .await;
    let requests = rig.sky.appview.take_requests();
    assert_eq!(requests.iter().filter(|request| request.method == "POST").count(), 1);

    rig.settings["app_password"] = "hunter2".into();
    let refusal = rig.stream().check().await.unwrap_err();
    assert!(matches!(refusal, SourceError::Fix { .. }), "{refusal}");
    assert!(!refusal.to_string().contains("hunter2"));
}
