//! Addresses and writes the mail that an account sends. Nothing of an agent's becomes a header
//! but a checked address and an encoded subject.

use std::sync::LazyLock;

use mail_builder::{
    MessageBuilder,
    headers::{address::Address, message_id::MessageId, raw::Raw},
};
use regex::Regex;
use tidings_content::mail::{self, MAILER, Subject};
use tidings_core::{
    actions::{Deed, Letter, Original, Step, Undone},
    conversation::{OWN_KEY, is_set},
    text,
};

const QUOTE_CHARS: usize = 20_000;
const MOST_RECIPIENTS: usize = 50;

/// An account's own addresses, of which the first is the usual one.
pub(crate) struct Sender(Vec<String>);

impl Sender {
    /// A login name that is no address is left out.
    pub(crate) fn new(own: &[String]) -> Self {
        Self(own.iter().filter_map(|it| address(it).ok()).collect())
    }

    pub(crate) fn usual(&self) -> Result<&String, String> {
        self.0
            .first()
            .ok_or_else(|| "the username is no address to send from; set own_addresses".into())
    }

    pub(crate) fn answer(&self, original: &Original, all: bool) -> Result<Letter, String> {
        let listed = |key: &str| {
            let items =
                original.metadata.get(key).and_then(|it| it.as_array()).into_iter().flatten();
            Vec::from_iter(items.filter_map(|it| it.as_str()).map(str::to_lowercase))
        };
        let (author, had_it) =
            (original.fact("from_address").to_owned(), [listed("to"), listed("cc")].concat());
        if author.is_empty() {
            return Err("that message is no mail with a sender".into());
        }
        let is_own = is_set(&original.metadata, OWN_KEY);
        let written_to =
            is_own.then_some(&author).into_iter().chain(&had_it).find(|it| self.0.contains(it));
        let from = written_to.map_or_else(|| self.usual(), Ok)?.clone();
        let to = match listed("reply_to") {
            _ if is_own => listed("to"),
            asked if asked.is_empty() => vec![author],
            asked => asked,
        };
        let to = addresses(to.iter())?;
        let cc =
            addresses(had_it.iter().filter(|it| all && !self.0.contains(it) && !to.contains(it)))?;
        let subject = text::one_line(original.fact("subject"));
        let subject = if Subject::of(&subject).is_reply {
            subject
        } else {
            format!("Re: {subject}").trim_end().into()
        };
        let lines = text::shorten(original.body.trim(), QUOTE_CHARS)
            .lines()
            .map(|line| format!("\n> {line}").trim_end().to_owned())
            .collect::<String>();
        let quote = format!(
            "On {}, {} wrote:{lines}",
            original.date,
            text::one_line(original.fact("from"))
        );
        Ok(Letter {
            from,
            to,
            cc,
            subject,
            quote,
            references: mail::references(&original.raw),
            ..Letter::default()
        })
    }

    pub(crate) fn address(&self, to: &[String], subject: &str) -> Result<Letter, String> {
        // A name may have a comma in it, and is left out, since it could pass for another address.
        let written = to.iter().flat_map(|it| {
            it.split([',', ';']).filter(|part| part.contains('@') || !it.contains('<'))
        });
        let written = Vec::from_iter(written.filter(|it| !it.trim().is_empty()).map(|it| {
            match it.trim().strip_suffix('>').and_then(|it| it.split_once('<')) {
                Some((name, bare)) if !name.contains(['@', '\r', '\n']) => bare.to_owned(),
                _ => it.to_owned(),
            }
        }));
        let to = addresses(written.iter())?;
        Ok(Letter { from: self.usual()?.clone(), to, subject: subject.into(), ..Letter::default() })
    }
}

pub(crate) fn check(deed: &Deed) -> Result<(), String> {
    match deed.letter().map(|letter| (letter.to.len(), letter.cc.len())) {
        Some((0, _)) => Err("it has no recipient".into()),
        Some((to, cc)) if to + cc > MOST_RECIPIENTS => {
            Err(format!("it would have over {MOST_RECIPIENTS} recipients"))
        }
        _ => Ok(()),
    }
}

/// Each once, in order.
fn addresses<'a>(written: impl Iterator<Item = &'a String>) -> Result<Vec<String>, String> {
    let mut all = Vec::new();
    for found in written.map(|it| address(it)) {
        let found = found?;
        if !all.contains(&found) {
            all.push(found);
        }
    }
    Ok(all)
}

/// Only the plain form is taken. Quotes, `%` and `!` can have a server pass a mail on to another domain.
fn address(written: &str) -> Result<String, String> {
    static PLAIN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^[a-z0-9_+=#$&'/~-]+(\.[a-z0-9_+=#$&'/~-]+)*@[a-z0-9-]+(\.[a-z0-9-]+)+$")
            .expect("a valid pattern")
    });
    let plain = written.trim_matches(' ').to_ascii_lowercase();
    match plain.len() <= 254 && PLAIN.is_match(&plain) {
        true => Ok(plain),
        false => Err(format!(
            "{:?} is no plain address, such as ada@example.net",
            text::shorten(written, 80)
        )),
    }
}

/// A draft's does not mark it as Tidings', since it is the owner who sends that.
pub(crate) fn message_id(step: &Step<'_>, letter: &Letter) -> String {
    let mark = if matches!(step.deed, Deed::Send(_)) { MAILER } else { "draft" };
    format!("{mark}.{}@{}", step.token, letter.from.rsplit('@').next().unwrap_or_default())
}

/// The same step always gives the same mail.
pub(crate) fn write(step: &Step<'_>, letter: &Letter) -> Result<String, Undone> {
    let list = |all: &[String]| {
        Address::new_list(all.iter().map(|it| Address::from(it.clone())).collect())
    };
    let mut mail = MessageBuilder::new()
        .from(letter.from.as_str())
        .to(list(&letter.to))
        .subject(letter.subject.as_str())
        .date(step.decided_at.as_second())
        .message_id(message_id(step, letter));
    if !letter.cc.is_empty() {
        mail = mail.cc(list(&letter.cc));
    }
    if let Some(answered) = letter.references.last() {
        mail = mail
            .in_reply_to(answered.as_str())
            .references(MessageId::new_list(letter.references.iter().map(String::as_str)));
    }
    if matches!(step.deed, Deed::Send(_)) {
        mail = mail.header("X-Mailer", Raw::new(MAILER));
    }
    let body =
        format!("{}\n\n{}", letter.text, letter.quote).trim_end().replace('\n', "\r\n") + "\r\n";
    mail.text_body(body)
        .write_to_string()
        .map_err(|error| Undone::Refused(format!("cannot write the mail: {error}")))
}
