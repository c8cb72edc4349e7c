//! Stored messages as the owner has them: whole, by time and by id, and deleting them.

use jiff::{Timestamp, tz::TimeZone};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tidings_core::{Metadata, Priority, text::count, time};
use tidings_engine::{
    Error, Result,
    access::Can,
    inbox::{Inbox, Operator, Page, Quoted},
    storage::{Message, PartOutline},
};

use crate::{
    op::{
        Method::{Delete, Get},
        Op,
    },
    outcome::Outcome,
    words::{table, when},
};

const MOST_LISTED: usize = 200;

pub(crate) fn ops() -> Vec<Op> {
    vec![
        Op::operators("show", "Show one message whole", show)
            .route(Get, "/api/messages/{seq}")
            .command("show <seq>"),
        Op::scoped("messages", Can::Read, "List messages by timestamp, newest first", list)
            .route(Get, "/api/sources/messages")
            .command("messages [source]"),
        Op::scoped("get", Can::Read, "Get a record's newest revision, by its id", get)
            .route(Get, "/api/sources/messages/{source}/{*id}")
            .command("get <source> <id>"),
        Op::operators("purge", "Delete the stored messages of some sources", purge)
            .route(Delete, "/api/sources/messages")
            .command("purge <source>")
            .by_a_person()
            .going_on_alone(),
    ]
}

/// A page of a list that runs from the newest id back.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Latest {
    /// A name, family or glob. Default all.
    pub(super) source: Option<String>,
    /// Default 50. More than 1,000 is taken as that.
    pub(super) limit: Option<usize>,
    /// Page back from this id.
    pub(super) before: Option<i64>,
}

impl Latest {
    pub(super) const MOST: usize = 1000;
}

/// The size of a page of messages or runs.
pub(super) fn page_size(asked: Option<usize>, most: usize) -> Result<usize> {
    match asked.unwrap_or(50) {
        0 => Err(Error::Invalid("limit must be 1 or more".into())),
        limit => Ok(limit.min(most)),
    }
}

/// In a query, an unescaped `+` has turned into a space.
pub(super) fn time_given(inbox: &Inbox, text: &str) -> Result<Timestamp> {
    let parse = |text: &str| time::parse_timestamp(text, inbox.zone());
    Ok(parse(text).or_else(|error| parse(&text.replace(' ', "+")).or(Err(error)))?)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Show {
    seq: i64,
    /// The bytes that it was made from, which no agent sees.
    raw: Option<bool>,
    /// An attachment's text, counted from 1.
    part: Option<u32>,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
enum Shown {
    Whole(Page),

    Raw {
        seq: i64,
        #[serde(serialize_with = "as_text")]
        #[schemars(with = "String")]
        raw: Vec<u8>,
    },
}

fn as_text<S: serde::Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&String::from_utf8_lossy(bytes))
}

async fn show(operator: Operator, Show { seq, raw, part }: Show) -> Result<Shown> {
    Ok(match (part, raw == Some(true)) {
        (None, false) => Shown::Whole(operator.whole_message(seq).await?),
        (Some(part), false) => Shown::Whole(operator.whole_part(seq, part).await?),
        (Some(part), true) => Shown::Raw { seq, raw: operator.part_bytes(seq, part).await? },
        (None, true) => {
            let content = operator.message(seq).await?.content;
            Shown::Raw {
                seq,
                raw: operator.raw(seq).await?.unwrap_or_else(|| content.into_bytes()),
            }
        }
    })
}

impl Outcome for Shown {
    fn text(&self, _: &TimeZone) -> String {
        match self {
            Self::Whole(page) => page.to_string(),

            Self::Raw { raw, .. } => String::from_utf8_lossy(raw).into_owned(),
        }
    }

