//! Where the source stands in each mailbox, as JSON that an operator can read and edit.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// Positions by mailbox name.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Cursor(pub BTreeMap<String, Position>);

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Position {
    pub uidvalidity: u32,
    /// All mail up to this one is dealt with.
    pub uid: u32,
    /// The same position in terms that outlive the UIDs. It moves only when the mailbox has been
    /// read to its end, since mail is not always numbered in the order of its arrival.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mark: Option<Mark>,
    /// Up to this UID, only mail after the mark is new. Set by a first run or a renumbering.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by_mark_until: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failing: Option<Failing>,
    /// While the mail from before the first run is being taken.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub history: Option<History>,
    /// For a day after a first run or a renumbering, and after much old mail has come since.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refill: Option<Refill>,
    /// Whether it was found as the folder of sent mail, and is not named in the config.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub sent: bool,
}

/// A server that is still filling a mailbox gives old mail new UIDs.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Refill {
    /// Mail that arrived before this is old.
    pub before: Timestamp,
    pub until: Timestamp,
    /// Until it is, a few old mails are taken for ones that the owner has moved in.
    pub is_certain: bool,
}

/// The mail that arrived in a period, as far as it has been taken.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct History {
    pub since: Timestamp,
    pub until: Timestamp,
    pub uid: u32,
}

/// A place in the order of arrival: after the first `mails` that arrived in the second `arrived`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Mark {
    pub arrived: Timestamp,
    pub mails: u32,
}

/// A mail that could not be fetched. The count is kept here because each run may be a new process.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Failing {
    pub uid: u32,
    pub attempts: u32,
}

impl Cursor {
    /// Reads the JSON form, or `UIDVALIDITY:UID` if there is one mailbox.
    pub(super) fn parse(text: &str, mailboxes: &[String]) -> Result<Self, String> {
        let text = text.trim();
        let short = text.split_once(':').and_then(|(v, uid)| v.parse().ok().zip(uid.parse().ok()));
        match (short, mailboxes) {
            (Some((uidvalidity, uid)), [only]) => {
                let position = Position { uidvalidity, uid, ..Position::default() };
                Ok(Self([(only.clone(), position)].into()))
            }
            _ => serde_json::from_str(text).map_err(|error| {
                let example = r#"{"INBOX":{"uidvalidity":1700000000,"uid":42}}"#;
                format!("expected JSON such as {example}, or UIDVALIDITY:UID if the source has one mailbox ({error})")
            }),
        }
    }

    pub(super) fn to_text(&self) -> String {
        serde_json::json!(self).to_string()
    }
}

impl Position {
    /// Moves past a mail, and forgets what only mattered up to it.
    pub(super) fn pass(&mut self, uid: u32) {
        self.uid = self.uid.max(uid);
        self.by_mark_until.take_if(|until| *until <= uid);
        self.failing.take_if(|failing| failing.uid <= uid);
    }
}

impl Mark {
    /// Before all mail that arrived in the second of `time`.
    pub(super) fn at(time: Timestamp) -> Self {
        Self { arrived: Timestamp::from_second(time.as_second()).unwrap_or(time), mails: 0 }
    }

    /// Moves past a mail. One dated after `now` is ignored: it would hide all that comes till then.
    pub(super) fn pass(&mut self, arrived: Option<Timestamp>, now: Timestamp) {
        // The server's clock may be a little ahead of ours.
        const SKEW_SECONDS: i64 = 300;
        match arrived.filter(|arrived| arrived.as_second() <= now.as_second() + SKEW_SECONDS) {
            Some(arrived) if arrived > self.arrived => *self = Self { arrived, mails: 1 },
            Some(arrived) if arrived == self.arrived => self.mails = self.mails.saturating_add(1),
            _ => {}
        }
    }

    /// A test, for mails given in the order of their UIDs, of whether each lies after the mark.
    pub(super) fn sieve(mut self) -> impl FnMut(Option<Timestamp>) -> bool {
        move |arrived| match arrived {
            Some(arrived) if arrived == self.arrived && self.mails > 0 => {
                self.mails -= 1;
                false
            }
            _ => arrived.is_none_or(|arrived| arrived >= self.arrived),
        }
    }
}
