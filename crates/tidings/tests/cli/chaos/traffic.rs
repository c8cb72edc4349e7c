//! Senders, an upstream that is pulled, and a reader. Each tries again whenever it is refused.

use std::{
    fs::File,
    io::Write,
    sync::{
        Arc, Mutex, MutexGuard,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use serde_json::{Value, json};
use tidings_testkit::eventually;
use tokio::task::JoinHandle;

use super::ledger::Ledger;
use crate::support::{Api, each, record};

/// Bounds the load, and is not a wait for anything.
const PACE: Duration = Duration::from_millis(25);
const MOST_RECORDS: usize = 1_000_000;

pub(super) struct Traffic {
    api: Mutex<Api>,
    ledger: Mutex<Ledger>,
    upstream: File,
    pub(super) is_over: AtomicBool,
    /// The reader's next messages die with it.
    pub(super) reader_dies: AtomicBool,
}

impl Traffic {
    pub(super) fn new(api: Api, upstream: File) -> Arc<Self> {
        let (ledger, is_over, reader_dies) = Default::default();
        Arc::new(Self { api: Mutex::new(api), upstream, ledger, is_over, reader_dies })
    }

    pub(super) fn api(&self) -> MutexGuard<'_, Api> {
        self.api.lock().unwrap()
    }

    pub(super) fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap()
    }

    pub(super) fn start(self: &Arc<Self>) -> Vec<JoinHandle<()>> {
        let work = |role: usize| {
            let traffic = self.clone();
            tokio::spawn(async move {
                for number in (0..MOST_RECORDS).take_while(|_| !traffic.is_over.load(Relaxed)) {
                    let record = record(&format!("{role}.{number}"));
                    match role {
                        0 => traffic.read().await,
                        1 => traffic.publish(&record).await,
                        _ => traffic.push(record).await,
                    }
                }
            })
        };
        (0..4).map(work).collect()
    }

    pub(super) async fn stop(&self, tasks: Vec<JoinHandle<()>>) {
        self.is_over.store(true, Relaxed);
        futures::future::try_join_all(tasks).await.unwrap();
    }

    /// Returns when messages have again gone all the way through.
    pub(super) async fn flows(&self) {
        let before = self.ledger().settled.len();
        eventually(async || self.ledger().settled.len() > before + 5).await;
    }

    pub(super) async fn push(&self, record: Value) {
        self.post("/api/sources/pushed/messages", &record).await;
        self.accept(&record);
    }

    async fn publish(&self, record: &Value) {
        (&self.upstream).write_all(format!("{record}\n").as_bytes()).unwrap();
        self.accept(record);
        self.pull().await;
    }

    fn accept(&self, record: &Value) {
        self.ledger().accepted.insert(record["id"].as_str().unwrap().into());
    }

    /// Whether it ran, and to the end.
    pub(super) async fn pull(&self) -> bool {
        let report = self.post("/api/sources/pulled/sync", &json!({})).await;
        report["error"].is_null() && report["skipped"].is_null()
    }

    pub(super) async fn read(&self) {
        let page = self.post("/api/tools/poll_all_sources", &json!({"lease_seconds": 2})).await;
        let ids = each(&page["messages"], "/id");
        if ids.is_empty() || self.reader_dies.swap(false, Relaxed) {
            return;
        }
        {
            let ledger = &mut *self.ledger();
            let back = ids.iter().filter(|id| ledger.settled.contains(*id));
            ledger.back_after_settling.extend(back.cloned());
            ledger.acknowledged.extend(ids.clone());
        }
        let ack = self.post("/api/tools/ack_messages", &json!({"receipt": page["receipt"]})).await;
        if ack["acknowledged"] == ids.len() {
            self.ledger().settled.extend(ids);
        }
    }

    pub(super) async fn post(&self, path: &str, body: &Value) -> Value {
        loop {
            tokio::time::sleep(PACE).await;
            let api = self.api().clone();
            if let Some(answer) = api.post_amid_faults(path, body, Duration::from_secs(30)).await {
                return answer;
            }
            self.ledger().retries += 1;
        }
    }
}
