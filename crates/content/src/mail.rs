//! Turns the bytes of a mail into a record. Nothing here does I/O.

mod address;
mod body;
mod boilerplate;
mod essence;
mod fields;
mod guarded_links;
mod headers;
mod image;
mod mbox;
mod mending;
mod mime;
mod original;
mod parsed;
mod sent;
mod smime;
mod subject;
mod transfer;
mod verify;
mod walk;
mod winmail;

use std::panic;

use jiff::Timestamp;
use serde_json::Value;
use tidings_core::{
    Metadata, Record, THREAD_KEY, guardrail::SENDER_FAILED_KEY, limits::INPUT_BYTES,
    text::without_byte_order_mark,
};

use self::{
    body::Body,
    headers::Headers,
    mime::Entity,
    walk::{Attachment, Contents},
};
pub use self::{
    image::{MailImage, images},
    mbox::{check_line_ends, mbox},
    original::{MailBodies, bodies},
    parsed::{Heading, ParsedMail, split_heading},
    sent::{MAILER, references, written_to},
    subject::Subject,
    verify::{has_only_failed_checks, receiver_of},
};
use crate::part::File;

/// The types of the records that are mail.
pub const RECORD_TYPES: [&str; 3] = ["imap_message", "gmail_message", "mail_message"];

/// The most text in one list of addresses or attachments.
const LIST_BYTES: usize = 4096;

/// How a source reads a mail that comes from a file. An adapter offers it among its extras.
pub type ReadMail = dyn Fn(Vec<u8>) -> Record + Send + Sync;

/// Reads the mail of one account.
#[derive(Debug, Clone)]
pub struct Reader {
    /// Opens each summary, in brackets.
    pub label: String,
    pub record_type: &'static str,
    /// Mail from these addresses wakes nobody.
    pub own_addresses: Vec<String>,
    /// The servers whose `Authentication-Results` are believed.
    pub trusted_receivers: Vec<String>,
}

/// Why the body of a mail is withheld, as a clause.
#[derive(Debug)]
struct Unreadable(String);

impl From<crate::html::Unreadable> for Unreadable {
    fn from(limit: crate::html::Unreadable) -> Self {
        Self(limit.to_string())
    }
}

impl Reader {
    /// Never fails: mail that is unparsable or over a limit gives a flagged placeholder.
    pub fn read(&self, raw: Vec<u8>) -> Record {
        self.parse(raw).into_record()
    }

    /// As [`read`](Self::read), but stops short of writing the content.
    pub fn parse(&self, raw: Vec<u8>) -> ParsedMail {
        let mail = without_preamble(&raw);
        // A parser's panic would otherwise stop the mailbox at this mail for good.
        let mut parsed = panic::catch_unwind(|| self.parse_unguarded(mail))
            .unwrap_or_else(|_| self.placeholder(b"", "it could not be parsed"));
        parsed.record.id = id(mail);
        parsed.record.raw = (raw.len() <= INPUT_BYTES).then_some(raw);
        parsed
    }

    /// Stands in for a mail whose body is not to be had. The caller gives it an id.
    pub fn placeholder(&self, header: &[u8], reason: &str) -> ParsedMail {
        let headers = Entity::parse(header).map(|entity| entity.headers).unwrap_or_default();
        let text = format!("[This mail could not be read: {reason}.]");
        let body = Body { text, hidden: 0, problem: Some(reason.to_owned()) };
        let mut parsed = self.assemble(&headers, body, &[]);
        parsed.record.metadata.insert("placeholder".into(), true.into());
        parsed
    }

    fn parse_unguarded(&self, mail: &[u8]) -> ParsedMail {
        let parsed = Entity::parse(mail).and_then(|root| {
            if mail.len() > INPUT_BYTES {
                return Err(Unreadable(too_large()));
            }
            if !root.headers.are_of_a_mail() {
                return Err(Unreadable("it has no mail headers".into()));
            }
            let contents = Contents::of(&root)?;
            let mut parsed =
                self.assemble(&root.headers, Body::of(&contents), &contents.attachments);
            parsed.record.essence = essence::of(&root.headers, root.body);
            Ok(parsed)
        });
        parsed.unwrap_or_else(|Unreadable(reason)| self.placeholder(mail, &reason))
    }

