//! The Gmail source against a fake, by the REST API and through gog.

mod backlogs;
mod failures;
mod records;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use serde_json::{Value, json};
use tidings_core::{Adapter, Clock, Source, time};
use tidings_fake_mail::gmail::{FakeGmail, Fault};
use tidings_mail::GmailConfig;
use tidings_suite::{Inbox, source_suite::Upstream};
use tidings_testkit::{TestMail, fake_oauth::Visitor};

use crate::support::Home;

/// A mailbox, and a home that reaches it directly or through gog.
pub(crate) struct Account<const GOG: bool = false> {
    pub(crate) fake: FakeGmail,
    pub(crate) home: Home,
}

pub(crate) type Direct = Account<false>;

impl<const GOG: bool> Account<GOG> {
    pub(crate) async fn logged_out() -> Self {
        Self { fake: FakeGmail::start().await, home: Home::new() }
    }

    pub(crate) fn adapter(&self, settings: Value) -> Adapter {
        // The clock stands still, so a wait for quota would never end.
        let common = json!({"account": FakeGmail::ACCOUNT, "quota_per_minute": u32::MAX});
        let way = if GOG {
            let (path, password) = (self.fake.gog_path(), FakeGmail::KEYRING_PASSWORD);
            [json!({"via": "gog"}), json!({"gog_path": path, "keyring_password": password})]
        } else {
            [self.fake.oauth.settings(), json!({"api_url": self.fake.http.url()})]
        };
        self.home.build::<GmailConfig>(&[&[common], &way[..], &[settings]].concat()).unwrap()
    }

    pub(crate) fn inbox(&self) -> Inbox {
        Inbox::new(self.source(), 20)
    }

    /// An inbox that has had its first run.
    async fn synced(&self) -> Inbox {
        let inbox = self.inbox();
        inbox.sync().await.unwrap();
        inbox
    }

    pub(crate) fn deliver(&self, subject: &str) -> String {
        self.deliver_with(subject, &["INBOX"], Duration::ZERO)
    }

    fn deliver_with(&self, subject: &str, labels: &[&str], age: Duration) -> String {
        let arrived = time::before(self.home.clock.now(), age);
        self.fake.mailbox().deliver(TestMail::new(subject).bytes(), labels, arrived)
    }

    fn break_at(&self, marker: &str, fault: Fault) {
        let mut mailbox = self.fake.mailbox();
        let holds = |bytes: &[u8]| String::from_utf8_lossy(bytes).contains(marker);
        let id = mailbox.mails.iter().find(|(_, mail)| holds(&mail.bytes)).unwrap().0.clone();
        mailbox.faults.insert(id, fault);
    }
}

#[async_trait]
impl<const GOG: bool> Upstream for Account<GOG> {
    const FETCHES_AGAIN: bool = true;

    async fn start() -> Self {
        let account = Self::logged_out().await;
        if let Some(login) = account.adapter(json!({})).login {
            login.log_in(&Visitor::remote()).await.unwrap();
        }
        account
    }

    fn source(&self) -> Arc<dyn Source> {
        self.adapter(json!({})).pull.unwrap()
    }

    async fn add(&self, marker: &str) {
        self.deliver(marker);
    }

    async fn add_bad(&self) {
        self.fake.mailbox().deliver(vec![0xFF, 0, 0xFE], &["INBOX"], self.home.clock.now());
    }

    async fn fail_at(&self, marker: &str) {
        self.break_at(marker, Fault::ServerError);
    }

    async fn stall_at(&self, marker: &str) {
        self.break_at(marker, Fault::Stall);
    }

    async fn stalled(&self) {
        self.fake.http.stalled().await;
    }

    async fn recover(&self) {
        self.fake.mailbox().faults.clear();
    }
}

mod direct {
    tidings_suite::source_suite!(super::Account<false>);
}

mod through_gog {
    tidings_suite::source_suite!(super::Account<true>);
}
