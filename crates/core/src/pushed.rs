//! A record as programs and people write it in JSON.

use std::fmt;

use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};
use serde_json::{Value, value::RawValue};

use crate::{Metadata, Priority, Record, block::AttachedBlock, limits, text, time};

/// As a tree of values, JSON can take thirty times its room. No metadata that fits is this long, however it is spelt.
const PARSED_FREELY: usize = 8 * limits::METADATA_BYTES;
const NOT_A_RECORD: &str = r#"expected a record such as {"content": "some text"}"#;

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PushedRecord {
    content: String,
    /// The same id with other content is a new revision. Generated if absent.
    id: Option<Scalar>,
    summary: Option<String>,
    record_type: Option<String>,
    /// ISO 8601, RFC 2822 or Unix time. The time of arrival if absent.
    timestamp: Option<Scalar>,
    metadata: Option<Metadata>,
    /// Names its conversation. The metadata's thread_id if absent.
    thread: Option<Scalar>,
    /// How its sender finds it again. No agent sees it.
    handle: Option<String>,
    #[schemars(with = "Option<Priority>")]
    priority: Option<String>,
    /// A number or a time. A record older than the stored one is skipped.
    version: Option<Scalar>,
    /// Context that is delivered once with each batch that refers to it.
    #[serde(default)]
    blocks: Vec<AttachedBlock>,
}

impl PushedRecord {
    /// Reads a record, or says what is wrong with it. A time without an offset is in `zone`.
    pub fn read_value(value: Value, zone: &TimeZone) -> Result<Record, String> {
        if !value.is_object() {
            return Err(NOT_A_RECORD.into());
        }
        let pushed: Self = serde_path_to_error::deserialize(value)
            .map_err(|error| text::excerpt(&error.to_string(), 1000))?;
        pushed.into_record(zone)
    }

    /// The same, from one line of JSON.
    pub fn read_line(line: &str, zone: &TimeZone) -> Result<Record, String> {
        if line.len() > PARSED_FREELY {
            #[derive(Deserialize)]
            struct Bulk<'a> {
                #[serde(borrow)]
                metadata: Option<&'a RawValue>,
            }
            if serde_json::from_str::<Bulk>(line)
                .map_err(not_json)?
                .metadata
                .is_some_and(|it| it.get().len() > PARSED_FREELY)
            {
                return Err(format!(
                    "metadata is over {} KiB; move the bulk of it to content",
                    limits::METADATA_BYTES >> 10
                ));
            }
        }
        match serde_json::from_str::<Self>(line) {
            Ok(pushed) if line.starts_with('{') => pushed.into_record(zone),
            Err(error) if line.len() > PARSED_FREELY => {
                Err(text::shorten(&error.to_string(), 1000).into_owned())
            }
            // Only a bad line pays for being read twice, to name the field that is wrong.
            _ => Self::read_value(serde_json::from_str(line).map_err(not_json)?, zone),
        }
    }

    fn into_record(self, zone: &TimeZone) -> Result<Record, String> {
        let given = |text: Option<String>| text.filter(|text| !text.trim().is_empty());
        let scalar = |scalar: Option<Scalar>| given(scalar.map(|Scalar(text)| text));
        let timestamp = scalar(self.timestamp).map(|text| time::parse_timestamp(&text, zone));
        let record = Record {
            id: scalar(self.id).unwrap_or_default(),
            record_type: self.record_type.unwrap_or_default(),
            summary: self.summary.unwrap_or_default(),
            content: self.content,
            timestamp: timestamp.transpose().map_err(|error| format!("timestamp {error}"))?,
            metadata: self.metadata.unwrap_or_default(),
            priority: given(self.priority).map(|text| text.parse()).transpose()?,
            version: scalar(self.version),
            thread: scalar(self.thread),
            handle: given(self.handle),
            blocks: self.blocks,
            ..Record::default()
        };
        record.check_limits()?;
        Ok(record)
    }
}

fn not_json(error: serde_json::Error) -> String {
    format!("it is not JSON: {}", error.to_string().replace(" at line 1 column ", " at column "))
}

/// A string or a number, as text.
#[derive(Debug, Clone, JsonSchema)]
#[schemars(inline, extend("type" = ["string", "number"]))]
struct Scalar(String);

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ScalarVisitor).map(Self)
    }
}

struct ScalarVisitor;

impl de::Visitor<'_> for ScalarVisitor {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string or a number")
    }

    fn visit_str<E>(self, text: &str) -> Result<String, E> {
        Ok(text.to_owned())
    }

    fn visit_i64<E>(self, number: i64) -> Result<String, E> {
        Ok(number.to_string())
    }

    fn visit_u64<E>(self, number: u64) -> Result<String, E> {
        Ok(number.to_string())
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<String, E> {
        // Past this, neighbouring whole numbers read as the same one, and two ids would merge.
        if number.abs() >= 2f64.powi(53) {
            return Err(E::custom("this number is too large to be exact; write it as a string"));
        }
        // As a number, 1.10 is 1.1 and so older than 1.9. Only Unix times have a true fraction.
        if number.fract() != 0.0 && number.abs() < 1e8 {
            return Err(E::custom(
                "a number with a fraction loses its final zeros; write it as a string",
            ));
        }
        Ok(number.to_string())
    }
}
