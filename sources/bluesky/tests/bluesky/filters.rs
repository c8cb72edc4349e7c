//! Which posts are kept, going by the post alone.

use serde_json::{Value, json};
use tidings_fake_bluesky::{AGENT, mentioning};

use crate::support::{ADA, BOB, EVE, Rig};

const KEPT: bool = true;
const DROPPED: bool = false;

async fn check<R: Into<Value> + Clone>(settings: Value, posts: &[(&str, R, bool)]) {
    let rig = Rig::with(settings.clone()).await;
    let post_all = |sky: &tidings_fake_bluesky::FakeBluesky| -> Vec<String> {
        posts.iter().map(|(did, record, _)| sky.post(did, record.clone())).collect()
    };
    let uris = rig.hear(post_all).await;
    for (uri, (did, record, is_kept)) in uris.iter().zip(posts) {
        let record: Value = record.clone().into();
        assert_eq!(rig.delivered().contains(uri), *is_kept, "{did}: {record} under {settings}");
    }
}

#[tokio::test]
async fn keywords_match_whole_words_in_any_script() {
    let keywords = [
        "rust",
        " Executive  Function",
        "c++",
        "café",
        "猫",
        "러스트",
        "राम",
        "don't",
        "οδός",
        "🦀",
    ];
    let texts = [
        ("I like RUST.", KEPT),
        ("#rust", KEPT),
        ("trust rusty", DROPPED),
        ("trust in rust", KEPT),
        ("rusté", DROPPED),
        ("ru\u{200B}st", KEPT),
        ("𝐫𝐮𝐬𝐭", KEPT),
        ("新しいRustの本", KEPT),
        ("executive\r\n function", KEPT),
        ("executive functions", DROPPED),
        ("c++20", KEPT),
        ("abc++", DROPPED),
        ("CAFE\u{301}", KEPT),
        ("黒猫が好き", KEPT),
        ("러스트를 배운다", KEPT),
        ("राम और", KEPT),
        ("रामायण", DROPPED),
        ("Don’t", KEPT),
        ("ΟΔΌΣ", KEPT),
        ("a🦀b", KEPT),
        ("❤\u{FE0F}rust", KEPT),
    ];
    check(json!({"keywords": keywords}), &texts.map(|(text, is_kept)| (ADA, text, is_kept))).await;
}

#[tokio::test]
async fn as_substrings_they_match_anywhere() {
    let settings =
        json!({"keywords": "rust", "exclude_keywords": "spam", "keyword_match": "substring"});
    let posts = [(ADA, "Trusty", KEPT), (ADA, "rust spammer", DROPPED), (ADA, "rest", DROPPED)];
    check(settings, &posts).await;
}

#[tokio::test]
async fn words_count_wherever_a_reader_is_shown_them() {
    let card = |text: &str, title: &str| {
        let card = json!({"uri": "https://example.com", "title": title, "description": ""});
        json!({"text": text, "embed": {"$type": "app.bsky.embed.external", "external": card}})
    };
    let image = json!({"$type": "app.bsky.embed.images", "images": [{"alt": "buy spam"}]});
    let posts = [
        (ADA, card("", "Rust 2.0"), KEPT),
        (ADA, json!({"text": "", "tags": ["rust"]}), KEPT),
        (ADA, card("rust", "Spam"), DROPPED),
        (ADA, json!({"text": "rust", "embed": image}), DROPPED),
        (ADA, card("two", "words"), DROPPED),
    ];
    check(json!({"keywords": ["rust", "two words"], "exclude_keywords": "spam"}), &posts).await;
}

#[tokio::test]
async fn a_language_covers_its_regions() {
    let tagged = [
        (json!(["en"]), KEPT),
        (json!(["ja", "EN-us"]), KEPT),
        (json!(["pt-BR"]), KEPT),
        (json!([]), KEPT),
        (json!(null), KEPT),
        (json!(["enm"]), DROPPED),
        (json!(["pt"]), DROPPED),
    ];
    let posts = tagged.map(|(langs, is_kept)| (ADA, json!({"text": "a", "langs": langs}), is_kept));
    check(json!({"languages": ["EN", "pt_br"]}), &posts).await;
}

#[tokio::test]
async fn exclusions_outrank_friends_and_friends_outrank_the_rest() {
    let settings = json!({
        "friends": [" DID:PLC:Ada ", EVE], "dids": BOB, "keywords": "rust", "languages": "en",
        "exclude_dids": EVE, "exclude_keywords": "spam",
    });
    let posts = [
        (ADA, json!({"text": "Kuchen", "langs": ["de"]}), KEPT),
        (ADA, json!("spam"), DROPPED),
        (EVE, json!("rust"), DROPPED),
        (BOB, json!("rust"), KEPT),
        (BOB, json!("cake"), DROPPED),
        ("did:plc:stranger", json!("rust"), DROPPED),
    ];
    check(settings, &posts).await;
}

#[tokio::test]
async fn strangers_may_mention_the_agent_only_if_allowed() {
    for allowed in [false, true] {
        let mut settings =
            json!({"agent_did": AGENT, "keywords": "rust", "allow_any_mentions": allowed});
        check(settings.clone(), &[(EVE, mentioning(AGENT, "rust"), allowed)]).await;

        settings["dids"] = BOB.into();
        let posts = [
            (EVE, mentioning(AGENT, "hello"), allowed),
            (BOB, mentioning(AGENT, "hello"), KEPT),
            (EVE, json!("rust"), DROPPED),
            (EVE, json!("@agent.test did:plc:agent rust"), DROPPED),
            (EVE, mentioning(ADA, "rust"), DROPPED),
        ];
        check(settings, &posts).await;
    }
}

#[tokio::test]
async fn mentions_go_by_the_facet_and_not_the_text() {
    for allowed in [false, true] {
        let posts = [
            (EVE, mentioning(ADA, "hello"), allowed),
            (EVE, json!("@ada.test did:plc:ada"), DROPPED),
            (EVE, mentioning(BOB, "hello"), DROPPED),
        ];
        check(json!({"mentions": ADA, "allow_any_mentions": allowed}), &posts).await;
    }
}

#[tokio::test]
async fn a_reply_to_the_agent_needs_no_keyword_from_whoever_may_mention_it() {
    let rig = Rig::with(json!({"agent_did": AGENT, "keywords": "rust", "dids": BOB})).await;
    let own = rig.sky.post(AGENT, "hello");
    let [listed, _] = rig.hear(|sky| [BOB, EVE].map(|did| sky.reply(did, &own, "hi"))).await;
    assert_eq!(rig.delivered(), [listed]);
}
