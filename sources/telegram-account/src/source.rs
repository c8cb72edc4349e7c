//! The source: it opens a run, and hands over what each step brings in batches of the size asked.

use std::{collections::HashSet, sync::Arc};

use async_trait::async_trait;
use grammers_tl_types::functions::updates::GetState;
use tidings_core::{Batch, Rehearsal, Secret, Source, SourceError};
use tokio::sync::Mutex;

use crate::{cursor::Cursor, network::Network, run::Run, session::SessionFile};

pub(crate) struct Settings {
    pub name: String,
    pub api_id: i32,
    pub api_hash: Secret,
    pub excluded: HashSet<i64>,
    pub folders: Vec<String>,
    pub session: SessionFile,
    pub network: Arc<dyn Network>,
}

pub(crate) struct Account {
    pub settings: Arc<Settings>,
    open: Mutex<Option<Open>>,
}

struct Open {
    run: Run,
    /// The rest of a reply that was too long for one batch, and the cursor that asks for it.
    rest: Option<(String, Batch)>,
}

impl Settings {
    pub(crate) fn how_to_log_in(&self) -> String {
        format!("run: tidings login {}", self.name)
    }
}

impl Account {
    pub(crate) fn new(settings: Settings) -> Self {
        Self { settings: Arc::new(settings), open: Mutex::default() }
    }
}

#[async_trait]
impl Source for Account {
    async fn fetch(&self, written: Option<&str>, limit: usize) -> Result<Batch, SourceError> {
        let cursor = written.map(Cursor::parse).transpose().map_err(|cause| SourceError::Fix {
            cause,
            remedy: "reset the source's cursor".into(),
        })?;
        // Taken out, so that a fetch that fails or is dropped gives up the login.
        let mut slot = self.open.lock().await;
        let mut open = match slot.take() {
            Some(open) => open,
            None => Open { run: Run::start(self.settings.clone()).await?, rest: None },
        };
        let mut batch = match open.rest.take() {
            Some((asked_by, rest)) if Some(asked_by.as_str()) == written => rest,
            _ => open.run.step(cursor.clone()).await?,
        };
        // A reply's state covers all of it, so it waits for the last of its records.
        if let Some(cursor) = cursor.filter(|_| batch.records.len() > limit) {
            let records = batch.records.drain(..limit).collect();
            let next = Cursor { part: cursor.part.wrapping_add(1), ..cursor }.to_json();
            let first =
                Batch { records, cursor: Some(next.clone()), has_more: true, ..Batch::default() };
            open.rest = Some((next, std::mem::replace(&mut batch, first)));
        }
        *slot = Some(open);
        Ok(batch)
    }

    async fn close(&self) {
        self.open.lock().await.take();
    }

    async fn rehearse(&self, _: Option<&str>) -> Result<Rehearsal, SourceError> {
        Run::start(self.settings.clone()).await?.api.call(GetState {}).await?;
        Ok(Rehearsal::default())
    }

    fn validate_cursor(&self, cursor: &str) -> Result<(), String> {
        Cursor::parse(cursor).map(drop)
    }
}
