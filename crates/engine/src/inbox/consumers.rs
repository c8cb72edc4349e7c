//! Looking after consumers: where they are, moving them, and their dead letters.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;
use tidings_core::time;
use tidings_store::{DeadLetter, DeliveryState, Lane, Message, SeekTo};

use super::{Inbox, MAX_LIMIT};
use crate::{Error, Result, routes::GROUP};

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

impl Inbox {
    /// The place of one consumer, or of all, in each source that it reads.
    pub async fn consumers(&self, only: Option<&str>) -> Result<Vec<ConsumerRow>> {
        let only = only
            .or(self.scope.consumer.as_deref())
            .map(|name| self.consumer(Some(name)))
            .transpose()?;
        let (mut rows, idle_for) = (Vec::new(), self.engine.store.idle_consumers_kept_for().await?);
        let in_use = self.engine.store.lanes_in_use().await?;
        for consumer in self.engine.store.consumers().await? {
            if consumer.name.starts_with('@') || only.is_some_and(|only| only != consumer.name) {
                continue;
            }
            let lanes = self.lanes_read_by(&consumer.name, &in_use);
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
                updated_at: consumer.read_at.unwrap_or(consumer.last_seen_at),
                expires_at: expiry.filter(|_| !consumer.declared),
            }));
        }
        Ok(rows)
    }

    fn lanes_read_by(&self, consumer: &str, in_use: &[Lane]) -> Vec<Lane> {
        let (routes, mut lanes) = (&self.engine.settings.routes, self.all_lanes(consumer));
        lanes.retain(|lane| routes.reads(consumer, &lane.source) || in_use.contains(lane));
        lanes
    }

    /// How far a message has got with each consumer or shared group that reads its source.
    pub async fn readers(&self, message: &Message) -> Result<Vec<(String, DeliveryState)>> {
        let store = &self.engine.store;
        let (consumers, in_use) = (store.consumers().await?, store.lanes_in_use().await?);
        let names = consumers
            .iter()
            .map(|it| &*it.name)
            .filter(|name| !name.starts_with('@') && self.consumer(Some(name)).is_ok());
        let mut lanes = Vec::from_iter(names.flat_map(|name| self.lanes_read_by(name, &in_use)));
        lanes.retain(|lane| lane.source == message.source);
        lanes.sort();
        lanes.dedup();
        let names =
            Vec::from_iter(lanes.iter().map(|lane| lane.consumer.replacen(GROUP, "group ", 1)));
        Ok(names.into_iter().zip(store.delivery_states(lanes, message.seq).await?).collect())
    }

    /// How many unread or leased messages a seek would pass.
    pub async fn skipped_by(
        &self,
        consumer: Option<&str>,
        source: Option<&str>,
        to: SeekTo,
    ) -> Result<u64> {
        Ok(self
            .engine
            .store
            .skipped_by(self.lanes_to_seek(consumer, source, to).await?, to)
            .await?)
    }

    async fn lanes_to_seek(
        &self,
        consumer: Option<&str>,
        source: Option<&str>,
        to: SeekTo,
    ) -> Result<Vec<Lane>> {
        if let SeekTo::Seq(seq) = to
            && self.engine.store.message(seq).await?.is_none()
        {
            return Err(Error::Invalid(format!(
                "there is no message with seq {seq}, so nothing was moved; give start, end or the seq of one that is stored"
            )));
        }
        let consumer = self.consumer(consumer)?;
        match source {
            Some(_) => self.lanes(consumer, source),
            None => Ok(self.lanes_read_by(consumer, &self.engine.store.lanes_in_use().await?)),
        }
    }

    /// Moves a consumer and voids its receipts. Returns how many messages are unread after that.
    pub async fn seek(
        &self,
        consumer: Option<&str>,
        source: Option<&str>,
        to: SeekTo,
    ) -> Result<u64> {
        let lanes = self.lanes_to_seek(consumer, source, to).await?;
        self.engine.store.greet(self.consumer(consumer)?, None, Vec::new()).await?;
        self.engine.store.seek(lanes.clone(), to).await?;
        Ok(self.engine.store.backlogs(lanes).await?.iter().map(|backlog| backlog.unread).sum())
    }

    /// The oldest thousand.
    pub async fn dead_letters(&self, consumer: Option<&str>) -> Result<Vec<DeadLetter>> {
        Ok(self.engine.store.dead_letters(self.lanes_of(consumer)?, MAX_LIMIT).await?)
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
