//! Withholds what would let a mail's reader sign in as its owner: one-time codes, magic links and resets.
//!
//! A code looks like an order number, and a magic link like any tracked one. Only the words around them
//! can tell. What is found anywhere in a mail is then withheld everywhere in it.

mod context;
mod links;
mod numbers;
mod words;

use std::{borrow::Cow, collections::BTreeSet, sync::LazyLock};

use regex::Regex;
use serde_json::Value;
use tidings_core::{Record, THREAD_KEY};

use self::context::Passage;
use crate::pattern;

const CODE_WITHHELD: &str = "[sign-in code withheld]";
/// No real mail has more, and each costs a pass over the text.
const MOST_KNOWN: usize = 50;

/// The record keeps its original, for the operator.
pub fn withhold(record: &mut Record) {
    let subject = record
        .metadata
        .get("subject")
        .and_then(Value::as_str)
        .unwrap_or(&record.summary)
        .to_owned();
    let mut known = Known::default();

    let parts = record.parts.iter().map(|part| &part.text);
    for text in [&subject, &record.content].into_iter().chain(parts) {
        known.learn(text, &subject);
    }
    if known.codes.is_empty() && known.links.is_empty() {
        return;
    }
    let secrets = known.codes.iter().chain(&known.links).map(String::as_str);
    let tokens = known.links.iter().flat_map(|link| links::tokens(link));
    record.withheld.extend(secrets.chain(tokens).take(MOST_KNOWN).map(Into::into));
    record.raw.get_or_insert_with(|| record.content.clone().into_bytes());
    record
        .parts
        .iter_mut()
        .map(|part| &mut part.name)
        .chain(&mut record.thread)
        .for_each(|name| known.remove_from_name(name));
    let parts = record.parts.iter_mut().map(|part| &mut part.text);
    [&mut record.summary, &mut record.content]
        .into_iter()
        .chain(parts)
        .for_each(|text| known.remove_from(text));
    for key in ["subject", "attachments", "message_id", "in_reply_to", "unsubscribe", THREAD_KEY] {
        for map in [&mut record.metadata, &mut record.in_full] {
            map.get_mut(key).into_iter().for_each(|value| known.remove_from_value(value));
        }
    }
}

/// The secrets that one mail is known to have.
#[derive(Default)]
struct Known {
    /// Without separators, which a mail may have in one place and not in another.
    codes: BTreeSet<String>,
    links: BTreeSet<String>,
}

impl Known {
    fn learn(&mut self, text: &str, subject: &str) {
        let passage = Passage::new(text, subject);
        if !passage.may_hold_secrets() {
            return;
        }
        let (codes, links) = (numbers::codes(&passage), links::secret(&passage));
        self.codes.extend(codes.into_iter().map(|code| numbers::bare(&text[code])));
        self.links.extend(links.into_iter().map(|link| text[link].to_owned()));
    }

    fn remove_from(&self, text: &mut String) {
        let holds_a_code = |link: &str| {
            self.codes.iter().take(MOST_KNOWN).any(|code| code.len() >= 6 && link.contains(code))
        };
        let without_links =
            links::LINK.replace_all(text, |found: &regex::Captures| match &found[0] {
                link if self.links.contains(link) || holds_a_code(link) => links::withheld(link),
                link => link.to_owned(),
            });
        let (mut kept, mut from) = (String::new(), 0);
        for found in numbers::shaped_like_codes(&without_links) {
            if self.codes.contains(&numbers::bare(&without_links[found.clone()])) {
                kept.extend([&without_links[from..found.start], CODE_WITHHELD]);
                from = found.end;
            }
        }
        if from > 0 || matches!(without_links, Cow::Owned(_)) {
            *text = kept + &without_links[from..];
        }
    }

    /// There a code may be glued to anything.
    fn remove_from_name(&self, name: &mut String) {
        self.remove_from(name);
        for code in self.codes.iter().take(MOST_KNOWN).filter(|code| code.len() >= 5) {
            if let Some(at) = name.to_ascii_lowercase().find(code) {
                name.replace_range(at..at + code.len(), CODE_WITHHELD);
            }
        }
    }

    fn remove_from_value(&self, value: &mut Value) {
        match value {
            Value::String(text) => self.remove_from_name(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.remove_from_value(item)),
            _ => {}
        }
    }
}

/// All that could be a code or a link in a text, each as [`Record::withheld`] would have it.
pub fn candidates(text: &str) -> BTreeSet<String> {
    let codes = numbers::shaped_like_codes(text).map(|found| numbers::bare(&text[found]));
    let numbers =
        text.split(|it: char| !it.is_ascii_digit()).filter(|it| it.len() >= 4).map(Into::into);
    let links = links::LINK.find_iter(text).map(|it| it.as_str()).chain(links::tokens(text));
    // However it is spaced or padded.
    let joined = text.replace([' ', '-', '.'], "");
    let within = joined.split(|it: char| !it.is_ascii_digit()).flat_map(|digits| {
        (6..=8).flat_map(move |length| {
            (length..=digits.len()).map(move |end| &digits[end - length..end])
        })
    });
    codes.chain(numbers).chain(links.map(Into::into)).chain(within.map(Into::into)).collect()
}

/// What [`withhold`] leaves in the place of a code or a link.
pub static WITHHELD: LazyLock<Regex> = LazyLock::new(|| pattern(r"\[sign-in .*? withheld\]"));

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_mark_is_recognised_whole() {
        let links = ["https://example.net/a", "https://[2001:db8::1]/a", "no address"];
        for mark in links.map(links::withheld).iter().map(String::as_str).chain([CODE_WITHHELD]) {
            let text = format!("Use {mark} or {mark}.");
            assert_eq!(Vec::from_iter(WITHHELD.find_iter(&text).map(|it| it.as_str())), [mark; 2]);
        }
    }
}