    fn assemble(
        &self,
        headers: &Headers<'_>,
        body: Body,
        attachments: &[Attachment<'_>],
    ) -> ParsedMail {
        let (heading, address) = (headers.heading(), headers.sender_address());
        let Heading { subject, from, .. } = &heading;
        let verdict = verify::sender(headers, &self.trusted_receivers);
        let verifies = !self.trusted_receivers.is_empty();
        let is_own = |address: &String| {
            self.own_addresses.iter().any(|own| own.trim().to_lowercase() == *address)
        };
        // A web form sends from its owner's address, and names whoever filled it in. A list names itself.
        let is_for_another = headers.list_id().is_none()
            && headers.addresses("Reply-To").any(|address| !is_own(&address));
        let claims_self = address.as_ref().is_some_and(is_own) && !is_for_another;
        // The account's own copies never pass its receiver, and so carry no verdict at all.
        let has_failed = verify::has_failed(headers);
        let disowned = has_failed
            || verifies
                && verdict.is_err()
                && headers.all("Authentication-Results").next().is_some();
        let problem = body.problem.or_else(|| headers.problem());
        let thread = headers.thread_id();
        let parts: Vec<_> =
            attachments.iter().filter(|it| !it.is_a_logo()).map(Attachment::to_part).collect();

        let mut in_full = Metadata::new();
        let mut list = |key: &'static str, items: Vec<String>, unlisted: Vec<String>| {
            let listed = list(&items, unlisted.len());
            if !unlisted.is_empty() || items.iter().map(String::len).sum::<usize>() > LIST_BYTES {
                in_full.insert(key.into(), [items, unlisted].concat().into());
            }
            (key, listed)
        };
        let mut addresses = |key, header| {
            list(key, headers.addresses(header).collect(), headers.addresses_past_limit(header))
        };
        let facts: [(&str, Value); 19] = [
            ("from", from.clone().into()),
            ("from_address", address.into()),
            addresses("from_addresses", "From"),
            addresses("to", "To"),
            addresses("cc", "Cc"),
            addresses("reply_to", "Reply-To"),
            ("subject", subject.clone().into()),
            list(
                "attachments",
                attachments.iter().map(|it| it.name().clone()).collect(),
                Vec::new(),
            ),
            ("message_id", headers.message_id().into()),
            (
                "in_reply_to",
                headers.first_id("In-Reply-To").or_else(|| headers.first_id("References")).into(),
            ),
            (THREAD_KEY, thread.clone().into()),
            ("list_id", headers.list_id().into()),
            ("unsubscribe", headers.unsubscribe().into()),
            ("automated", headers.is_automated().into()),
            ("from_self", (claims_self && !disowned).into()),
            ("sender_verified", verdict.is_ok().into()),
            (SENDER_FAILED_KEY, has_failed.then_some(true).into()),
            ("unverified_reason", verdict.err().filter(|_| verifies).into()),
            ("problem", problem.into()),
        ];
        for (key, header) in [("subject", "Subject"), ("from", "From")] {
            in_full.extend(headers.past_limit(header).map(|whole| (key.to_owned(), whole.into())));
        }
        let (known_as, follows) = headers.kinship();
        let is_to = |header| headers.addresses(header).any(|address| is_own(&address));
        // A note to oneself waits for nobody, nor does what one has only as a copy or from a list.
        let is_overheard = match claims_self {
            true => headers.addresses("To").all(|address| is_own(&address)) && is_to("To"),
            false => !is_to("To") && (is_to("Cc") || headers.list_id().is_some()),
        };
        let mut record = Record {
            is_overheard,
            known_as,
            follows,
            in_full,
            arrived_at: Some(headers.received_at().unwrap_or(Timestamp::MAX)),
            record_type: self.record_type.to_owned(),
            summary: format!(
                "[{}] {} — from {}",
                self.label,
                subject.as_deref().unwrap_or("(no subject)"),
                from.as_deref().unwrap_or("(unknown sender)"),
            ),
            timestamp: headers.timestamp(),
            metadata: facts
                .into_iter()
                .filter(|(_, value)| !value.is_null())
                .map(|(key, value)| (key.to_owned(), value))
                .collect(),
            thread,
            parts,
            immutable: true,
            quiet: claims_self || headers.is_draft(),
            ..Record::default()
        };
        record.count_hidden(body.hidden);
        let names = attachments
            .iter()
            .flat_map(|it| it.content_id.iter().chain([it.name()]))
            .cloned()
            .collect();
        // With no heading, the body opens the content, whatever a source puts before it.
        let is_bare = heading == Heading::default();
        let body = if is_bare { body.text.trim_start().to_owned() } else { body.text };
        ParsedMail { record, heading, body, names }
    }
}

