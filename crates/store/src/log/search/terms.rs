//! The terms by which the index knows a message.
//!
//! Besides its words they are its stems, its fields, its source and its time, each behind a sign that no
//! word has. So one lookup answers a query with filters, and either database needs only to match terms.

use std::ops::Range;

use foldhash::HashSet;
use jiff::Timestamp;
use serde_json::Value;
use tidings_content::mail::{RECORD_TYPES, split_heading};
use tidings_core::{Metadata, conversation::SPEAKER_KEYS};

use super::words::{Stems, folded, split};

/// They keep a message within the 1 MB that PostgreSQL's index holds for each.
const TEXT_BYTES: usize = 400_000;
const STEM_BYTES: usize = 150_000;
const FIELD_BYTES: usize = 8_000;
const MOST_VALUES: usize = 500;

/// A time is indexed by its hour, and by each of the spans of 16, 256 and so on that hold it.
const SPAN_BITS: [u32; 5] = [0, 4, 8, 12, 16];

pub(super) const HAS_ATTACHMENT: &str = "§attachment";

/// Where words are looked for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Field {
    Text,
    From,
    To,
    Subject,
    FileName,
}

impl Field {
    fn sign(self) -> &'static str {
        match self {
            Self::Text => "",
            Self::From => "§f",
            Self::To => "§t",
            Self::Subject => "§s",
            Self::FileName => "§n",
        }
    }

    pub(super) fn word(self, word: &str) -> String {
        format!("{}{word}", self.sign())
    }

    /// For the words that are not their own stems.
    pub(super) fn stem(self, stem: &str) -> String {
        format!("¬{}{stem}", self.sign())
    }

    pub(super) fn address(self, address: &str) -> String {
        pair(self.sign(), address)
    }
}

/// That a key of the metadata has exactly this value, in any letter case.
pub(super) fn pair(key: &str, value: &str) -> String {
    let text = format!("{key}\n{}", value.trim()).to_lowercase();
    format!("¶{}", &blake3::hash(text.as_bytes()).to_hex()[..14])
}

pub(super) fn has_key(key: &str) -> String {
    pair("§key", key)
}

/// Unlike other values, the name of a source has its letter case.
pub(super) fn source(name: &str) -> String {
    pair("§source", &blake3::hash(name.as_bytes()).to_hex())
}

pub(super) fn hour_of(time: Timestamp) -> u64 {
    u64::try_from(time.as_second() / 3600).unwrap_or(0)
}

/// The fewest spans that cover these hours.
pub(super) fn spans(Range { mut start, end }: Range<u64>) -> Vec<String> {
    let mut terms = Vec::new();
    while start < end {
        let fits = |bits: &u32| start.trailing_zeros() >= *bits && start + (1 << bits) <= end;
        let bits = SPAN_BITS.into_iter().rfind(fits).unwrap_or(0);
        terms.push(span(start, bits));
        start += 1 << bits;
    }
    terms
}

fn span(hour: u64, bits: u32) -> String {
    format!("§h{bits}x{}", hour >> bits)
}

/// What is indexed of a message.
pub(super) struct Indexed {
    pub seq: i64,
    pub source: String,
    pub record_type: String,
    pub arrived_at: Timestamp,
    pub summary: String,
    pub metadata: Metadata,
    pub content: String,
    /// Each one's name and text.
    pub parts: Vec<(String, String)>,
}

