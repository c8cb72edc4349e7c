//! What waits for one agent from one provider, and what that agent has asked for.

use tidings_core::{Note, text::count};
use tidings_engine::{
    Engine, Result,
    apart::{Apart, Taken},
    notebook::Notebook,
    storage::{Message, StoreError},
};
use tidings_hosted::{
    Subscription,
    protocol::{Delivery, Parcel, Publication},
};

use crate::{Agent, Credential, packing};

/// The notebook that holds the subscriptions, each under the name of its queue.
pub(crate) const SUBSCRIPTIONS: &str = "gateway";
const PARCELS_AT_ONCE: usize = 100;
const BYTES_AT_ONCE: u64 = 1 << 20;

#[derive(Clone)]
pub struct Queue {
    pub(crate) source: Apart,
    subscriptions: Notebook,
    pub(crate) credential: Option<Credential>,
}

impl Queue {
    pub fn new(engine: &Engine, agent: &Agent, provider: &str) -> Self {
        let credential = agent.credentials.get(provider).cloned();
        let source = engine.apart(&format!("{provider}:{}", agent.name));
        Self { source, subscriptions: engine.notebook(SUBSCRIPTIONS), credential }
    }

    pub(crate) fn name(&self) -> &str {
        self.source.name()
    }

    pub async fn is_subscribed(&self) -> Result<bool> {
        Ok(!self.subscriptions.read(vec![self.name().to_owned()]).await?.is_empty())
    }

    pub async fn waiting(&self) -> Result<u64> {
        Ok(self.source.backlog().await?.unread)
    }

    /// The subscription comes last, so that collecting never starts from the wrong place.
    pub(crate) async fn take_publication(
        &self,
        Publication { subscription, receipt, resume, position }: Publication,
    ) -> Result<()> {
        if let Some(receipt) = receipt {
            self.source.acknowledge(&receipt).await?;
        }
        // A gateway that is new, or has lost its store, would start from now and leave a hole.
        let is_new = self.source.cursor().await?.is_none();
        let resume = resume.or(position.filter(|_| is_new));
        if let Some((cursor, subscription)) = resume.zip(subscription.as_ref()) {
            self.resume(cursor, subscription).await?;
        }
        let json = subscription
            .as_ref()
            .map(serde_json::to_string)
            .transpose()
            .map_err(StoreError::from)?;
        let note = json.map_or_else(
            || Note::forget(self.name()),
            |json| Note::new(self.name(), json, Note::FOR_GOOD),
        );
        self.subscriptions.write(note).await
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
            self.source.skip().await?;
        }
        self.source.set_cursor(cursor).await
    }

    /// What the agent is to get next, if anything. `told` is the last position that it was given.
    pub(crate) async fn next_delivery(&self, told: &Option<String>) -> Result<Option<Delivery>> {
        // Read first: all that lies before a cursor was committed with it.
        let cursor = self.source.cursor().await?;
        let backlog = self.source.backlog().await?;
        if backlog.unread + backlog.lost == 0 && (cursor.is_none() || cursor == *told) {
            return Ok(None);
        }
        // A lease forgets the losses, so they are written down before it.
        self.note_loss(backlog.lost).await?;

        let mut bytes = 0;
        let fits = move |message: &Message| {
            let has_room = bytes < BYTES_AT_ONCE;
            bytes += packing::size(message);
            has_room
        };
        let Taken { raw, receipt, is_all, lost } = self.source.take(PARCELS_AT_ONCE, fits).await?;
        self.note_loss(lost.saturating_sub(backlog.lost)).await?;
        let parcels = raw
            .iter()
            .map(|raw| serde_json::from_slice(raw))
            .collect::<Result<_, _>>()
            .map_err(StoreError::from)?;
        Ok(Some(Delivery { parcels, receipt, position: cursor.filter(|_| is_all) }))
    }

    async fn note_loss(&self, lost: u64) -> Result<()> {
        if lost == 0 {
            return Ok(());
        }
        let text = format!(
            "The gateway lost {}, which waited too long or behind too many others. Connect more often, or ask its operator to raise max_stored_messages or message_ttl_days.",
            count(lost, "record")
        );
        self.source.post(packing::pack(&Parcel::Gap { text }).map_err(StoreError::from)?).await
    }
}
