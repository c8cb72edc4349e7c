//! Erasing messages at the operator's word.

use serde_json::Value;
use tidings_core::guardrail::SENDERS_KEY;
use tidings_store::Outline;

use super::Operator;
use crate::Result;

/// The metadata keys by which the sources name a sender.
const SENDER_KEYS: [&str; 8] = [
    SENDERS_KEY,
    "from_address",
    "from",
    "sender_id",
    "sender",
    "author",
    "author_did",
    "author_handle",
];

impl Operator {
    /// Those of these messages that are stored, in any source, oldest first.
    pub async fn outlines(&self, seqs: Vec<i64>) -> Result<Vec<Outline>> {
        Ok(self.engine.store.outlines(seqs).await?)
    }

    /// The seqs of all that an address, a login or an id has sent.
    pub async fn sent_by(&self, sender: &str) -> Result<Vec<i64>> {
        let sender = sender.trim().to_lowercase();
        let is_it = |value: &Value| {
            value.as_str().map_or_else(|| value.to_string(), str::to_lowercase) == sender
        };
        let mut found = self.engine.store.mentioning(&sender).await?;
        found.retain(|(_, metadata)| {
            let mut values = SENDER_KEYS.iter().filter_map(|key| metadata.get(*key));
            values.any(|value| {
                is_it(value) || value.as_array().is_some_and(|all| all.iter().any(is_it))
            })
        });
        Ok(found.into_iter().map(|(seq, _)| seq).collect())
    }

    /// Erases messages, and the drops whose summary names a sender. It then clears the files of all that has gone.
    pub async fn erase(&self, seqs: Vec<i64>, sender: Option<&str>) -> Result<()> {
        let store = &self.engine.store;
        if let Some(sender) = sender.map(|sender| sender.trim().to_lowercase()) {
            let sources = store.sources().await?.into_keys().collect();
            for dropped in store.drops(sources, i64::MAX, i32::MAX as usize).await? {
                if dropped.summary.to_lowercase().split([' ', '<', '>']).any(|word| word == sender)
                {
                    store.unlist(&dropped).await?;
                }
            }
        }
        Ok(store.erase(seqs).await?)
    }
}
