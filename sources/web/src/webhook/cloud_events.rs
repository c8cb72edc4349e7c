//! CloudEvents 1.0 over HTTP. An event gives the same record in the structured, batched and binary
//! modes, and pointers see the structured form in all three.

use data_encoding::BASE64;
use jiff::tz::TimeZone;
use percent_encoding::percent_decode_str;
use serde_json::Value;
use tidings_core::{Posted, Record, time::parse_timestamp};

use super::event::{Event, MOST_IN_A_BATCH, as_text, bare, media_type};
use crate::metadata;

const VERSION: &str = "1.0";

/// The CloudEvents of a request, or its `body` as it is if it has none.
pub(super) fn read(posted: &Posted, body: Event) -> Result<Vec<Event>, String> {
    match media_type(posted).as_str() {
        "application/cloudevents-batch+json" => batch(body.json),
        "application/cloudevents+json" => Ok(vec![structured(body.json, body.sent)?]),
        _ if posted.header("ce-specversion").is_some() => Ok(vec![binary(posted, body)?]),
        // Many senders call a structured event plain JSON.
        _ if body.json["specversion"] == VERSION => Ok(vec![structured(body.json, body.sent)?]),
        _ => Ok(vec![body]),
    }
}

fn batch(json: Value) -> Result<Vec<Event>, String> {
    let Value::Array(events) = json else {
        return Err("a batch of CloudEvents must be a JSON array".into());
    };
    if events.len() > MOST_IN_A_BATCH {
        return Err(format!("the batch has over {MOST_IN_A_BATCH} events; send fewer at a time"));
    }
    let read = |(event, number): (Value, usize)| {
        let sent = event.to_string().into_bytes();
        structured(event, sent).map_err(|problem| format!("event {number} of the batch: {problem}"))
    };
    events.into_iter().zip(1..).map(read).collect()
}

fn structured(json: Value, sent: Vec<u8>) -> Result<Event, String> {
    let data = match (&json["data"], &json["data_base64"]) {
        (Value::Null, Value::Null) => Event::plain(b"", "")?,
        (data, Value::Null) => return event(as_text(data), json, sent),
        (Value::Null, encoded) => {
            let bytes = encoded.as_str().and_then(|text| BASE64.decode(text.as_bytes()).ok());
            let media_type = bare(json["datacontenttype"].as_str().unwrap_or_default());
            Event::plain(&bytes.ok_or("its data_base64 is not base64")?, &media_type)?
        }
        _ => return Err("a CloudEvent has data or data_base64, never both".into()),
    };
    with_data(json, Event { sent, ..data })
}

fn binary(posted: &Posted, body: Event) -> Result<Event, String> {
    let attributes = posted.headers.iter().filter_map(|(name, value)| {
        let name =
            if name == "content-type" { "datacontenttype" } else { name.strip_prefix("ce-")? };
        Some((name, percent_decode_str(value).decode_utf8_lossy()))
    });
    with_data(attributes.collect(), body)
}

fn with_data(mut attributes: Value, data: Event) -> Result<Event, String> {
    let Event { record: Record { content, .. }, json, sent } = data;
    if let Some(attributes) = attributes.as_object_mut() {
        attributes
            .insert("data".into(), if json.is_null() { content.clone().into() } else { json });
    }
    event(content, attributes, sent)
}

fn event(content: String, json: Value, sent: Vec<u8>) -> Result<Event, String> {
    let given = |name: &str| json[name].as_str().filter(|value| !value.is_empty());
    let required =
        |name| given(name).ok_or_else(|| format!("a CloudEvent needs `{name}`, as a string"));
    if required("specversion")? != VERSION {
        return Err(format!("its specversion is not {VERSION}, the only one that is understood"));
    }
    let (id, source, kind) = (required("id")?, required("source")?, required("type")?);
    let time = given("time").map(|time| parse_timestamp(time, &TimeZone::UTC)).transpose();
    let record = Record {
        // An id is unique only within its source, which is a URI and so has no space.
        id: format!("{source} {id}"),
        summary: format!("{kind}: {}", given("subject").unwrap_or(source)),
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
