//! Looking after consumers: where they are, moving them, and their dead letters.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;
use tidings_core::time;
use tidings_store::{DeadLetter, DeliveryState, Lane, Message, SeekTo};

use super::{Inbox, MAX_LIMIT};
use crate::Result;

/// One consumer's place in one source.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct ConsumerRow {
    pub consumer: String,
    pub source: String,
    /// The seq up to which messages have been handed out.
    pub cursor_seq: i64,
    pub unread: u64,
    pub leased: u64,
    pub dead_letters: u64,
    /// The job run or client that last read as it.
    pub session_id: Option<String>,
    #[schemars(with = "String")]
    pub updated_at: Timestamp,
    /// Null for a declared consumer.
    #[schemars(with = "Option<String>")]
    pub expires_at: Option<Timestamp>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct DeadLetterRow {
    pub seq: i64,
    pub source: String,
    pub summary: String,
    pub deliveries: u32,
}

impl Inbox {
    /// The place of one consumer, or of all, in each source that it is subscribed to.
    pub async fn consumers(&self, only: Option<&str>) -> Result<Vec<ConsumerRow>> {
        let only = only
            .or(self.scope.consumer.as_deref())
            .map(|name| self.consumer(Some(name)))
            .transpose()?;
        let (mut rows, idle_for) = (Vec::new(), self.engine.store.idle_consumers_kept_for().await?);
        for consumer in self.engine.store.consumers().await? {
            if consumer.name.starts_with('@') || only.is_some_and(|only| only != consumer.name) {
                continue;
            }
            let lanes = self.lanes(&consumer.name, None)?;
            let backlogs = self.engine.store.backlogs(lanes.clone()).await?;
            let expiry = idle_for.map(|idle_for| time::after(consumer.last_seen_at, idle_for));
            rows.extend(lanes.into_iter().zip(backlogs).map(|(lane, backlog)| ConsumerRow {
                consumer: consumer.name.clone(),
                source: lane.source,
                cursor_seq: backlog.position,
                unread: backlog.unread,
                leased: backlog.leased,
                dead_letters: backlog.dead,
                session_id: consumer.last_reader.clone(),
                updated_at: consumer.last_seen_at,
                expires_at: expiry.filter(|_| !consumer.declared),
            }));
        }
        Ok(rows)
    }

    /// How far a message has got with each consumer that is subscribed to its source.
    pub async fn readers(&self, message: &Message) -> Result<Vec<(String, DeliveryState)>> {
        let (store, routes) = (&self.engine.store, &self.engine.settings.routes);
        let mut names: Vec<String> =
            store.consumers().await?.into_iter().map(|consumer| consumer.name).collect();
        names.retain(|name| {
            !name.starts_with('@')
                && self.consumer(Some(name)).is_ok()
                && routes.is_subscribed(name, &message.source)
        });
        let lanes = names.iter().map(|name| routes.lane(name, &message.source)).collect();
        Ok(names.into_iter().zip(store.delivery_states(lanes, message.seq).await?).collect())
    }

    /// Moves a consumer and voids its receipts. Returns how many messages are unread after that.
    pub async fn seek(
        &self,
        consumer: Option<&str>,
        source: Option<&str>,
        to: SeekTo,
    ) -> Result<u64> {
        let consumer = self.consumer(consumer)?;
        let lanes = self.lanes(consumer, source)?;
        self.engine.store.greet(consumer, None, Vec::new()).await?;
        self.engine.store.seek(lanes.clone(), to).await?;
        Ok(self.engine.store.backlogs(lanes).await?.iter().map(|backlog| backlog.unread).sum())
    }

    /// The oldest thousand.
    pub async fn dead_letters(&self, consumer: Option<&str>) -> Result<Vec<DeadLetterRow>> {
        let letters = self.engine.store.dead_letters(self.lanes_of(consumer)?, MAX_LIMIT).await?;
        let row = |DeadLetter { seq, source, summary, deliveries }| DeadLetterRow {
            seq,
            source,
            summary,
            deliveries,
        };
        Ok(letters.into_iter().map(row).collect())
    }

    /// Makes one dead letter, or all, unread again. Returns how many.
    pub async fn retry_dead_letters(
        &self,
        consumer: Option<&str>,
        seq: Option<i64>,
    ) -> Result<u64> {
        Ok(self.engine.store.retry_dead(self.lanes_of(consumer)?, seq).await?)
    }

    fn lanes_of(&self, consumer: Option<&str>) -> Result<Vec<Lane>> {
        Ok(self.all_lanes(self.consumer(consumer)?))
    }
}
