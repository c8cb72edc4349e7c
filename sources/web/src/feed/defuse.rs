//! Rewrites a feed so that the parser can take it.
//!
//! feed-rs 3.0 panics when it cuts a person's name from a mail address beside a wide character, and
//! on a playing time in digits that are not ASCII. So it is shown no address and no playing time.
//! It also ends an RSS description at the first tag that is not escaped.

use quick_xml::{
    Reader, Writer,
    encoding::DecodingReader,
    events::{BytesCData, BytesText, Event},
};
use serde_json::Value;
use tidings_core::text::{one_line, shorten};

use crate::read_json;

/// The parser recurses into `media:group`, and an overflowing stack would end the process.
const MOST_DEPTH: usize = 100;
const MOST_BYTES: usize = 128 << 20;
/// Stands for `@` in a person. It is a noncharacter, so no text has it.
const AT: &str = "\u{FDD0}";
const BRACKETS: [(char, char); 6] =
    [('(', ')'), ('<', '>'), ('[', ']'), ('（', '）'), ('＜', '＞'), ('【', '】')];

#[derive(PartialEq)]
enum Element {
    /// A channel, an item or an owner. Elsewhere the names below may be part of an entry's text.
    Holder,
    Person,
    Duration,
    /// A description, or an element within one.
    Html,
    Other,
}

/// All that the parser is shown.
pub(super) struct Defused {
    /// UTF-8.
    pub text: Vec<u8>,
    /// Why the text ends early. Its start still tells a broken feed from what is no feed.
    pub flaw: Option<String>,
}

/// An error reads on from "the feed".
pub(super) fn xml(xml: &[u8]) -> Result<Defused, String> {
    let (mut reader, mut writer) =
        (Reader::from_reader(DecodingReader::new(xml)), Writer::new(Vec::new()));
    let (mut buffer, mut open) = (Vec::new(), Vec::new());
    let (mut longest_base, mut inherited) = (0, 0);
    while open.len() <= MOST_DEPTH {
        buffer.clear();
        let mut event = match reader.read_event_into(&mut buffer) {
            Ok(event) => event,
            Err(flaw) => {
                // What follows the root element does no harm.
                let flaw = (!open.is_empty()).then(|| flaw.to_string());
                return Ok(Defused { text: writer.into_inner(), flaw });
            }
        };
        if let Event::Start(tag) | Event::Empty(tag) = &event {
            // The parser gives each element a copy of the base.
            let base = tag.try_get_attribute("xml:base").ok().flatten();
            longest_base = longest_base.max(base.map_or(0, |base| base.value.len()));
            inherited += longest_base;
            check_size(inherited)?;
        }
        if let Event::Start(tag) | Event::Empty(tag) = &mut event
            && tag.name().prefix().is_some()
            && matches!(tag.local_name().into_inner(), "text" | "thumbnail")
        {
            // In Media RSS these have playing times among their attributes. No record uses them.
            let mut untimed = tag.to_owned();
            let attributes = tag.attributes().flatten();
            untimed.clear_attributes().extend_attributes(
                attributes.filter(|attribute| attribute.key.as_namespace_binding().is_some()),
            );
            *tag = untimed;
        }
        let event = match (event, open.last()) {
            (Event::Eof, _) => return Ok(Defused { text: writer.into_inner(), flaw: None }),
            (Event::Decl(declaration), _) => {
                if let Some(encoding) = declaration.encoder() {
                    reader.get_mut().set_encoding(encoding);
                }
                continue;
            }
            (Event::Start(tag), Some(Element::Html)) => {
                open.push(Element::Html);
                escaped(&format!("<{}>", &*tag))
            }
            (Event::Empty(tag), Some(Element::Html)) => escaped(&format!("<{}/>", &*tag)),
            (Event::Start(tag), parent) => {
                let is_held = parent == Some(&Element::Holder);
                open.push(match tag.local_name().into_inner() {
                    "channel" | "item" | "owner" => Element::Holder,
                    "author" | "creator" | "managingEditor" | "name" | "webMaster" if is_held => {
                        Element::Person
                    }
                    "duration" if is_held => Element::Duration,
                    "description" if is_held && tag.name().prefix().is_none() => Element::Html,
                    _ => Element::Other,
                });
                Event::Start(tag)
            }
            (Event::End(tag), _) => {
                open.pop();
                match open.last() {
                    Some(Element::Html) => escaped(&format!("</{}>", &*tag)),
                    _ => Event::End(tag),
                }
            }
            (Event::Text(_) | Event::CData(_) | Event::GeneralRef(_), Some(Element::Duration)) => {
                continue;
            }
            (Event::Text(text), Some(Element::Person)) => {
                Event::Text(BytesText::from_escaped(text.replace('@', AT)))
            }
            (Event::CData(text), Some(Element::Person)) => {
                Event::CData(BytesCData::new(text.replace('@', AT)))
            }
            (Event::GeneralRef(reference), Some(Element::Person))
                if matches!(reference.resolve_char_ref(), Ok(Some('@'))) =>
            {
                Event::Text(BytesText::from_escaped(AT))
            }
            (event, _) => event,
        };
        writer.write_event(event).expect("a Vec takes every write");
    }
    Err(format!("is nested over {MOST_DEPTH} deep"))
}

