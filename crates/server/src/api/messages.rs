//! Listing, fetching, pushing and deleting messages.

use axum::Json;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tidings_core::{Metadata, Priority, limits, text, time};
use tidings_engine::{
    Error,
    intake::{PushedRecord, Tally},
};
use tidings_store::Message;

use super::{ApiError, Call, Result, guard};

const MOST_IN_A_PUSH: usize = 10_000;

#[derive(Deserialize, JsonSchema)]
pub(super) struct List {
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
pub(super) struct Listed {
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

/// The size of a page of messages or runs.
pub(super) fn page_size(asked: Option<usize>) -> Result<usize> {
    match asked.unwrap_or(50) {
        0 => Err(ApiError::invalid("limit must be 1 or more")),
        limit => Ok(limit.min(200)),
    }
}

/// A time given in a query, where an unescaped `+` has turned into a space.
pub(super) fn time_param(call: &Call, text: &str) -> Result<Timestamp> {
    let parse = |text: &str| time::parse_timestamp(text, &call.engine().settings().zone);
    Ok(parse(text)
        .or_else(|error| parse(&text.replace(' ', "+")).or(Err(error)))
        .map_err(Error::from)?)
}

pub(super) async fn list(call: Call, list: List) -> Result<Json<Listed>> {
    let (mut sources, limit) =
        (call.inbox.select_names(list.source.as_deref())?, page_size(list.limit)?);
    if list.session.is_some() {
        sources.clear();
    }
    let before = match (list.before, list.before_seq) {
        (Some(before), seq) => (time_param(&call, &before)?, seq.unwrap_or(0)),
        (None, Some(seq)) => (call.inbox.message(seq).await?.timestamp, seq),
        (None, None) => (Timestamp::MAX, i64::MAX),
    };
    let messages = call.engine().store().list_by_time(sources, before, limit + 1).await?;
    Ok(Json(Listed {
        has_more: messages.len() > limit,
        messages: messages.iter().take(limit).map(Item::from).collect(),
    }))
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Named {
    source: String,
    id: String,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Whole {
    #[serde(flatten)]
    item: Item,
    content: String,
    /// A model's shorter wording, if there is one.
    processed_content: Option<String>,
    /// The original. Null for all but the operator.
    raw_content: Option<String>,
    metadata: Metadata,
    priority: Priority,
    #[schemars(with = "String")]
    expires_at: Timestamp,
}

pub(super) async fn get(call: Call, Named { source, id }: Named) -> Result<Json<Whole>> {
    let (store, source) = (call.engine().store(), &call.inbox.select_one(&source)?.name);
    let missing = || {
        Error::NotFound(format!(
            "source {source} holds no message {:?}; it may have expired",
            text::shorten(&id, 80)
        ))
    };
    let message = store.latest(source, &id).await?.ok_or_else(missing)?;
    let raw = if call.caller.is_operator() { store.raw(message.seq).await? } else { None };
    Ok(Json(Whole {
        item: Item::from(&message),
        processed_content: message.condensed,
        raw_content: raw.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()),
        expires_at: time::after(message.created_at, call.engine().settings().retention.messages),
        content: message.content,
        metadata: message.metadata,
        priority: message.priority,
    }))
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Purge {
    /// A name, family or glob. Default all.
    source: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Purged {
    deleted: u64,
}

pub(super) async fn purge(call: Call, Purge { source }: Purge) -> Result<Json<Purged>> {
    let mut deleted = 0;
    for source in call.inbox.select_names(source.as_deref())? {
        deleted += call.engine().store().purge(&source).await?;
    }
    Ok(Json(Purged { deleted }))
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct OneSource {
    pub(super) source: String,
}

/// The schema of a push's body.
pub(super) struct Pushed;

impl JsonSchema for Pushed {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Pushed".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let record = generator.subschema_for::<PushedRecord>();
        schemars::json_schema!({"oneOf": [record, {"type": "array", "items": record, "maxItems": MOST_IN_A_PUSH}]})
    }
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Stored {
    source: String,
    #[serde(flatten)]
    tally: Tally,
}

/// Answers once the records are durable. If one is bad none is stored, so a retry doubles nothing.
pub(super) async fn push(call: Call, OneSource { source }: OneSource) -> Result<Json<Stored>> {
    let (engine, source) = (call.inbox.engine(), call.inbox.select_one(&source)?);
    source.check_takes_pushes()?;
    let values = match guard::parse_json(&call.body(limits::INPUT_BYTES).await?)? {
        Value::Array(values) if values.len() > MOST_IN_A_PUSH => {
            return Err(ApiError::invalid(format!(
                "a push holds at most {MOST_IN_A_PUSH} records; send fewer at a time"
            )));
        }
        Value::Array(values) => values,
        value => vec![value],
    };
    let records = (1..).zip(values).map(|(number, value): (usize, Value)| {
        PushedRecord::read_value(value, &engine.settings().zone).map_err(|problem| {
            ApiError::invalid(format!("record {number}: {problem}; nothing was stored"))
        })
    });
    let tally = engine.push(source, records.collect::<Result<_>>()?).await?;
    Ok(Json(Stored { source: source.name.clone(), tally }))
}
