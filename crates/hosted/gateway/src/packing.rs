//! Wraps an adapter so that what it collects is stored as parcels.
//!
//! A parcel is the raw bytes of a message that has no text. So nothing on the way cuts, indexes or
//! revises records: the agent's own inbox does that, as it would in poll mode.

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use tidings_core::{
    Adapter, Batch, Dropped, Record, Sink, Source, SourceError, Stream, chat::Channel,
};
use tidings_engine::{SourceSpec, apart::Apart, intake::Screened, storage::Message};
use tidings_hosted::protocol::{Parcel, Routes};

const SIZE_KEY: &str = "bytes";

pub(crate) fn pack(parcel: &Parcel) -> serde_json::Result<Record> {
    let raw = serde_json::to_vec(parcel)?;
    let metadata = [(SIZE_KEY.to_owned(), raw.len().into())].into_iter().collect();
    Ok(Record { raw: Some(raw), metadata, ..Record::default() })
}

pub(crate) fn size(message: &Message) -> u64 {
    message.metadata.get(SIZE_KEY).and_then(|bytes| bytes.as_u64()).unwrap_or(0)
}

/// A stream hears a record again from retries and history, and each copy would count toward the cap.
/// A pull source's are not known so, since they are fetched again after the queue was passed over.
fn pack_once(parcel: &Parcel) -> serde_json::Result<Record> {
    let mut packed = pack(parcel)?;
    if let (Parcel::Record { .. }, Some(raw)) = (parcel, &packed.raw) {
        packed.id = blake3::hash(raw).to_string();
    }
    Ok(packed)
}

/// A source that stores the adapter's records as parcels, after the adapter's rules.
pub(crate) fn source(queue: &Apart, Adapter { pull, stream, rules, .. }: Adapter) -> SourceSpec {
    let guard = Arc::new(queue.source(Adapter { rules, ..Adapter::default() }));
    queue.source(Adapter {
        pull: pull.map(|inner| Arc::new(Packing { inner, guard: guard.clone() }) as _),
        stream: stream.map(|inner| Arc::new(Packing { inner, guard: guard.clone() }) as _),
        ..Adapter::default()
    })
}

struct Packing<T> {
    inner: T,
    guard: Arc<SourceSpec>,
}

impl<T> Packing<T> {
    fn batch(
        &self,
        batch: Batch,
        pack: fn(&Parcel) -> serde_json::Result<Record>,
    ) -> Result<Batch, SourceError> {
        let Batch { mut records, gaps, deleted, .. } = batch;
        // A record that both channels have taken travels once.
        let live = records.extract_if(.., |record| record.channel == Channel::Live);
        let mut live: Vec<_> =
            live.map(|record| Record { channel: Channel::Observed, ..record }).collect();
        let mut parcels: Vec<Parcel> = gaps.into_iter().map(|text| Parcel::Gap { text }).collect();
        for record in records {
            // The record itself travels uncleaned, so that the agent has all that it would have had.
            parcels.push(match self.guard.screen(record.clone()) {
                Screened::Dropped(Dropped { record, field }) => Parcel::Dropped { record, field },
                Screened::Kept(_) => {
                    let twin =
                        live.iter().position(|twin| *twin == record).map(|at| live.remove(at));
                    Parcel::Record {
                        record,
                        routes: Routes { observed: true, live: twin.is_some() },
                    }
                }
            });
        }
        let routes = Routes { observed: false, live: true };
        parcels.extend(live.into_iter().map(|record| Parcel::Record { record, routes }));
        parcels.extend(deleted.into_iter().map(|id| Parcel::Deleted { id }));
        let records = parcels.iter().map(pack).collect::<Result<_, _>>();
        let records = records
            .map_err(|error| SourceError::Retry(format!("a record cannot be packed: {error}")))?;
        Ok(Batch { records, gaps: Vec::new(), deleted: Vec::new(), ..batch })
    }
}

#[async_trait]
impl Source for Packing<Arc<dyn Source>> {
    async fn fetch(&self, cursor: Option<&str>, limit: usize) -> Result<Batch, SourceError> {
        self.batch(self.inner.fetch(cursor, limit).await?, pack)
    }

    async fn close(&self) {
        self.inner.close().await;
    }
}

#[async_trait]
impl Stream for Packing<Arc<dyn Stream>> {
    async fn run(&self, cursor: Option<&str>, sink: &dyn Sink) -> Result<(), SourceError> {
        self.inner.run(cursor, &Packing { inner: sink, guard: self.guard.clone() }).await
    }
}

#[async_trait]
impl Sink for Packing<&dyn Sink> {
    async fn commit(&self, batch: Batch) -> Result<(), SourceError> {
        self.inner.commit(self.batch(batch, pack_once)?).await
    }

    async fn recall(&self, keys: Vec<String>) -> Result<BTreeMap<String, String>, SourceError> {
        self.inner.recall(keys).await
    }

    async fn recall_all(
        &self,
        prefix: &str,
        limit: usize,
    ) -> Result<BTreeMap<String, String>, SourceError> {
        self.inner.recall_all(prefix, limit).await
    }

    async fn catch_up(&self) -> Result<(), SourceError> {
        self.inner.catch_up().await
    }

    async fn alive(&self) -> Result<(), SourceError> {
        self.inner.alive().await
    }
}