/// A mail's parts, in order, each with what it holds.
pub fn files(raw: &[u8]) -> Vec<File> {
    let read = || {
        Entity::parse(without_preamble(raw))
            .and_then(|root| Contents::of(&root))
            .unwrap_or_default()
    };
    let attachments = panic::catch_unwind(read)
        .unwrap_or_default()
        .attachments
        .into_iter()
        .filter(|it| !it.is_a_logo());
    attachments
        .map(|it| File { part: it.to_part(), bytes: it.bytes().into_owned(), charset: it.charset })
        .collect()
}

/// Whether the bytes open with the headers of a mail.
pub fn looks_like_mail(bytes: &[u8]) -> bool {
    let mail = without_preamble(bytes);
    starts_with_header(mail) && Entity::parse(mail).is_ok_and(|root| root.headers.are_of_a_mail())
}

/// The id that a reader gives this mail.
pub fn id_of_mail(raw: &[u8]) -> String {
    id(without_preamble(raw))
}

/// The id of whatever these bytes identify: 128 bits of their hash.
pub fn id(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_hex()[..32].to_owned()
}

/// Why a mail over the limit on size is withheld, as a clause.
pub fn too_large() -> String {
    format!("it is larger than {} MiB", INPUT_BYTES >> 20)
}

fn starts_with_header(bytes: &[u8]) -> bool {
    let name = bytes.iter().take_while(|&&byte| byte.is_ascii_graphic() && byte != b':').count();
    name > 0 && bytes[name..].iter().find(|&&byte| byte != b' ') == Some(&b':')
}

/// Skips what editors and mail stores put before the first header.
fn without_preamble(raw: &[u8]) -> &[u8] {
    let mail = without_byte_order_mark(raw).trim_ascii_start();
    if mail.starts_with(b"From ") && !starts_with_header(mail) {
        return memchr::memchr(b'\n', mail).map_or(mail, |end| &mail[end + 1..]);
    }
    mail
}

/// The first items and a count of the rest, with `more` that are not given; null when there are none.
fn list(items: &[String], more: usize) -> Value {
    let mut bytes = 0;
    let fits = |item: &&String| {
        bytes += item.len();
        bytes <= LIST_BYTES
    };
    let mut listed: Vec<String> = items.iter().take_while(fits).cloned().collect();
    if let rest @ 1.. = items.len() - listed.len() + more {
        listed.push(format!("({rest} more)"));
    }
    if listed.is_empty() { Value::Null } else { listed.into() }
}

#[cfg(test)]
mod tests {
    use tidings_testkit::{TestMail, fuzz};

    use super::*;

    const HTML: &str = r#"<style>.a, p > b {display: none} @media (max-width: 9px) {i {color: #fff}}</style>
        <table><tr><td style="font: 0/0 a; color: rgba(0,0,0,.5); margin-left: -999px">1 &amp; 2<td class=a>x</table>
        <ol start=3><li><a href="https://example.net/?utm_source=a">Pay</a><img alt=b src="cid:c"></ol><pre> a</pre>
        <blockquote style="opacity: calc(1 - 1); background: hsl(0 0% 100%)">Unsubscribe</blockquote>"#;

    /// `read` would hide a panic, so this goes past it.
    #[test]
    fn no_mangled_mail_panics() {
        let mail = TestMail::new("=?iso-8859-1?Q?caf=E9?= =?utf-8?B?w6k=?=")
            .header("Cc", r#"Team: "A, \"B\"" <a@example.net>, (c) d@[10.0.0.1];"#)
            .stamp("Authentication-Results", "mx; dkim=pass (ok) header.d=example.net; dmarc=pass");
        let file = "image/png; name*0*=utf-8''a%20; name*1=b\nContent-Transfer-Encoding: base64";
        let flowed = "text/plain; format=flowed\nContent-Transfer-Encoding: quoted-printable";
        let parts = [
            (flowed, "a=3D=\nb \n> c\n-- \nd"),
            (file, "aGk="),
            ("message/rfc822", "From: a@b\n\nc"),
        ];
        let samples = [mail.clone().html(HTML).bytes(), mail.multipart("mixed", &parts).bytes()];
        let reader = Reader {
            label: "mail".into(),
            record_type: "mail_message",
            own_addresses: Vec::new(),
            trusted_receivers: vec!["mx".into()],
        };
        fuzz(&samples, 1000, |mail| {
            reader.parse_unguarded(mail);
            bodies(mail);
            mbox(&[b"From a\n", mail, b"\n\nFrom b\n", mail].concat()[..]).for_each(drop);
        });
    }
}
