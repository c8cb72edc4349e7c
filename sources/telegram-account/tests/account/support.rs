//! A source with a folder for its login, and a person with ready answers.

use std::{
    path::PathBuf,
    sync::{Arc, Mutex},
};

use async_trait::async_trait;
use serde_json::{Value, json};
use tempfile::TempDir;
use tidings_core::{Adapter, Person, Record, Secret, Setup, Source, SourceError};
use tidings_suite::Inbox;
use tidings_telegram_account::AccountConfig;
use tidings_testkit::ManualClock;

use crate::fake::{CODE, PHONE, Telegram};

pub(crate) struct Rig {
    pub telegram: Telegram,
    home: TempDir,
}

pub(crate) fn config(mut settings: Value) -> AccountConfig {
    settings["api_id"] = 12345.into();
    settings["api_hash"] = "0123abcd".into();
    serde_json::from_value(settings).unwrap()
}

impl Rig {
    pub(crate) fn logged_out() -> Self {
        Self { telegram: Telegram::new(), home: TempDir::new().unwrap() }
    }

    pub(crate) async fn new() -> Self {
        let rig = Self::logged_out();
        rig.log_in(&[PHONE, CODE]).await.unwrap();
        rig
    }

    pub(crate) fn logins(&self) -> PathBuf {
        self.home.path().join("logins")
    }

    pub(crate) fn setup(&self) -> Setup {
        let (folder, clock) = (self.home.path().into(), ManualClock::new());
        Setup {
            permits: Default::default(),
            name: "telegram".into(),
            folder,
            logins: self.logins(),
            private: Vec::new(),
            clock,
        }
    }

    fn adapter(&self, settings: Value) -> Adapter {
        config(settings).build_on(Arc::new(self.telegram.clone()), &self.setup()).unwrap()
    }

    pub(crate) fn source(&self, settings: Value) -> Arc<dyn Source> {
        self.adapter(settings).pull.unwrap()
    }

    /// An inbox that has taken its baseline.
    pub(crate) async fn inbox(&self, settings: Value) -> Inbox {
        let inbox = Inbox::new(self.source(settings), 50);
        assert_eq!(inbox.sync().await.unwrap(), []);
        self.telegram.take_calls();
        inbox
    }

    /// Returns all that the person was told and asked.
    pub(crate) async fn log_in(&self, answers: &[&str]) -> Result<String, SourceError> {
        let answers = answers.iter().rev().map(|&answer| answer.into()).collect();
        let person = Scripted { answers: Mutex::new(answers), heard: Mutex::default() };
        self.adapter(json!({})).login.unwrap().log_in(&person).await?;
        Ok(person.heard.into_inner().unwrap())
    }
}

/// The content of what a run brings.
pub(crate) async fn synced(inbox: &Inbox) -> Vec<String> {
    contents(&inbox.sync().await.unwrap())
}

pub(crate) fn contents(records: &[Record]) -> Vec<String> {
    records.iter().map(|record| record.content.clone()).collect()
}

struct Scripted {
    answers: Mutex<Vec<String>>,
    heard: Mutex<String>,
}

#[async_trait]
impl Person for Scripted {
    fn tell(&self, text: &str) {
        self.heard.lock().unwrap().extend([text, "\n"]);
    }

    fn send_to(&self, url: &str) {
        panic!("no page is needed, but {url} was opened");
    }

    async fn ask(&self, question: &str) -> Result<Option<String>, SourceError> {
        self.tell(question);
        Ok(self.answers.lock().unwrap().pop())
    }

    async fn ask_secret(&self, question: &str) -> Result<Option<Secret>, SourceError> {
        Ok(self.ask(&format!("(hidden) {question}")).await?.map(Secret::new))
    }
}
