//! Giving a message to its consumer again, later.

use std::{fmt, time::Duration};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tidings_core::{text, time};

use super::Inbox;
use crate::{Error, Result};

const LONGEST: Duration = Duration::from_hours(366 * 24);
const NOTE_CHARS: usize = 1000;

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Snooze {
    pub seq: i64,
    /// A time, 2h, tomorrow, monday.
    pub until: String,
    pub note: Option<String>,
    pub consumer: Option<String>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Snoozed {
    pub seq: i64,
    #[schemars(with = "String")]
    pub until: Timestamp,
    #[serde(skip)]
    in_words: String,
}

impl fmt::Display for Snoozed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Message {} returns on {}.", self.seq, self.in_words)
    }
}

impl Inbox {
    pub async fn snooze(&self, Snooze { seq, until, note, consumer }: Snooze) -> Result<Snoozed> {
        let (consumer, now) = (self.consumer_to_take_as(consumer.as_deref())?, self.clock().now());
        let until = time::parse_later(&until, now, self.zone())?;
        if until <= now || time::between(now, until) > LONGEST {
            return Err(Error::Invalid(format!(
                "until is {until:.0}; it must be within the coming year, and it is now {now:.0}"
            )));
        }
        let note = note.map(|note| text::one_line(&note)).filter(|note| !note.is_empty());
        let note = note.unwrap_or_else(|| "snoozed until now".into());
        if note.chars().count() > NOTE_CHARS {
            return Err(Error::Invalid(format!(
                "note is too long; it takes {NOTE_CHARS} characters"
            )));
        }
        let source = self.message(seq).await?.source;
        let lane = self.lanes(consumer, None)?.into_iter().find(|lane| lane.source == source);
        let lane = lane.ok_or_else(|| {
            Error::Invalid(format!(
                "consumer {consumer} is not subscribed to {source}, so it would not get the message"
            ))
        })?;
        self.engine.store.snooze(lane, seq, until, note).await?;
        let in_words = until
            .to_zoned_datetime(self.zone().clone())
            .strftime("%a %Y-%m-%d at %H:%M %Z")
            .to_string();
        Ok(Snoozed { seq, until, in_words })
    }
}
