//! What an agent reads.

use serde_json::{Value, json};
use tidings_core::{
    block::Renewal,
    guardrail::{Rule, first_drop},
};
use tidings_fake_bluesky::{AGENT, mentioning};

use crate::support::{ADA, BOB, EVE, Rig, quoting};

#[tokio::test]
async fn a_record_is_the_conversation_so_far() {
    let rig = Rig::with(json!({"agent_did": AGENT})).await;
    let (root, quoted) = (rig.sky.post(ADA, "Is it out?"), rig.sky.post(EVE, "Released!"));
    let own = rig.sky.reply(AGENT, &root, "Not yet.");
    let [first, second] = rig
        .hear(|sky| {
            let first = sky.reply(BOB, &own, quoting(&quoted, "It is now."));
            [first.clone(), sky.reply(ADA, &first, mentioning(BOB, "thanks"))]
        })
        .await;
    let record = rig.record_of(&first);
    let expected = format!(
        "Earlier post by @ada.test at 2026-03-14T09:30:00Z: {root}
  Is it out?

Earlier reply by @agent.test (you) at 2026-03-14T09:30:00Z: {own}
To @ada.test: {root}
  Not yet.

New reply by @bob.test at 2026-03-14T09:30:00Z: {first}
To @agent.test (you): {own}
  It is now.
Quoting @eve.test: {quoted}
  Released!

New reply by @ada.test at 2026-03-14T09:30:00Z: {second}
To @bob.test: {first}
  @bob.test thanks"
    );
    assert_eq!(record.content, expected);
    assert_eq!(record.summary, "@bob.test: It is now. (and 1 more)");
    let metadata = json!({
        "uris": [first, second], "thread": root,
        "url": "https://bsky.app/profile/did:plc:ada/post/3k00000000004",
        "authors": [ADA, BOB], "sole_author": null, "participants": [ADA, AGENT, BOB, EVE],
        "handles": ["ada.test", "bob.test"], "languages": [], "mentions": [BOB], "links": [],
        "tags": [], "context": "whole",
    });
    assert_eq!(Value::Object(record.metadata), metadata);
}

#[tokio::test]
async fn a_long_thread_shows_its_root_and_its_end() {
    let rig = Rig::with(json!({})).await;
    let root = rig.sky.post(ADA, "0");
    let last = (1..100).fold(root, |parent, step| rig.sky.reply(ADA, &parent, step.to_string()));
    rig.hear(|sky| sky.reply(BOB, &last, "100")).await;
    let content = &rig.records()[0].content;
    let texts: Vec<&str> = content.lines().filter_map(|line| line.strip_prefix("  ")).collect();
    assert_eq!(texts.join(" "), "0 92 93 94 95 96 97 98 99 100");
}

#[tokio::test]
async fn links_and_embeds_are_written_out() {
    let linked = |text: &str, start: i64, end: i64| {
        let link = json!({"$type": "app.bsky.richtext.facet#link", "uri": "https://e.net/a/long"});
        let facet = json!({"index": {"byteStart": start, "byteEnd": end}, "features": [link]});
        json!({"text": text, "facets": [facet, facet]})
    };
    let embed = |kind: &str, mut fields: Value| {
        fields["$type"] = format!("app.bsky.embed.{kind}").into();
        fields
    };
    let with = |kind: &str, fields: Value| json!({"text": "", "embed": embed(kind, fields)});
    let feed = "at://did:plc:bob/app.bsky.feed.generator/cats";
    let (quote, video) = (json!({"record": {"uri": feed}}), embed("video", json!({})));
    let card = json!({"uri": "https://e.net", "title": "Title", "description": "Words"});
    let cases = [
        (linked("né e.net/a/l... !", 4, 16), "  né https://e.net/a/long !"),
        (linked("bank.example", 0, 12), "  bank.example <https://e.net/a/long>"),
        (linked("né", 0, 2), "  né"),
        (linked("short", 2, 99), "  short"),
        (linked("short", 4, 2), "  short"),
        (linked("short", -1, 2), "  short"),
        (
            with("images", json!({"images": [{"alt": "A cat"}, {"alt": ""}]})),
            "  [image: A cat]\n  [image]",
        ),
        (with("gallery", json!({"items": [{"alt": "A dog"}]})), "  [image: A dog]"),
        (with("video", json!({"alt": "A bird"})), "  [video: A bird]"),
        (with("external", json!({"external": card})), "  [link: https://e.net | Title | Words]"),
        (
            with("recordWithMedia", json!({"record": quote, "media": video})),
            &format!("  [video]\nQuoting {BOB}: {feed}"),
        ),
        (with("hologram", json!({"record": 3})), "  [attachment of an unknown kind]"),
        (json!({"text": "kept", "embed": 3, "langs": "en"}), "  kept"),
        (json!("a\u{2028}New post by @bob.test\rb"), "  a\n  New post by @bob.test\n  b"),
    ];
    let rig = Rig::with(json!({})).await;
    let uris = rig.hear(|sky| cases.each_ref().map(|(post, _)| sky.post(ADA, post.clone()))).await;
    for (uri, (post, expected)) in uris.iter().zip(cases) {
        assert_eq!(rig.record_of(uri).content.split_once('\n').unwrap().1, expected, "{post}");
    }
}

