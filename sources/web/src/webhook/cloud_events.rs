//! CloudEvents 1.0 over HTTP. An event gives the same record in the structured, batched and binary
//! modes, and pointers see the structured form in all three.

use data_encoding::BASE64;
use jiff::tz::TimeZone;
use percent_encoding::percent_decode_str;
use serde_json::{Map, Value, value::RawValue};
use tidings_core::{Posted, Record, time::parse_timestamp};

use super::{
    event::{Event, MOST_IN_A_BATCH, bare, media_type},
    json::Json,
};
use crate::metadata;

const VERSION: &str = "1.0";

/// The CloudEvents of a request, or its `body` as it is if it has none.
pub(super) fn read(posted: &Posted, body: Event) -> Result<Vec<Event>, String> {
    match media_type(posted).as_str() {
        "application/cloudevents-batch+json" => batch(&body.json),
        "application/cloudevents+json" => Ok(vec![structured(body.json, body.sent)?]),
        _ if posted.header("ce-specversion").is_some() => Ok(vec![binary(posted, body)?]),
        // Many senders call a structured event plain JSON.
        _ if body.json.string("/specversion").is_some_and(|it| it == VERSION) => {
            Ok(vec![structured(body.json, body.sent)?])
        }
        _ => Ok(vec![body]),
    }
}

fn batch(json: &Json) -> Result<Vec<Event>, String> {
    let events: Vec<&RawValue> = serde_json::from_str(json.as_str())
        .map_err(|_| "a batch of CloudEvents must be a JSON array")?;
    if events.len() > MOST_IN_A_BATCH {
        return Err(format!("the batch has over {MOST_IN_A_BATCH} events; send fewer at a time"));
    }
    let read = |(event, number): (&RawValue, usize)| {
        let sent = event.get().as_bytes();
        let event = Json::read(sent)
            .map_err(|error| error.to_string())
            .and_then(|json| structured(json, sent.into()));
        event.map_err(|problem| format!("event {number} of the batch: {problem}"))
    };
    events.into_iter().zip(1..).map(read).collect()
}

fn structured(json: Json, sent: Vec<u8>) -> Result<Event, String> {
    let data = match (json.text("/data"), json.at("/data_base64")) {
        (None, None) => Event::plain(b"", "")?,
        (Some(data), None) => return event(data, json, sent),
        (None, Some(_)) => {
            let bytes =
                json.string("/data_base64").and_then(|text| BASE64.decode(text.as_bytes()).ok());
            let media_type = bare(&json.string("/datacontenttype").unwrap_or_default());
            Event::plain(&bytes.ok_or("its data_base64 is not base64")?, &media_type)?
        }
        _ => return Err("a CloudEvent has data or data_base64, never both".into()),
    };
    with_data(serde_json::from_str(json.as_str()).unwrap_or_default(), Event { sent, ..data })
}

fn binary(posted: &Posted, body: Event) -> Result<Event, String> {
    let attributes = posted.headers.iter().filter_map(|(name, value)| {
        let name =
            if name == "content-type" { "datacontenttype" } else { name.strip_prefix("ce-")? };
        Some((name.to_owned(), percent_decode_str(value).decode_utf8_lossy().into()))
    });
    with_data(attributes.collect(), body)
}

fn with_data(attributes: Map<String, Value>, data: Event) -> Result<Event, String> {
    let Event { record: Record { content, .. }, json, sent } = data;
    let data = if json.at("").is_some() { json } else { Value::from(&*content).into() };
    event(content, Json::with_data(attributes, &data), sent)
}

fn event(content: String, json: Json, sent: Vec<u8>) -> Result<Event, String> {
    let given = |name: &str| json.string(&format!("/{name}")).filter(|value| !value.is_empty());
    let required =
        |name| given(name).ok_or_else(|| format!("a CloudEvent needs `{name}`, as a string"));
    if required("specversion")? != VERSION {
        return Err(format!("its specversion is not {VERSION}, the only one that is understood"));
    }
    let (id, source, kind) = (required("id")?, required("source")?, required("type")?);
    let time = given("time").map(|time| parse_timestamp(&time, &TimeZone::UTC)).transpose();
    let record = Record {
        // An id is unique only within its source, which is a URI and so has no space.
        id: format!("{source} {id}"),
        summary: format!("{kind}: {}", given("subject").unwrap_or_else(|| source.clone())),
        content,
        timestamp: time.map_err(|error| format!("its time {error}"))?,
        metadata: metadata([
            ("event", kind.into()),
            ("event_source", source.into()),
            ("subject", given("subject").into()),
        ]),
        ..Record::default()
    };
    Ok(Event { record, json, sent })
}
