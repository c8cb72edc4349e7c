//! Takes a gateway's deliveries into the inbox, each exactly once.
//!
//! The place in the gateway's queue is the last receipt, which is committed with its records. The
//! source's cursor stays that of poll mode, and the gateway moves it along. So either mode can take
//! over from the other at any moment.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use tidings_core::{
    Adapter, Batch, Beyond, Dropped, Note, Record, Sink, SourceError, Stream, chat::Channel,
};

use crate::{
    Link, Subscription,
    link::Connection,
    protocol::{Delivery, FromAgent, FromGateway, Parcel, Publication, Routes},
};

const RECEIPT: &str = "gateway:receipt";
/// The hash of the last cursor that the gateway knew of. Any other is the agent's own doing.
const SHARED_CURSOR: &str = "gateway:cursor";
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
        adapter.warnings.extend(self.subscription.warning());
        Adapter { stream: Some(Arc::new(self)), is_relayed: true, ..adapter }
    }

    /// One connection. It ends well only if the gateway asks for another.
    async fn connect(
        &self,
        cursor: &mut Option<String>,
        sink: &dyn Sink,
    ) -> Result<(), SourceError> {
        let mut notes = sink.recall([RECEIPT, SHARED_CURSOR].map(String::from).into()).await?;
        let known = cursor.as_deref().map(shared);
        let is_own = notes.get(SHARED_CURSOR) != known.as_ref().map(|note| &note.value);
        let publication = Publication {
            subscription: Some(self.subscription.clone()),
            receipt: notes.remove(RECEIPT),
            resume: cursor.clone().filter(|_| is_own),
            position: cursor.clone().filter(|_| !is_own),
        };
        let (connection, beyond) = self.link.publish(publication).await?;
        sink.report(beyond).await?;
        sink.commit(noting(known)).await?;
        self.listen(connection, cursor, sink).await
    }

    async fn listen(
        &self,
        mut connection: Connection,

        cursor: &mut Option<String>,
        sink: &dyn Sink,
    ) -> Result<(), SourceError> {
        loop {
            match connection.next().await? {
                Some(FromGateway::Delivery(delivery)) => {
                    let (receipt, position) = (delivery.receipt.clone(), delivery.position.clone());
                    sink.commit(self.unpack(delivery)).await?;
                    *cursor = position.or(cursor.take());
                    connection.send(&FromAgent::Acknowledge { receipt }).await?;
                }
                Some(FromGateway::Status(beyond)) => sink.report(beyond).await?,
                Some(FromGateway::End { failure }) => return failure.map_or(Ok(()), Err),
                None => sink.alive().await?,
            }
        }
    }

    fn unpack(&self, Delivery { parcels, receipt, position }: Delivery) -> Batch {
        let notes = position.as_deref().map(shared).into_iter().chain([Note::new(
            RECEIPT,
            receipt,
            Note::FOR_GOOD,
        )]);
        let mut batch = Batch { cursor: position.clone(), ..noting(notes) };
        for parcel in parcels {
            match parcel {
                Parcel::Record { record, routes } => {
                    let Routes { observed, live } = (self.sort)(&record, routes);
                    batch
                        .records
                        .extend(live.then(|| Record { channel: Channel::Live, ..record.clone() }));
                    batch.records.extend(observed.then_some(record));
                }
                Parcel::Dropped { record, field } => batch.dropped.push(Dropped { record, field }),
                Parcel::Gap { text } => batch.gaps.push(text),
                Parcel::Deleted { id } => batch.deleted.push(id),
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
            Beyond { failure: Some(failure), .. } => Err(failure),
            Beyond { has_credential: true, .. } => Ok(Vec::new()),
            _ => Ok(vec!["no credential connected: nothing arrives until the gateway's operator connects one".into()]),
        }
    }
}

fn noting(notes: impl IntoIterator<Item = Note>) -> Batch {
    Batch { notes: notes.into_iter().collect(), ..Batch::default() }
}

fn shared(cursor: &str) -> Note {
    Note::new(SHARED_CURSOR, blake3::hash(cursor.as_bytes()).to_string(), Note::FOR_GOOD)
}
