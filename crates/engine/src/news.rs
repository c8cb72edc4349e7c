//! Tidings' own news: messages in the built-in source, which readers get as notices and the owner in `doctor`.

use std::time::Duration;

use serde_json::Value;
use tidings_core::{Priority, Record, text, time};
use tidings_store::{Message, Window};

use crate::{Engine, Result, access::Scope, approvals, select::SYSTEM_SOURCE};

/// How much of the news a poll looks at, and how many notices it makes of that. The rest waits for the next.
const READ_AT_ONCE: usize = 200;
const TOLD_AT_ONCE: usize = 10;
/// How long the owner is shown a trouble that nothing has put right.
const TROUBLE_LASTS: Duration = Duration::from_hours(7 * 24);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Kind {
    record_type: &'static str,
    /// The metadata key that names what it is about.
    about: &'static str,
    pub(crate) priority: Priority,
}

const fn kind(record_type: &'static str, about: &'static str, priority: Priority) -> Kind {
    Kind { record_type, about, priority }
}

pub(crate) const SOURCE_OUTAGE: Kind = kind("source_outage", "source", Priority::High);
pub(crate) const SOURCE_RECOVERY: Kind = kind("source_recovery", "source", Priority::Normal);
pub(crate) const SOURCE_GAP: Kind = kind("source_gap", "source", Priority::High);
pub(crate) const SOURCE_PAUSED: Kind = kind("source_paused", "source", Priority::High);
pub(crate) const EXPIRY_SOON: Kind = kind("expiry_soon", "source", Priority::High);
pub(crate) const EXPIRED_UNREAD: Kind = kind("expired_unread", "source", Priority::Normal);
pub(crate) const HOOK_FAILURE: Kind = kind("hook_failure", "source", Priority::High);
pub(crate) const APPROVAL_WAITING: Kind = kind("approval_waiting", "approval_id", Priority::High);
const EDIT_OUTCOME: Kind = kind(approvals::EDIT_OUTCOME, "path", Priority::Normal);
pub(crate) const ACTION_FAILURE: Kind = kind("action_failure", "source", Priority::High);
pub(crate) const STORE_LOW: Kind = kind("store_low", "store", Priority::High);
pub(crate) const STORE_RECOVERY: Kind = kind("store_recovery", "store", Priority::Normal);
pub(crate) const JOB_FAILURE: Kind = kind("job_failure", "job", Priority::High);
pub(crate) const JOB_RECOVERY: Kind = kind("job_recovery", "job", Priority::Normal);
pub(crate) const JOB_LIMITED: Kind = kind("job_limited", "job", Priority::Normal);
pub(crate) const DEAD_LETTER: Kind = kind("dead_letter", "job", Priority::High);
pub(crate) const MESSAGE_CUT: Kind = kind("message_cut", "job", Priority::Normal);

/// No notices: the one is the owner's business, and each reader is told its own count of the other.
const UNTOLD: [Kind; 2] = [APPROVAL_WAITING, EXPIRED_UNREAD];
const NO_TROUBLE: [Kind; 5] =
    [STORE_RECOVERY, APPROVAL_WAITING, EDIT_OUTCOME, SOURCE_RECOVERY, JOB_RECOVERY];
/// Each trouble that ends, with the news that ends it.
const ENDINGS: [(Kind, Kind); 2] = [(SOURCE_OUTAGE, SOURCE_RECOVERY), (JOB_FAILURE, JOB_RECOVERY)];

/// Notices for one consumer, oldest first, each with the seq up to which it is told once it has that one.
#[derive(Debug, Clone, Default)]
pub(crate) struct Untold {
    consumer: String,
    /// The seq up to which it was told before, and that up to which there is nothing for it.
    was_told: i64,
    passed: i64,
    notices: Vec<(String, i64)>,
}

/// How far a reply brings a consumer through the news.
#[derive(Debug, Clone)]
pub(crate) struct Telling {
    pub(crate) consumer: String,
    pub(crate) from: i64,
    pub(crate) to: i64,
}

impl Kind {
    fn is_of(self, message: &Message) -> bool {
        message.record_type == self.record_type
    }
}

impl Untold {
    pub(crate) fn notices(&self) -> impl Iterator<Item = String> {
        self.notices.iter().map(|(notice, _)| notice.clone())
    }

