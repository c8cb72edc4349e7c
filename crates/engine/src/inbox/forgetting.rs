//! Erasing messages at the operator's word.

use tidings_store::{DropRow, Outline};

use super::Operator;
use crate::{Result, intake::clean::senders};

impl Operator {
    /// Those of these messages that are stored, in any source, oldest first.
    pub async fn outlines(&self, seqs: Vec<i64>) -> Result<Vec<Outline>> {
        Ok(self.engine.store.outlines(seqs).await?)
    }

    /// The seqs of all that an address, a login or an id has sent, and the drops of what it has.
    pub async fn sent_by(&self, sender: &str) -> Result<(Vec<i64>, Vec<DropRow>)> {
        let (store, sender) = (&self.engine.store, sender.trim().to_lowercase());
        let mut found = store.mentioning(&sender).await?;
        found.retain(|(_, metadata)| senders(metadata).any(|it| it == sender));
        let sources = store.sources().await?.into_keys().collect();
        let mut drops = store.drops(sources, i64::MAX, i32::MAX as usize).await?;
        drops.retain(|dropped| dropped.sender.as_ref() == Some(&sender));
        Ok((found.into_iter().map(|(seq, _)| seq).collect(), drops))
    }

    /// It then clears the files of all that has gone.
    pub async fn erase(&self, seqs: Vec<i64>, drops: &[DropRow]) -> Result<()> {
        for dropped in drops {
            self.engine.store.unlist(dropped).await?;
        }
        Ok(self.engine.store.erase(seqs).await?)
    }
}
