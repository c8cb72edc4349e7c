//! Readers and sources, set up as a user would.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Value, json};
use tidings_core::{Adapter, InvalidSetting, Record, Setup, Source, SourceConfig};
use tidings_mail::{ImapConfig, Reader};
use tidings_testkit::{Dovecot, ManualClock, TestMail, fake_imap::FakeImap};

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

pub(crate) fn mails<const N: usize>(subjects: [&str; N]) -> [Vec<u8>; N] {
    subjects.map(|subject| TestMail::new(subject).bytes())
}

/// Builds a source from these settings, laid over a minimal config.
pub(crate) fn build(layers: &[Value]) -> Result<Adapter, InvalidSetting> {
    let mut settings = json!({"host": Dovecot::HOST, "username": Dovecot::USERNAME, "password": Dovecot::PASSWORD});
    for (key, value) in layers.iter().flat_map(|layer| layer.as_object().unwrap()) {
        settings[key] = value.clone();
    }
    let clock = ManualClock::at(Timestamp::now());
    let setup = Setup { name: "imap:work".into(), folder: "/".into(), clock };
    serde_json::from_value::<ImapConfig>(settings).unwrap().build(&setup)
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
