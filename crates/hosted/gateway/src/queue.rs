//! What waits for one agent from one provider, and what that agent has asked for.

use std::{collections::BTreeMap, time::Duration};

use tidings_core::{Note, text::count};
use tidings_engine::{Engine, GATEWAY_CONSUMER, Result};
use tidings_hosted::{
    Subscription,
    protocol::{Delivery, Parcel, Publication},
};
use tidings_store::{Lane, LeaseRequest, Message, SeekTo, Store, StoreError, Within};

use crate::{Agent, Credential, packing};

/// The owner of the notes that hold subscriptions.
const SUBSCRIPTIONS: &str = "@gateway";
const FOR_GOOD: Duration = Duration::from_hours(100 * 365 * 24);
const PARCELS_AT_ONCE: usize = 100;
const BYTES_AT_ONCE: u64 = 1 << 20;

#[derive(Clone)]
pub struct Queue {
    engine: Engine,
    /// Its source. No configured source's name starts with `@`.
    pub(crate) name: String,
    pub(crate) credential: Option<Credential>,
}

/// Every subscription, by the name of its queue.
pub(crate) async fn subscriptions(store: &Store) -> Result<BTreeMap<String, String>> {
    Ok(store.notes_under(SUBSCRIPTIONS, "", i32::MAX as usize).await?)
}

impl Queue {
    pub fn new(engine: &Engine, agent: &Agent, provider: &str) -> Self {
        let credential = agent.credentials.get(provider).cloned();
        Self { engine: engine.clone(), name: format!("@{provider}:{}", agent.name), credential }
    }

    pub async fn is_subscribed(&self) -> Result<bool> {
        Ok(!self.store().notes(SUBSCRIPTIONS, vec![self.name.clone()]).await?.is_empty())
    }

    pub async fn waiting(&self) -> Result<u64> {
        Ok(self.store().backlogs(self.lanes()).await?.iter().map(|backlog| backlog.unread).sum())
    }

    /// The subscription comes last, so that collecting never starts from the wrong place.
    pub(crate) async fn take_publication(
        &self,
        Publication { subscription, receipt, resume, position }: Publication,
    ) -> Result<()> {
        if let Some(receipt) = receipt {
            self.acknowledge(&receipt).await?;
        }
        // A gateway that is new, or has lost its store, would start from now and leave a hole.
        let is_new = self.store().source(&self.name).await?.cursor.is_none();
        let resume = resume.or(position.filter(|_| is_new));
        if let Some((cursor, subscription)) = resume.zip(subscription.as_ref()) {
            self.resume(cursor, subscription).await?;
        }
        let json = subscription
            .as_ref()
            .map(serde_json::to_string)
            .transpose()
            .map_err(StoreError::from)?;
        let note = json
            .map_or_else(|| Note::forget(&self.name), |json| Note::new(&self.name, json, FOR_GOOD));
        Ok(self.store().save_notes(SUBSCRIPTIONS.into(), vec![note]).await?)
    }

    /// Goes on from where the agent has got to by itself. What waits may tell the same news in other
    /// words, so it is passed over if it can be fetched again. A stream's is kept, and the agent
    /// skips what it has.
    async fn resume(&self, cursor: String, subscription: &Subscription) -> Result<()> {
        let pull = self
            .credential
            .as_ref()
            .and_then(|credential| (credential.build)(subscription).ok()?.pull);
        if let Some(pull) = pull {
            pull.validate_cursor(&cursor).map_err(tidings_engine::Error::Invalid)?;
            self.store().seek(self.lanes(), SeekTo::End).await?;
        }
        Ok(self.store().set_cursor(&self.name, Some(cursor)).await?)
    }

    /// What the agent is to get next, if anything. `told` is the last position that it was given.
    pub(crate) async fn next_delivery(&self, told: &Option<String>) -> Result<Option<Delivery>> {
        let store = self.store();
        // Read first: all that lies before a cursor was committed with it.
        let cursor = store.source(&self.name).await?.cursor;
        let backlog = store.backlogs(self.lanes()).await?.pop().unwrap_or_default();
        if backlog.unread + backlog.lost == 0 && (cursor.is_none() || cursor == *told) {
            return Ok(None);
        }
        // A lease forgets the losses, so they are written down before it.
        self.note_loss(backlog.lost).await?;
        let request = LeaseRequest {
            lanes: self.lanes(),
            limit: PARCELS_AT_ONCE,
            limit_per_source: PARCELS_AT_ONCE,
            // The queue has one reader, whose next stream should not have to wait for a lapse.
            duration: Duration::ZERO,
            max_deliveries: None,
            fence: None,
        };
        let mut bytes = 0;
        let fits = move |message: &Message| {
            let has_room = bytes < BYTES_AT_ONCE;
            bytes += packing::size(message);
            has_room
        };
        let lease = store.lease(request, fits).await?;
        let mut parcels = Vec::new();
        for message in &lease.messages {
            // One that has just been removed is counted as a loss by that.
            let raw = store.raw(message.seq).await?;
            parcels.extend(
                raw.map(|raw| serde_json::from_slice(&raw))
                    .transpose()
                    .map_err(StoreError::from)?,
            );
        }
        let after = lease.backlogs.first().cloned().unwrap_or_default();
        self.note_loss(after.lost.saturating_sub(backlog.lost)).await?;
        let is_all = after.unread <= lease.messages.len() as u64;
        Ok(Some(Delivery { parcels, receipt: lease.receipt, position: cursor.filter(|_| is_all) }))
    }

    pub(crate) async fn acknowledge(&self, receipt: &str) -> Result<()> {
        let own = Within { sources: vec![self.name.clone()], consumers: None };
        Ok(self.store().ack(receipt, Some(own)).await.map(drop)?)
    }

    async fn note_loss(&self, lost: u64) -> Result<()> {
        if lost == 0 {
            return Ok(());
        }
        let text = format!(
            "The gateway lost {}, which waited too long or behind too many others. Connect more often, or ask its operator to raise max_stored_messages or message_ttl_days.",
            count(lost, "record")
        );
        self.engine
            .post(&self.name, packing::pack(&Parcel::Gap { text }).map_err(StoreError::from)?)
            .await
    }

    fn lanes(&self) -> Vec<Lane> {
        vec![Lane { source: self.name.clone(), consumer: GATEWAY_CONSUMER.into() }]
    }

    fn store(&self) -> &Store {
        self.engine.store()
    }
}