impl Indexed {
    /// Joined by spaces. Those that are matched as phrases come first, where PostgreSQL keeps positions.
    pub(super) fn terms(&self, stems: &mut Stems) -> String {
        let values = |keys: &[&str]| {
            Vec::from_iter(keys.iter().filter_map(|&key| self.metadata.get(key)).flat_map(scalars))
        };
        let from = values(&[&SPEAKER_KEYS[..], &["from_addresses", "sender_id"]].concat());
        let (to, mut subject) = (values(&["to", "cc"]), values(&["subject"]));
        let names = Vec::from_iter(self.parts.iter().map(|(name, _)| name.clone()));
        let (text, mut terms) = (self.texts(&subject), Terms::default());
        subject.extend((subject.is_empty() && !self.is_mail()).then(|| self.summary.clone()));

        for (field, texts) in [
            (Field::From, &from),
            (Field::To, &to),
            (Field::Subject, &subject),
            (Field::FileName, &names),
        ] {
            terms.add_words(field, texts.iter().map(String::as_str), FIELD_BYTES, stems);
        }
        terms.add_words(Field::Text, text.iter().map(String::as_str), TEXT_BYTES, stems);
        let Terms { mut text, stemmed, .. } = terms;

        // A name can be made to look like an address, so only a mail's bare ones count.
        let senders =
            if self.is_mail() { values(&["from_addresses", "from_address"]) } else { from };
        let addresses =
            [(Field::From, senders), (Field::To, to)].into_iter().flat_map(|(field, all)| {
                all.into_iter().filter(|it| it.contains('@')).map(move |it| {
                    field.address(it.rsplit('<').next().unwrap_or(&it).trim_end_matches('>'))
                })
            });
        let own = [("source", &self.source), ("record_type", &self.record_type)]
            .map(|(key, value)| (key, Value::from(&**value)));
        let metadata = own
            .iter()
            .map(|(key, value)| (*key, value))
            .chain(self.metadata.iter().map(|(key, value)| (&**key, value)));
        let pairs = metadata.flat_map(|(key, value)| {
            [has_key(key)]
                .into_iter()
                .chain(scalars(value).into_iter().map(|value| pair(key, &value)))
        });
        let rest = (SPAN_BITS.into_iter().map(|bits| span(hour_of(self.arrived_at), bits)))
            .chain([source(&self.source)])
            .chain((!names.is_empty()).then(|| HAS_ATTACHMENT.into()))
            .chain(addresses.take(MOST_VALUES))
            .chain(pairs.take(MOST_VALUES));
        stemmed.into_iter().chain(rest).for_each(|term| text.extend([&term, " "]));
        text
    }

    fn is_mail(&self) -> bool {
        RECORD_TYPES.contains(&&*self.record_type)
    }

    /// What its sender wrote, without the labels of our own headings.
    fn texts(&self, subject: &[String]) -> Vec<String> {
        let (heading, body) = split_heading(&self.content, &self.metadata);
        let own = if self.is_mail()
            && !heading.is_empty()
            && !self.metadata.contains_key("image_pass")
        {
            let from = self.metadata.get("from").map(scalars).unwrap_or_default();
            [subject, &from, &[body.to_owned()]].concat()
        } else if self.record_type.starts_with("github") {
            let (heading, body) = self.content.split_once("\n\n").unwrap_or((&self.content, ""));
            let values =
                heading.lines().map(|line| line.split_once(": ").map_or(line, |(_, value)| value));
            [&*self.summary].into_iter().chain(values).chain([body]).map(Into::into).collect()
        } else {
            vec![self.summary.clone(), self.content.clone()]
        };
        let names = self.parts.iter().map(|(name, _)| name.clone());
        own.into_iter()
            .chain(names)
            .chain(self.parts.iter().map(|(_, text)| text.clone()))
            .collect()
    }
}

#[derive(Default)]
struct Terms {
    text: String,
    stemmed: HashSet<String>,
    stem_bytes: usize,
}

impl Terms {
    fn add_words<'a>(
        &mut self,
        field: Field,
        texts: impl Iterator<Item = &'a str>,
        room: usize,
        stems: &mut Stems,
    ) {
        let end = self.text.len() + room;
        for text in texts {
            let text = folded(&text[..text.floor_char_boundary(room)]);
            let mut seen = HashSet::default();
            for word in split(&text) {
                if self.text.len() > end {
                    return;
                }
                self.text += field.sign();
                self.text += word;
                self.text.push(' ');
                if !seen.insert(word) {
                    continue;
                }
                let stem = stems.of(word);
                if stem != word
                    && self.stem_bytes < STEM_BYTES
                    && self.stemmed.insert(field.stem(stem))
                {
                    self.stem_bytes += stem.len() + 8;
                }
            }
            // No phrase runs from one text into the next.
            self.text += "§ ";
        }
    }
}

fn scalars(value: &Value) -> Vec<String> {
    match value {
        Value::Null | Value::Object(_) => Vec::new(),
        Value::String(text) => vec![text.clone()],
        Value::Array(items) => items.iter().flat_map(scalars).collect(),
        other => vec![other.to_string()],
    }
}
