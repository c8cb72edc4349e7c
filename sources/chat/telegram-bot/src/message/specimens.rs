//! Payloads from another library's tests, each with the reason for what becomes of it.

use std::{collections::BTreeMap, fs};

use serde_json::json;
use tidings_chat::{Never, Policy, Route};
use tidings_testkit::specimen;

use super::read;
use crate::{config::TELEGRAM, wire::Update};

/// With every chat collected and nobody on the live route. `None` is an update with no message.
const EXPECTED: [(Option<Route>, &[&str]); 5] = [
    (
        Some(Route::Observed),
        &["issue_419", "topic_message", "issue_1107_b", "issue_1107", "dice_works"],
    ),
    (
        Some(Route::Never(Never::Direct)),
        &[
            "de_image",
            "de_media_forwarded",
            "de_media_group_forwarded",
            "de_sticker",
            "de_text",
            "effect_id",
            "parse_caption_entities",
            "show_caption_above_media",
            "de_private_chat_text_message",
            "message",
        ],
    ),
    (
        Some(Route::Never(Never::Service)),
        &[
            "chat_boost_added",
            "de_shared_chat",
            "giveaway",
            "issue_427",
            "issue_427_b",
            "issue_475",
            "issue_874",
            "topic_created",
            "pinned_message_works",
        ],
    ),
    (Some(Route::Never(Never::Malformed)), &["empty_message", "issue_481"]),
    (
        None,
        &[
            "issue_523",
            "message_reaction_count_updated",
            "message_reaction_updated",
            "message_reaction_updated_b",
            "new_update_kind_error",
        ],
    ),
];

#[test]
fn each_is_collected_or_refused_for_the_right_reason() {
    let Some(folder) = specimen("telegram") else { return };
    let grant = serde_json::from_value(json!({"enabled": true, "allow_chats": "*"})).unwrap();
    let policy = Policy::new(&TELEGRAM, &[], &grant).unwrap();
    let mut routes = BTreeMap::new();
    for kind in ["messages", "updates"] {
        for file in fs::read_dir(folder.join(kind)).unwrap() {
            let path = file.unwrap().path();
            let payload = fs::read_to_string(&path).unwrap();
            let message = match kind {
                "updates" => serde_json::from_str::<Update>(&payload).unwrap().message,
                _ => serde_json::from_str(&payload).unwrap(),
            };
            let route = message.map(|raw| {
                let message = read(&serde_json::from_str(raw.get()).unwrap(), None, None);
                policy.decide(&message).unwrap()
            });
            routes.insert(path.file_stem().unwrap().to_str().unwrap().to_owned(), route);
        }
    }
    let expected = EXPECTED
        .iter()
        .flat_map(|&(route, names)| names.iter().map(move |&name| (name.to_owned(), route)));
    assert_eq!(routes, expected.collect());
}