    fn bytes(&self) -> Option<&[u8]> {
        match self {
            Self::Whole(_) => None,
            Self::Raw { raw, .. } => Some(raw),
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct List {
    /// A name, family or glob. Default all.
    source: Option<String>,
    /// Default 50. More than 200 is taken as 200.
    limit: Option<usize>,
    /// Only messages with an earlier timestamp.
    before: Option<String>,
    /// The seq of the last message of the page before. With it, none that share its timestamp are skipped.
    before_seq: Option<i64>,
    /// Only messages stored by this agent session, which none is.
    session: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Listed {
    messages: Vec<Item>,
    has_more: bool,
}

#[derive(Serialize, JsonSchema)]
struct Item {
    seq: i64,
    id: String,
    source: String,
    revision: u32,
    record_type: String,
    summary: String,
    #[schemars(with = "String")]
    timestamp: Timestamp,
    /// Always null.
    run_session_id: Option<String>,
    #[schemars(with = "String")]
    created_at: Timestamp,
}

impl From<&Message> for Item {
    fn from(message: &Message) -> Self {
        Self {
            seq: message.seq,
            id: message.id.clone(),
            source: message.source.clone(),
            revision: message.revision,
            record_type: message.record_type.clone(),
            summary: message.summary.clone(),
            timestamp: message.timestamp,
            run_session_id: None,
            created_at: message.created_at,
        }
    }
}

async fn list(inbox: Inbox, list: List) -> Result<Listed> {
    let (mut sources, limit) =
        (inbox.select(list.source.as_deref())?, page_size(list.limit, MOST_LISTED)?);
    if list.session.is_some() {
        sources.clear();
    }
    let before = match (list.before, list.before_seq) {
        (Some(before), seq) => (time_given(&inbox, &before)?, seq.unwrap_or(0)),
        (None, Some(seq)) => (inbox.message(seq).await?.timestamp, seq),
        (None, None) => (Timestamp::MAX, i64::MAX),
    };
    let mut messages = inbox.by_time(&sources, before, limit + 1).await?;
    let has_more = messages.len() > limit;
    // A client that pages by `before` alone would skip the rest of a timestamp that a page had cut.
    let next = messages.get(limit).map(|next| next.timestamp);
    let whole = messages.iter().take_while(|message| Some(message.timestamp) != next).count();
    messages.truncate(if whole > 0 && list.before_seq.is_none() { whole } else { limit });
    Ok(Listed { has_more, messages: messages.iter().map(Item::from).collect() })
}

impl Outcome for Listed {
    fn text(&self, zone: &TimeZone) -> String {
        let row = |item: &Item| {
            [
                when(item.timestamp, zone),
                item.seq.to_string(),
                item.source.clone(),
                item.summary.clone(),
            ]
        };
        let more = if self.has_more { "There are more. --before-seq pages back." } else { "" };
        table(
            ["TIME", "SEQ", "SOURCE", "SUMMARY"],
            self.messages.iter().map(row),
            "There are no messages.",
        ) + more
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Named {
    source: String,
    /// The id that its source gave it.
    id: String,
}

#[derive(Serialize, JsonSchema)]
struct Whole {
    #[serde(flatten)]
    item: Item,
    content: String,
    /// A model's shorter wording, if there is one.
    processed_content: Option<String>,
    /// The original. Null for all but the operator.
    raw_content: Option<String>,
    metadata: Metadata,
    priority: Priority,
    thread: Option<String>,
    parts: Vec<PartOutline>,
    #[schemars(with = "String")]
    expires_at: Timestamp,
}

async fn get(inbox: Inbox, Named { source, id }: Named) -> Result<Whole> {
    let message = inbox.latest(&source, &id).await?;
    let raw = match inbox.operator() {
        Ok(operator) => operator.raw(message.seq).await?,
        Err(_) => None,
    };
    Ok(Whole {
        item: Item::from(&message),
        expires_at: inbox.expiry(&message).await?,
        processed_content: message.condensed,
        raw_content: raw.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()),
        content: message.content,
        metadata: message.metadata,
        priority: message.priority,
        thread: message.thread,
        parts: message.parts,
    })
}

impl Outcome for Whole {
    fn text(&self, zone: &TimeZone) -> String {
        let Item { source, seq, revision, timestamp, summary, .. } = &self.item;
        format!(
            "{source}, seq {seq}, revision {revision}, {}\n{}",
            when(*timestamp, zone),
            Quoted(&format!("{summary}\n\n{}", self.content))
        )
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Purge {
    /// A name, family or glob, or `all`. An empty one names nothing.
    source: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Purged {
    deleted: u64,
}

async fn purge(operator: Operator, Purge { source }: Purge) -> Result<Purged> {
    Ok(Purged { deleted: operator.purge(source.as_deref()).await? })
}

impl Outcome for Purged {
    fn text(&self, _: &TimeZone) -> String {
        format!("Deleted {}. Their ids stay known.", count(self.deleted, "message"))
    }
}