    /// `None` if a reply that has room for these notices tells it nothing new.
    pub(crate) fn told_by(self, shown: &[String]) -> Option<Telling> {
        let told = self.notices.iter().take_while(|(notice, _)| shown.contains(notice)).last();
        let to = told.map_or(self.passed, |&(_, seq)| seq);
        (to > self.was_told).then_some(Telling { consumer: self.consumer, from: self.was_told, to })
    }
}

impl Engine {
    /// Its first line becomes a notice, and so must hold no outside text. The others may.
    pub(crate) async fn announce(&self, kind: Kind, about: &str, news: String) -> Result<()> {
        self.announce_once(kind, about, String::new(), news).await
    }

    /// The same, unless news of this id has been announced already.
    pub(crate) async fn announce_once(
        &self,
        kind: Kind,
        about: &str,
        id: String,
        news: String,
    ) -> Result<()> {
        // What follows a blank line, such as a diff, is for the inbox and not for the log.
        let line = text::one_line(news.split("\n\n").next().unwrap_or_default());
        let record = Record {
            record_type: kind.record_type.to_owned(),
            metadata: [(kind.about.to_owned(), about.into())].into_iter().collect(),
            priority: Some(kind.priority),
            immutable: true,
            ..Record::new(id, news)
        };
        if self.post(SYSTEM_SOURCE, record).await?.records_ingested > 0 {
            tracing::warn!("{line}");
        }
        Ok(())
    }

    /// The news that a consumer has not had, of the sources in a scope. Jobs' is for those who see every source.
    /// One that `reads` the built-in source gets it as messages instead.
    pub(crate) async fn untold(
        &self,
        consumer: &str,
        scope: &Scope,
        reads: &[String],
    ) -> Result<Untold> {
        if reads.iter().any(|source| source == SYSTEM_SOURCE) {
            return Ok(Untold::default());
        }
        let news = self.store.untold(consumer, SYSTEM_SOURCE, READ_AT_ONCE).await?;
        let was_told = news.first().map_or(0, |first| first.seq - 1);
        let mut untold = Untold {
            consumer: consumer.to_owned(),
            was_told,
            passed: was_told,
            notices: Vec::new(),
        };
        let (mut headlines, sees_news) = (Vec::new(), scope.admits(SYSTEM_SOURCE));
        for message in &news {
            let source = message.metadata.get("source").and_then(Value::as_str);
            let is_for_it =
                source.map_or(sees_news, |source| scope.admits(source) && !source.starts_with('@'));
            let (headline, more) =
                message.content.split_once('\n').unwrap_or((&message.content, ""));
            if is_for_it
                && !UNTOLD.iter().any(|kind| kind.is_of(message))
                && headlines.last() != Some(&headline)
            {
                if headlines.len() == TOLD_AT_ONCE {
                    break;
                }
                headlines.push(headline);
                let age = time::rough(time::between(message.created_at, self.clock.now()));
                let pointer = if more.is_empty() || !sees_news {
                    String::new()
                } else {
                    format!("; get_message seq={} says more", message.seq)
                };
                untold.notices.push((format!("{headline} ({age} ago{pointer})."), message.seq));
            }
            *untold.notices.last_mut().map_or(&mut untold.passed, |(_, seq)| seq) = message.seq;
        }
        Ok(untold)
    }

    /// The last week's bad news that has not been put right since, newest first, the latest of each.
    pub async fn troubles(&self) -> Result<Vec<Message>> {
        let since = Some(time::before(self.clock.now(), TROUBLE_LASTS));
        let window = Window { since, ..Window::newest(vec![SYSTEM_SOURCE.into()], 1000) };
        let (mut troubles, mut later): (Vec<Message>, Vec<Message>) = Default::default();
        for message in self.store.browse(window, |_| true).await?.messages {
            let ending = ENDINGS
                .iter()
                .find(|(trouble, _)| trouble.is_of(&message))
                .map(|(_, ending)| ending);
            let has_ended = |later: &Message| {
                later.metadata == message.metadata && ending.is_some_and(|kind| kind.is_of(later))
            };
            let is_repeat = troubles.iter().any(|later| later.summary == message.summary);
            if NO_TROUBLE.iter().any(|kind| kind.is_of(&message)) {
                later.push(message);
            } else if !is_repeat && !later.iter().any(has_ended) {
                troubles.push(message);
            }
        }
        Ok(troubles)
    }
}
