//! Takes a gateway's deliveries into the inbox, each exactly once.
//!
//! The place in the gateway's queue is the last receipt, which is committed with its records. The
//! source's cursor stays that of poll mode, and the gateway moves it along. So either mode can take
//! over from the other at any moment.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use tidings_core::{
    Adapter, Batch, Dropped, Note, Record, Sink, SourceError, Stream,
    hosting::{self, Hosting},
};
use tokio::time::Instant;

use crate::{
    Link, Subscription,
    link::Connection,
    protocol::{Delivery, FromAgent, FromGateway, Parcel, Publication, Routes, Status},
};

const RECEIPT: &str = "gateway:receipt";
/// The hash of the last cursor that the gateway knew of. Any other is the agent's own doing.
const SHARED_CURSOR: &str = "gateway:cursor";
const FOR_GOOD: Duration = Duration::from_hours(100 * 365 * 24);
/// The state lapses by itself, so a daemon that was killed does not look connected for long.
const STATE_LASTS: Duration = Duration::from_secs(150);
const STATE_RENEWED: Duration = Duration::from_mins(1);
const RELOAD_PAUSE: Duration = Duration::from_secs(1);

/// Decides a record's routes again, for a type whose own rules are more than a guardrail.
pub type Sort = Box<dyn Fn(&Record, Routes) -> Routes + Send + Sync>;

pub struct Hosted {
    pub link: Link,
    pub subscription: Subscription,
    pub sort: Sort,
}

impl Hosted {
    /// Makes this the adapter's one way in.
    pub fn feed(self, mut adapter: Adapter) -> Adapter {
        adapter.warnings.extend(self.link.warning().into_iter().chain(self.subscription.warning()));
        Adapter { stream: Some(Arc::new(self)), is_hosted: true, ..adapter }
    }

    fn warning_about(&self, gateway: &Status) -> Option<String> {
        self.subscription.warning_if_older().filter(|_| !gateway.takes_uncut)
    }

    /// One connection. It ends well only if the gateway asks for another.
    async fn connect(
        &self,
        cursor: &mut Option<String>,
        sink: &dyn Sink,
    ) -> Result<(), SourceError> {
        let mut notes =
            sink.recall([RECEIPT, SHARED_CURSOR, hosting::NOTE].map(String::from).into()).await?;
        let known = cursor.as_deref().map(shared);
        let is_own = notes.get(SHARED_CURSOR) != known.as_ref().map(|note| &note.value);
        let publication = Publication {
            subscription: Some(self.subscription.clone()),
            receipt: notes.remove(RECEIPT),
            resume: cursor.clone().filter(|_| is_own),
            position: cursor.clone().filter(|_| !is_own),
        };
        let failure = match self.link.publish(publication).await {
            Ok((connection, status)) => {
                if let Some(warning) = self.warning_about(&status) {
                    tracing::warn!("{warning}");
                }
                sink.report(status.failure.clone()).await?;
                sink.commit(noting(known.into_iter().chain([state(&status)]))).await?;
                let Err(failure) = self.listen(connection, status, cursor, sink).await else {
                    return Ok(());
                };
                failure
            }
            Err(failure) if notes.contains_key(hosting::NOTE) => failure,
            Err(failure) => return Err(failure),
        };
        sink.commit(Batch { failure: Some(failure), ..noting([Note::forget(hosting::NOTE)]) }).await
    }

    async fn listen(
        &self,
        mut connection: Connection,
        mut status: Status,
        cursor: &mut Option<String>,
        sink: &dyn Sink,
    ) -> Result<(), SourceError> {
        let mut renewed_at = Instant::now();
        loop {
            match connection.next().await? {
                Some(FromGateway::Delivery(delivery)) => {
                    let (receipt, position) = (delivery.receipt.clone(), delivery.position.clone());
                    sink.commit(self.unpack(delivery)).await?;
                    *cursor = position.or(cursor.take());
                    connection.send(&FromAgent::Acknowledge { receipt }).await?;
                }
                Some(FromGateway::Status(changed)) => {
                    status = changed;
                    sink.report(status.failure.clone()).await?;
                    sink.commit(noting([state(&status)])).await?;
                }
                Some(FromGateway::End { failure }) => return failure.map_or(Ok(()), Err),
                None => {}
            }
            if renewed_at.elapsed() >= STATE_RENEWED {
                sink.commit(noting([state(&status)])).await?;
                renewed_at = Instant::now();
            }
        }
    }

    fn unpack(&self, Delivery { parcels, receipt, position }: Delivery) -> Batch {
        let notes = position
            .as_deref()
            .map(shared)
            .into_iter()
            .chain([Note::new(RECEIPT, receipt, FOR_GOOD)]);
        let mut batch = Batch { cursor: position.clone(), ..noting(notes) };
        for parcel in parcels {
            match parcel {
                Parcel::Record { record, routes } => {
                    let Routes { observed, live } = (self.sort)(&record, routes);
                    batch.live.extend(live.then(|| record.clone()));
                    batch.records.extend(observed.then_some(record));
                }
                Parcel::Dropped { record, field } => batch.dropped.push(Dropped { record, field }),
                Parcel::Gap { text } => batch.gaps.push(text),
            }
        }
        batch
    }
}

#[async_trait]
impl Stream for Hosted {
    async fn run(&self, cursor: Option<&str>, sink: &dyn Sink) -> Result<(), SourceError> {
        // Returning would wait out a failure that the gateway reported, and its reload may have mended.
        let mut cursor = cursor.map(String::from);
        loop {
            self.connect(&mut cursor, sink).await?;
            tokio::time::sleep(RELOAD_PAUSE).await;
        }
    }

    async fn check(&self) -> Result<Vec<String>, SourceError> {
        match self.link.status().await? {
            Status { failure: Some(failure), .. } => Err(failure),
            status if status.has_credential => Ok(Vec::from_iter(self.warning_about(&status))),
            _ => Ok(vec!["no credential connected: nothing arrives until the gateway's operator connects one".into()]),
        }
    }
}

fn noting(notes: impl IntoIterator<Item = Note>) -> Batch {
    Batch { notes: notes.into_iter().collect(), ..Batch::default() }
}

fn shared(cursor: &str) -> Note {
    Note::new(SHARED_CURSOR, blake3::hash(cursor.as_bytes()).to_string(), FOR_GOOD)
}

fn state(status: &Status) -> Note {
    let state = if status.has_credential { Hosting::Connected } else { Hosting::NoCredential };
    Note::new(hosting::NOTE, state.as_str(), STATE_LASTS)
}
