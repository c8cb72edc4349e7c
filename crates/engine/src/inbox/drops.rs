//! What the rules have kept out, which only the operator sees.

use std::collections::BTreeMap;

use tidings_store::DropRow;

use super::Operator;
use crate::{Error, Result};

impl Operator {
    /// The newest `limit` before an id.
    pub async fn dropped(
        &self,
        source: Option<&str>,
        before: Option<i64>,
        limit: usize,
    ) -> Result<Vec<DropRow>> {
        Ok(self
            .engine
            .store
            .drops(self.select_names(source)?, before.unwrap_or(i64::MAX), limit)
            .await?)
    }

    /// By source and reason, how many items were passed over before any rule saw them.
    pub async fn skipped(
        &self,
        source: Option<&str>,
    ) -> Result<BTreeMap<String, BTreeMap<String, u64>>> {
        let mut skipped = BTreeMap::new();
        for name in self.select_names(source)? {
            let counts = self.engine.store.skipped(&name).await?;
            skipped.extend((!counts.is_empty()).then_some((name, counts)));
        }
        Ok(skipped)
    }

    /// Lets a dropped record into the inbox, and returns its seq.
    pub async fn release(&self, id: i64) -> Result<i64> {
        let dropped = self.dropped(None, Some(id.saturating_add(1)), 1).await?.pop();
        let missing =
            || Error::NotFound(format!("there is no drop {id}; `tidings dropped` lists them"));
        let dropped = dropped.filter(|dropped| dropped.number == id).ok_or_else(missing)?;
        self.engine.release(self.select_one(&dropped.source)?, &dropped).await
    }
}
