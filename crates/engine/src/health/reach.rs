//! What a source does not hear although it works: a conversation that is closed to it, or all its senders.

use tidings_core::{Refusal, Shortfall};
use tidings_store::{Fence, Half, Health};

use super::{Records, Standing};
use crate::{Engine, Result, SourceSpec, news};

/// Anyone can cause a refusal, so it takes a few in a row.
const REFUSED_IN_A_ROW: u32 = 3;

pub(super) fn shortfall(source: &SourceSpec, records: &Records) -> Option<Shortfall> {
    let health = records.get(&(source.name.clone(), Half::Reach))?;
    Some(Shortfall { cause: health.last_error.clone()?, remedy: health.remedy.clone()? })
}

impl Engine {
    pub(crate) async fn note_shortfalls(
        &self,
        source: &SourceSpec,
        shortfalls: Vec<Shortfall>,
        fence: Option<Fence>,
    ) -> Result<()> {
        let (causes, remedies): (Vec<_>, Vec<_>) =
            shortfalls.into_iter().map(|it| (it.cause, it.remedy)).unzip();
        let joined = |all: Vec<String>| (!all.is_empty()).then(|| all.join(", and "));
        let health =
            Health { last_error: joined(causes), remedy: joined(remedies), ..Health::default() };
        self.change_reach(source, fence, |_| health).await
    }

    /// Once the source counts as deaf, more refusals cost no write.
    pub(crate) async fn note_request(
        &self,
        source: &SourceSpec,
        refusal: Option<&Refusal>,
    ) -> Result<()> {
        let why = match refusal {
            // A source that also has a stream reports its reach there.
            _ if source.adapter.stream.is_some() => return Ok(()),
            Some(Refusal::Later(_)) => return Ok(()),
            None => return self.change_reach(source, None, |_| Health::default()).await,
            Some(Refusal::Unsigned(_)) => "were not signed as it expects",
            Some(Refusal::Malformed(_)) => "could not be read",
        };
        self.change_reach(source, None, |before| match before.failures + 1 {
            failures @ ..REFUSED_IN_A_ROW => Health { failures, ..Health::default() },
            REFUSED_IN_A_ROW => Health {
                failures: REFUSED_IN_A_ROW,
                last_error: Some(format!("its last requests {why}, and were refused")),
                remedy: Some("compare its settings with the sender's, by the causes in the log of `tidings serve`".into()),
                ..Health::default()
            },
            _ => before.clone(),
        })
        .await
    }

    async fn change_reach(
        &self,
        source: &SourceSpec,
        fence: Option<Fence>,
        change: impl FnOnce(&Health) -> Health,
    ) -> Result<()> {
        let before = self.health_of(source, Half::Reach).await?;
        let after = change(&before);
        if after == before {
            return Ok(());
        }
        let name = &source.name;
        self.store.set_health(name, Half::Reach, after.clone(), fence).await?;
        match after.last_error.zip(after.remedy) {
            Some((cause, remedy)) => {
                let news = format!("Source {name} is {}: {cause}\n{remedy}", Standing::Deaf);
                self.announce(news::SOURCE_OUTAGE, name, news).await
            }
            None if before.last_error.is_some() => {
                self.announce(news::SOURCE_RECOVERY, name, format!("Source {name} works again"))
                    .await
            }
            None => Ok(()),
        }
    }
}
