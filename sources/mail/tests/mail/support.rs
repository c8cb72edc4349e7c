//! Readers and sources, set up as a user would.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Value, json};
use tempfile::TempDir;
use tidings_content::mail::Reader;
use tidings_core::{Adapter, InvalidSetting, Record, Setup, Source, SourceConfig, SourceError};
use tidings_fake_mail::imap::FakeImap;
use tidings_mail::ImapConfig;
use tidings_testkit::{Dovecot, ManualClock, TestMail};

pub(crate) fn reader() -> Reader {
    Reader {
        label: "work".into(),
        record_type: "mail",
        own_addresses: vec!["Me@example.org".into()],
        trusted_receivers: Vec::new(),
    }
}

pub(crate) fn read(mail: &TestMail) -> Record {
    reader().read(mail.bytes())
}

/// The content below the heading.
pub(crate) fn body(record: &Record) -> &str {
    let content = record.content.as_str();
    if !["Subject: ", "From: ", "Date: "].iter().any(|heading| content.starts_with(heading)) {
        return content;
    }
    content.split_once("\n\n").map_or("", |(_, body)| body)
}

pub(crate) fn subjects(records: &[Record]) -> Vec<&str> {
    records.iter().map(|record| record.metadata["subject"].as_str().unwrap()).collect()
}

/// That of an IMAP record.
pub(crate) fn handle(record: &Record) -> Value {
    serde_json::from_str(record.handle.as_ref().unwrap()).unwrap()
}

pub(crate) fn mails<const N: usize>(subjects: [&str; N]) -> [Vec<u8>; N] {
    subjects.map(|subject| TestMail::new(subject).bytes())
}

/// What the sources of one test share, as the processes of one home do.
pub(crate) struct Home {
    pub(crate) clock: Arc<ManualClock>,
    pub(crate) setup: Setup,
    _folder: TempDir,
}

impl Home {
    pub(crate) fn new() -> Self {
        let (clock, folder) = (ManualClock::at(Timestamp::now()), TempDir::new().unwrap());
        let logins = folder.path().join("logins");
        let setup = Setup {
            permits: Default::default(),
            name: "work".into(),
            folder: "/".into(),
            logins,
            private: Vec::new(),
            clock: clock.clone(),
        };
        Self { clock, setup, _folder: folder }
    }

    /// Builds a source from these settings, each laid over those before it.
    pub(crate) fn build<C: SourceConfig>(
        &self,
        layers: &[Value],
    ) -> Result<Adapter, InvalidSetting> {
        let settings = layers.iter().flat_map(|layer| layer.as_object().unwrap().clone()).collect();
        serde_json::from_value::<C>(Value::Object(settings)).unwrap().build(&self.setup)
    }
}

/// Builds an IMAP source from these settings, laid over a minimal config.
pub(crate) fn build(layers: &[Value]) -> Result<Adapter, InvalidSetting> {
    let minimal = json!({"host": Dovecot::HOST, "username": Dovecot::USERNAME, "password": Dovecot::PASSWORD});
    Home::new().build::<ImapConfig>(&[&[minimal], layers].concat())
}

/// The cause and the remedy of an error that needs a person.
#[track_caller]
pub(crate) fn fix<T>(outcome: Result<T, SourceError>) -> String {
    match outcome.err() {
        Some(error @ SourceError::Fix { .. }) => error.to_string(),
        other => panic!("it needs no person: {other:?}"),
    }
}

pub(crate) trait Server {
    fn address(&self) -> Value;

    fn adapter(&self, settings: Value) -> Adapter {
        build(&[self.address(), settings]).unwrap()
    }

    fn source(&self, settings: Value) -> Arc<dyn Source> {
        self.adapter(settings).pull.unwrap()
    }
}

impl Server for Dovecot {
    fn address(&self) -> Value {
        json!({"port": self.port(), "ca_file": self.ca_file()})
    }
}

impl Server for FakeImap {
    fn address(&self) -> Value {
        json!({"port": self.port, "pinned_cert_file": self.certificates.cert_file()})
    }
}

/// Makes a test of each of these functions, which runs it against every provider's habits.
macro_rules! under_each_profile {
    ($($test:ident)+) => {
        mod under_each_profile {$(
            #[tokio::test]
            async fn $test() {
                for profile in tidings_fake_mail::imap::PROFILES {
                    println!("as {}", profile.name);
                    profile.during(super::$test()).await;
                }
            }
        )+}
    };
}
pub(crate) use under_each_profile;
