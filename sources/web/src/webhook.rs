//! Events that are posted to `/hooks/NAME`: check the sender, read the events, store, then answer.

mod cloud_events;
mod config;
mod event;
mod form;
mod github;
mod headers;
mod json;
mod pointers;
mod signature;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use tidings_core::{Batch, Clock, Note, Posted, Receiver, Record, Refusal, Sink};

pub use self::config::WebhookConfig;
use self::{event::Event, headers::Headers, pointers::Pointers, signature::Signature};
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
    headers: Headers,
    /// Where this sender's JSON names the event, since no header does.
    own_id: Option<&'static str>,

    clock: Arc<dyn Clock>,
}

#[async_trait]
impl Receiver for Webhook {
    fn max_bytes(&self) -> usize {
        BODY_BYTES
    }

    async fn receive(&self, posted: &Posted, sink: &dyn Sink) -> Result<String, Refusal> {
        self.signature.check(posted, self.clock.now()).map_err(Refusal::Unsigned)?;
        let delivery = self.headers.delivery(posted);
        let events = self.events(posted).map_err(Refusal::Malformed)?;
        let records = Vec::from_iter(
            events.into_iter().enumerate().map(|(at, event)| self.record(event, at, posted)),
        );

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
        let media_type = event::media_type(posted);
        let event = if media_type == "multipart/form-data" {
            let content_type = posted.header("content-type").unwrap_or_default();
            Event::of_form(form::multipart(&posted.body, content_type)?, &posted.body)
        } else if let Some(events) = Event::lines(&posted.body, &media_type)? {
            return Ok(events);
        } else {
            Event::plain(&posted.body, &media_type)?
        };
        cloud_events::read(posted, event)
    }

    /// `at` is its place among the events of the request.
    fn record(&self, event: Event, at: usize, posted: &Posted) -> Record {
        let (Event { mut record, json, sent }, delivery) = (event, self.headers.delivery(posted));
        record.record_type = "webhook_event".into();
        if record.id.is_empty() {
            let own = self.own_id.and_then(|pointer| json.string(pointer));
            record.id = match own.as_deref().or(delivery) {
                Some(id) if at > 0 => format!("{id}#{at}"),
                id => id.unwrap_or_default().into(),
            };
        }
        self.headers.apply(posted, &mut record);
        record.handle = delivery.map(Into::into);
        record.immutable = true;
        self.pointers.apply(&json, &mut record);
        record.raw = (sent != record.content.as_bytes()).then_some(sent);
        record
    }
}
