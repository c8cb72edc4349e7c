use jiff::Timestamp;
use serde_json::Value;
use tidings_core::{Priority, Record};

/// One item for the inbox. It is cleaned and passes its source's rules like any other.
#[derive(Debug, Clone)]
#[must_use]
pub struct Notification(pub(crate) Record);

impl Notification {
    /// One with this content. Its summary is the first line, and its id is generated.
    pub fn new(content: impl Into<String>) -> Self {
        Self(Record::new("", content))
    }

    /// Names the item within its source. A repeat is then skipped, and a change becomes a revision.
    pub fn id(self, id: impl Into<String>) -> Self {
        Self(Record { id: id.into(), ..self.0 })
    }

    /// One line about it.
    pub fn summary(self, summary: impl Into<String>) -> Self {
        Self(Record { summary: summary.into(), ..self.0 })
    }

    /// The kind of item: `message` unless set.
    pub fn record_type(self, record_type: impl Into<String>) -> Self {
        Self(Record { record_type: record_type.into(), ..self.0 })
    }

    /// When it happened: the time of arrival unless set.
    pub fn timestamp(self, timestamp: Timestamp) -> Self {
        Self(Record { timestamp: Some(timestamp), ..self.0 })
    }

    /// Upstream's version of it, a number or a time. One older than the stored one is skipped.
    pub fn version(self, version: impl ToString) -> Self {
        Self(Record { version: Some(version.to_string()), ..self.0 })
    }

    /// How soon it wakes a job: its source's priority unless set.
    pub fn priority(self, priority: Priority) -> Self {
        Self(Record { priority: Some(priority), ..self.0 })
    }

    /// A fact that rules can match and agents can read.
    pub fn metadata(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        self.0.metadata.insert(key.into(), value.into());
        self
    }

    /// Who or what it came from, as the metadata key `origin`.
    pub fn origin(self, origin: impl Into<Value>) -> Self {
        self.metadata("origin", origin)
    }

    /// Ties it to others, as the metadata key `batch_id`. A job with `group_by: batch_id` gets them together.
    pub fn batch_id(self, batch_id: impl Into<String>) -> Self {
        self.metadata("batch_id", batch_id.into())
    }
}

/// Notifications, and the place upstream that they bring a source to. All of it is stored, or none.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Batch(pub(crate) tidings_core::Batch);

impl Batch {
    /// Oldest first.
    pub fn new(notifications: impl IntoIterator<Item = Notification>) -> Self {
        let records = notifications.into_iter().map(|Notification(record)| record).collect();
        Self(tidings_core::Batch { records, ..Default::default() })
    }

    /// What the source is given next time. Without one, the stored cursor stays.
    pub fn cursor(mut self, cursor: impl ToString) -> Self {
        self.0.cursor = Some(cursor.to_string());
        self
    }

    /// Whether another fetch would return more right now. If so, the cursor must have moved.
    pub fn has_more(mut self, has_more: bool) -> Self {
        self.0.has_more = has_more;
        self
    }

    /// Tells the owner, in a sentence, of something that is lost: an unreadable item, a missed window.
    pub fn gap(mut self, sentence: impl Into<String>) -> Self {
        self.0.gaps.push(sentence.into());
        self
    }
}
