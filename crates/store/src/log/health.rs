//! The record of each source's successes and failures.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::backend::Region;
use crate::{
    Fence, Result, Store,
    backend::sql::{FromValue, ToValue, Value, columns, values},
};

/// The halves of a source fail apart: a mailbox may answer polls while its IDLE link is down.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Half {
    Pull,
    Stream,
    /// What it does not hear although both work.
    Reach,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Health {
    /// Failures since the last success.
    pub failures: u32,
    pub last_error: Option<String>,
    /// What a person must do about `last_error`, if it will not pass by itself.
    pub remedy: Option<String>,
    pub last_error_at: Option<Timestamp>,
    pub last_success_at: Option<Timestamp>,
    pub backoff_until: Option<Timestamp>,
    /// While a stream is connected to a go-between: whether that has a credential for it.
    pub has_credential: Option<bool>,
}
columns!(Health: failures, last_error, remedy, last_error_at, last_success_at, backoff_until, has_credential);

impl Store {
    /// The health of every part that has been tried, by source.
    pub async fn health(&self) -> Result<BTreeMap<(String, Half), Health>> {
        let sql = format!("SELECT source, part, {} FROM health", Health::COLUMNS);
        self.read_in_company("health".into(), move |tx| {
            Ok(tx.all(&sql, &[])?.into_iter().collect())
        })
        .await
    }

    /// Of a part that has a lock, only its holder may say how it is.
    pub async fn set_health(
        &self,
        source: &str,
        part: Half,
        health: Health,
        fence: impl Into<Option<Fence>>,
    ) -> Result<()> {
        let (source, fence) = (source.to_owned(), fence.into());
        // Those who have no lock take turns by the log's.
        let regions: &[Region] = if fence.is_some() { &[] } else { &[Region::Log] };
        self.write(regions, move |tx| {
            fence.iter().try_for_each(|fence| tx.check(fence))?;
            tx.execute(
                "DELETE FROM health WHERE source = $1 AND part = $2",
                &values![source, part],
            )?;
            let Health {
                failures,
                last_error,
                remedy,
                last_error_at,
                last_success_at,
                backoff_until,
                has_credential,
            } = health;
            let row = values![
                source,
                part,
                failures,
                last_error,
                remedy,
                last_error_at,
                last_success_at,
                backoff_until,
                has_credential
            ];
            tx.db.insert("health", &format!("source, part, {}", Health::COLUMNS), &[row.into()], "")
        })
        .await
    }
}

impl ToValue for Half {
    fn to_value(&self) -> Value<'_> {
        match self {
            Self::Pull => "pull".to_value(),
            Self::Stream => "stream".to_value(),
            Self::Reach => "reach".to_value(),
        }
    }
}

impl FromValue for Half {
    fn from_value(value: Value<'static>) -> Option<Self> {
        [Self::Pull, Self::Stream, Self::Reach].into_iter().find(|part| part.to_value() == value)
    }
}
