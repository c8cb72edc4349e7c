//! The names of accounts and of their records.

use std::fmt;

use serde::{Deserialize, Serialize};

pub(crate) const POSTS: &str = "app.bsky.feed.post";
/// Far above any real address, and short enough to be part of a note's key.
const URI_BYTES: usize = 900;

pub(crate) fn is_did(text: &str) -> bool {
    text.strip_prefix("did:").and_then(|rest| rest.split_once(':')).is_some_and(|(method, id)| {
        !method.is_empty()
            && method.bytes().all(|byte| byte.is_ascii_lowercase())
            && is_made_of(id, b"._:%-")
            && !id.ends_with([':', '%'])
            && text.len() <= 2048
    })
}

fn is_made_of(text: &str, marks: &[u8]) -> bool {
    !text.is_empty()
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || marks.contains(&byte))
}

/// `at://DID/COLLECTION/KEY`. It is plain ASCII, so it can be shown as it is.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Uri(String);

impl Uri {
    pub(crate) fn of_post(did: &str, key: &str) -> Option<Self> {
        ["at://", did, "/", POSTS, "/", key].concat().try_into().ok()
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }

    pub(crate) fn author(&self) -> &str {
        self.part(0)
    }

    pub(crate) fn is_post(&self) -> bool {
        self.part(1) == POSTS
    }

    /// Where a person can read the post.
    pub(crate) fn web_address(&self) -> String {
        format!("https://bsky.app/profile/{}/post/{}", self.author(), self.part(2))
    }

    fn part(&self, index: usize) -> &str {
        self.0["at://".len()..].split('/').nth(index).unwrap_or_default()
    }
}

impl TryFrom<String> for Uri {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let mut parts = text.strip_prefix("at://").unwrap_or_default().splitn(3, '/');
        let is_valid = text.len() <= URI_BYTES
            && parts.next().is_some_and(is_did)
            && parts.next().is_some_and(|collection| is_made_of(collection, b".-"))
            && parts.next().is_some_and(|key| is_made_of(key, b"._:~-"));
        if is_valid { Ok(Self(text)) } else { Err("not the address of a record") }
    }
}

impl fmt::Display for Uri {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