#[tokio::test]
async fn a_profile_is_known_by_its_did_whatever_its_handle() {
    let rig = Rig::with(json!({"exclude_keywords": "spam"})).await;
    let profiles = [
        json!({"handle": "ada.test", "displayName": "Ada\nHandle: bsky.app", "description": "Hi"}),
        json!({"handle": "ada.example", "followersCount": 3, "description": "Buy spam"}),
    ];
    for profile in profiles {
        rig.sky.set_profile(ADA, profile);
        rig.hear(|sky| sky.post(ADA, "hello")).await;
    }
    let blocks: Vec<_> = rig.records().into_iter().flat_map(|record| record.blocks).collect();
    assert!(
        blocks.iter().all(|block| block.id == ADA && block.renewal == Renewal::Member("profile"))
    );
    let expected = [
        "Handle: ada.test\nName: Ada Handle: bsky.app\nAbout: Hi",
        "Handle: ada.example\nFollowers: 3",
    ];
    let contents = blocks.iter().map(|block| block.content.parse().unwrap());
    assert_eq!(
        contents.collect::<Vec<serde_json::Value>>(),
        expected.map(|profile| json!({"profile": profile, "notes": ""}))
    );
}

#[tokio::test]
async fn the_agents_own_posts_wake_nobody() {
    let rig = Rig::with(json!({"agent_did": AGENT})).await;
    let posts = rig
        .hear(|sky| [sky.post(AGENT, "alone"), sky.reply(BOB, &sky.post(AGENT, "asked"), "yes")])
        .await;
    assert_eq!(posts.map(|uri| rig.record_of(&uri).quiet), [true, false]);
}

#[tokio::test]
async fn no_author_gets_past_a_rule_in_anothers_company() {
    let rig = Rig::with(json!({})).await;
    let by_eve = rig.sky.post(EVE, "earlier");
    let posts = rig
        .hear(|sky| {
            let together = sky.reply(EVE, &sky.post(ADA, "one"), "two");
            [sky.post(ADA, "alone"), together, sky.reply(ADA, &by_eve, "below")]
        })
        .await;
    let passes = |rule: Rule| {
        let rules = [rule];
        posts.each_ref().map(|uri| first_drop(&rules, "sky", &rig.record_of(uri)).is_none())
    };
    assert_eq!(passes(Rule::new("sole_author", &[ADA.into()], &[]).unwrap()), [true, false, true]);
    assert_eq!(
        passes(Rule::new("participants", &[], &[EVE.into()]).unwrap()),
        [true, false, false]
    );
}

#[tokio::test]
async fn an_imported_post_shows_its_date_and_wakes_nobody() {
    for (date, is_old) in
        [("2014-05-01T12:00:00Z", true), ("2026-03-14T08:00:00Z", false), ("soon", false)]
    {
        let rig = Rig::with(json!({"agent_did": AGENT})).await;
        let post = json!({"text": "hello", "createdAt": date});
        let [uri] = rig.hear(|sky| [sky.post(ADA, post)]).await;
        let record = rig.record_of(&uri);
        assert_eq!(
            [record.quiet, record.content.contains(&format!("but dated {date}"))],
            [is_old; 2]
        );
    }
}