fn escaped(markup: &str) -> Event<'static> {
    Event::Text(BytesText::new(markup).into_owned())
}

pub(super) fn json(json: &[u8]) -> Result<Defused, String> {
    let mut feed: Value = read_json(json).map_err(malformed)?;
    // The parser gives each item a copy of the feed's authors.
    let authors = [&feed["author"], &feed["authors"]].map(|part| part.to_string().len());
    check_size(authors.iter().sum::<usize>() * elements(&mut feed, "items").count())?;
    hide_addresses(&mut feed);
    for item in elements(&mut feed, "items") {
        hide_addresses(item);
        // JSON Feed has its readers take an id that is a number, which the parser refuses.
        if let Some(id) = item.get_mut("id").filter(|id| id.is_number()) {
            *id = id.to_string().into();
        }
    }
    Ok(Defused { text: feed.to_string().into_bytes(), flaw: None })
}

pub(super) fn malformed(cause: impl ToString) -> String {
    format!("is malformed: {}", shorten(&cause.to_string(), 300))
}

/// A short feed can make a great deal of text out of what its entries inherit.
pub(super) fn check_size(bytes: usize) -> Result<(), String> {
    if bytes > MOST_BYTES {
        return Err(format!(
            "comes to over {} MiB with what its entries inherit",
            MOST_BYTES >> 20
        ));
    }
    Ok(())
}

fn hide_addresses(holder: &mut Value) {
    let hide = |author: &mut Value| {
        if let Some(Value::String(name)) = author.get_mut("name") {
            *name = name.replace('@', AT);
        }
    };
    holder.get_mut("author").into_iter().for_each(hide);
    elements(holder, "authors").for_each(hide);
}

fn elements<'a>(object: &'a mut Value, key: &str) -> impl Iterator<Item = &'a mut Value> {
    object.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten()
}

/// The name in `ada@example.net (Ada)` or `Ada <ada@example.net>`, or the address if that is all.
pub(super) fn name_in(person: &str) -> String {
    let name = without_address(person).unwrap_or_else(|| person.to_owned());
    one_line(&name.replace(AT, "@"))
}

fn without_address(person: &str) -> Option<String> {
    let is_address = |c: char| c.is_ascii_alphanumeric() || "._%+-".contains(c);
    let (left, right) = person.split_once(AT)?;
    let (before, after) = (left.trim_end_matches(is_address), right.trim_start_matches(is_address));
    let (user, host) = (&left[before.len()..], &right[..right.len() - after.len()]);
    // A handle, such as `@ada` or `@ada@example.net`, is a name.
    if user.is_empty() || !host.contains('.') {
        return None;
    }
    let (before, after) = (before.trim_end_matches("mailto:").trim(), after.trim());
    let around = |&(open, close): &(char, char)| {
        Some(format!("{} {}", before.strip_suffix(open)?, after.strip_prefix(close)?))
    };
    let rest = BRACKETS.iter().find_map(around).unwrap_or_else(|| format!("{before} {after}"));
    let within =
        |&(open, close): &(char, char)| rest.trim().strip_prefix(open)?.strip_suffix(close);
    let name = BRACKETS.iter().find_map(within).unwrap_or(&rest).trim();
    Some(if name.is_empty() { format!("{user}@{host}") } else { name.to_owned() })
}
