//! Events that are posted to `/hooks/NAME`: check the sender, read the events, store, then answer.

mod cloud_events;
mod config;
mod event;
mod github;
mod pointers;
mod signature;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use tidings_core::{Batch, Clock, Note, Posted, Receiver, Record, Refusal, Sink};

pub use self::config::WebhookConfig;
use self::{event::Event, pointers::Pointers, signature::Signature};
use crate::digest;

/// GitHub sends up to 25 MB.
const BODY_BYTES: usize = 25 << 20;
/// Senders give up on a delivery within about three days.
const RETRIES_LAST: Duration = Duration::from_hours(7 * 24);
const TAKEN: &str = "ok\n";

struct Webhook {
    signature: Signature,
    is_github: bool,
    pointers: Pointers,
    clock: Arc<dyn Clock>,
}

#[async_trait]
impl Receiver for Webhook {
    fn max_bytes(&self) -> usize {
        BODY_BYTES
    }

    async fn receive(&self, posted: &Posted, sink: &dyn Sink) -> Result<String, Refusal> {
        self.signature.check(posted, self.clock.now()).map_err(Refusal::Unsigned)?;
        let delivery = ["webhook-id", "x-github-delivery", "idempotency-key"]
            .into_iter()
            .find_map(|name| posted.header(name).filter(|id| !id.is_empty()));
        let events = self.events(posted).map_err(Refusal::Malformed)?;
        let records: Vec<Record> =
            events.into_iter().map(|event| self.record(event, delivery)).collect();

        // A record that is named for its delivery is skipped as a repeat. One that is named for a
        // thing that changes is not, and a late retry would bring the thing's old state back.
        let mut notes = Vec::new();
        if let Some(delivery) = delivery.filter(|_| records.iter().any(|one| !one.immutable)) {
            let key = digest(delivery);
            if !sink.recall(vec![key.clone()]).await?.is_empty() {
                return Ok(TAKEN.into());
            }
            notes.push(Note::new(key, "delivered", RETRIES_LAST));
        }
        sink.commit(Batch { records, notes, ..Batch::default() }).await?;
        Ok(TAKEN.into())
    }
}

impl Webhook {
    fn events(&self, posted: &Posted) -> Result<Vec<Event>, String> {
        if posted.header("content-encoding").is_some_and(|name| name != "identity") {
            return Err("the body is compressed; send it without Content-Encoding".into());
        }
        if self.is_github {
            return Ok(vec![github::read(posted)?]);
        }
        cloud_events::read(posted, Event::plain(&posted.body, &event::media_type(posted))?)
    }

    fn record(&self, event: Event, delivery: Option<&str>) -> Record {
        let Event { mut record, json, sent } = event;
        record.record_type = "webhook_event".into();
        if record.id.is_empty() {
            record.id = delivery.unwrap_or_default().into();
        }
        record.handle = delivery.map(Into::into);
        record.immutable = true;
        self.pointers.apply(&json, &mut record);
        record.raw = (sent != record.content.as_bytes()).then_some(sent);
        record
    }
}
