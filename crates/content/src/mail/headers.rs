//! What the headers say, each value on one line and of bounded length.

use std::sync::LazyLock;

use jiff::Timestamp;
use mail_parser::{
    Encoding, Header, HeaderName as Name, HeaderValue, MessageParser,
    decoders::charsets::map::charset_decoder, parsers::MessageStream,
};
use regex::bytes::Regex;
use tidings_core::text::shorten;

use super::{Heading, Subject, Unreadable, address, mending};

const HEADER_BYTES: usize = 1 << 20;

/// A longer field is not read: parameters and encoded words can take quadratic time to parse.
const FIELD_BYTES: usize = 32 << 10;

/// The longest subject or sender: a whole line of a mail.
const LINE_CHARS: usize = 998;

/// The longest address, id or file name.
const NAME_CHARS: usize = 255;

/// The headers of a mail or of a part. Of a repeated header, the topmost counts.
#[derive(Default)]
pub(super) struct Headers<'a> {
    raw: &'a [u8],
    fields: Vec<Header<'a>>,
}

impl<'a> Headers<'a> {
    /// The headers, and the body that follows them.
    pub(super) fn parse(raw: &'a [u8]) -> Result<(Self, &'a [u8]), Unreadable> {
        // It only finds the fields. Until one header is named, it would parse all that it knows.
        static SPLITTER: LazyLock<MessageParser> =
            LazyLock::new(|| MessageParser::new().ignore_header("From").default_header_ignore());

        let mut stream = MessageStream::new(&raw[..raw.len().min(HEADER_BYTES)]);
        let mut fields = Vec::new();
        if !stream.parse_headers(&SPLITTER, &mut fields) && raw.len() > HEADER_BYTES {
            return Err(Unreadable(format!("its headers exceed {} MiB", HEADER_BYTES >> 20)));
        }
        for field in &mut fields {
            let parse: fn(&'a [u8]) -> HeaderValue<'a> = match field.name {
                Name::From | Name::To | Name::Cc | Name::ReplyTo => |value| address::parse(value),
                Name::Date => |value| MessageStream::new(value).parse_date(),
                Name::MessageId | Name::InReplyTo | Name::References | Name::ContentId => {
                    |value| MessageStream::new(value).parse_id()
                }
                Name::ContentType | Name::ContentDisposition => {
                    |value| MessageStream::new(value).parse_content_type()
                }
                _ => continue,
            };
            let written = written(raw, field);
            if written.len() <= FIELD_BYTES {
                field.value = parse(written);
            } else if field.name == Name::ContentType {
                let problem = format!("a Content-Type exceeds {} KiB", FIELD_BYTES >> 10);
                return Err(Unreadable(problem));
            }
        }
        Ok((Self { raw, fields }, raw.get(stream.offset()..).unwrap_or_default()))
    }

    pub(super) fn are_of_a_mail(&self) -> bool {
        ["From", "To", "Subject", "Date", "Message-ID", "Received", "MIME-Version", "Content-Type"]
            .iter()
            .any(|name| self.value(name).is_some())
    }

    pub(super) fn heading(&self) -> Heading {
        Heading {
            subject: self.subject(),
            from: self.from(),
            date: self.decoded("Date"),
            labels: None,
        }
    }

    fn subject(&self) -> Option<String> {
        self.decoded("Subject")
    }

    fn from(&self) -> Option<String> {
        self.decoded("From")
    }

    pub(super) fn sender_address(&self) -> Option<String> {
        self.addresses("From").next()
    }

    /// The bare addresses in every header of this name, in lower case.
    pub(super) fn addresses(&self, name: &'static str) -> impl Iterator<Item = String> {
        self.all(name)
            .flat_map(|field| address::bare(&field.value))
            .filter_map(|address| line(&address.to_lowercase(), NAME_CHARS))
    }

    /// Whatever looks like an address in those of the headers that are too long to be parsed.
    pub(super) fn addresses_past_limit(&self, name: &'static str) -> Vec<String> {
        let long = self.each_written(name).filter(|written| written.len() > FIELD_BYTES);
        long.flat_map(|written| address::likely(&String::from_utf8_lossy(written))).collect()
    }

    /// All that the headers of this name say, if that is more than a record shows of them.
    pub(super) fn past_limit(&self, name: &'static str) -> Option<Vec<String>> {
        let is_more = self.all(name).count() > 1 || self.written(name)?.len() > LINE_CHARS;
        let whole = |written: &[u8]| {
            let decoded = |piece: &[u8]| {
                let piece = [piece, b"\n"].concat();
                line(MessageStream::new(&piece).parse_unstructured().as_text()?, usize::MAX)
            };
            written.trim_ascii().chunks(FIELD_BYTES).filter_map(decoded).collect()
        };
        is_more.then(|| self.each_written(name).map(whole).collect())
    }

    /// When the last server on its way took it in.
    pub(super) fn received_at(&self) -> Option<Timestamp> {
        let stamp = self.written("Received")?.rsplit(|&byte| byte == b';').next()?;
        time_of(&MessageStream::new(stamp).parse_date())
    }

    pub(super) fn timestamp(&self) -> Option<Timestamp> {
        time_of(self.value("Date")?)
    }

    pub(super) fn message_id(&self) -> Option<String> {
        self.first_id("Message-ID")
    }

    /// The id of the mail that began the conversation.
    pub(super) fn thread_id(&self) -> Option<String> {
        ["References", "In-Reply-To", "Message-ID"].into_iter().find_map(|name| self.first_id(name))
    }

    /// What its replies may call it, and what it calls the mail that it answers. Where a program has left
    /// out the ids, a subject between two people is all that there is to go by.
    pub(super) fn kinship(&self) -> (Vec<String>, Vec<String>) {
        let subject = self.subject().unwrap_or_default();
        let Subject { topic, is_reply, .. } = Subject::of(&subject);
        let mut pair =
            [self.sender_address(), self.addresses("To").next()].map(Option::unwrap_or_default);
        pair.sort();
        // A hash, since a subject may hold a sign-in code.
        let between = (!topic.is_empty()).then(|| {
            let name = format!("{} {}", pair.join(" "), topic.to_lowercase());
            format!("\n{}", blake3::hash(name.as_bytes()))
        });
        let root = self.first_id("References");
        let by_subject = between.clone().filter(|_| is_reply && root.is_none());
        let follows = [self.first_id("In-Reply-To"), root, by_subject];
        (
            self.message_id().into_iter().chain(between).collect(),
            follows.into_iter().flatten().collect(),
        )
    }

    pub(super) fn first_id(&self, name: &'static str) -> Option<String> {
        line(self.value(name)?.as_text_list()?.first()?, NAME_CHARS)
    }

    pub(super) fn ids(&self, name: &'static str) -> Vec<String> {
        let ids = self.value(name).and_then(|it| it.as_text_list()).unwrap_or_default();
        ids.iter().filter_map(|id| line(id, NAME_CHARS)).collect()
    }

    pub(super) fn list_id(&self) -> Option<String> {
        let written = self.decoded("List-ID")?.to_lowercase();
        let id = written.rsplit('<').next()?.split('>').next()?;
        line(id, NAME_CHARS)
    }

    /// Where to leave its list: a page if there is one, or else an address.
    pub(super) fn unsubscribe(&self) -> Option<String> {
        let written = self.decoded("List-Unsubscribe")?.replace(' ', "");
        let places = || written.split(['<', '>']);
        let place = |scheme| places().find(|place: &&str| place.starts_with(scheme));
        place("http").or_else(|| place("mailto:")).map(str::to_owned)
    }

    /// Whether a program sent it. A person's post to a mailing list is not automated.
    pub(super) fn is_automated(&self) -> bool {
        let word = |name| self.decoded(name).map(|value| value.to_lowercase());
        let sender = self.sender_address().unwrap_or_default().replace(['-', '_', '.'], "");
        let mailbox = sender.split('@').next().unwrap_or_default();
        word("Auto-Submitted").is_some_and(|value| !value.starts_with("no"))
            || matches!(word("Precedence").as_deref(), Some("bulk" | "junk" | "auto_reply"))
            || word("Return-Path").as_deref() == Some("<>")
            || (self.value("List-Unsubscribe").is_some() && self.value("List-Post").is_none())
            || ["noreply", "donotreply", "mailerdaemon"].iter().any(|name| mailbox.contains(name))
    }

    pub(super) fn is_draft(&self) -> bool {
        self.decoded("X-Unsent").as_deref() == Some("1")
            || self.value("X-Mozilla-Draft-Info").is_some()
    }

    /// Each name, with its value as written.
    pub(super) fn in_order(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.fields.iter().map(|field| (field.name.as_str(), written(self.raw, field)))
    }

    /// Why the subject or the sender may be garbled.
    pub(super) fn problem(&self) -> Option<String> {
        static ENCODED_WORD: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?-u)=\?([\w.:-]+)(?:\*[\w-]*)?\?[bBqQ]\?").expect("a valid pattern")
        });
        ["Subject", "From"]
            .into_iter()
            .filter_map(|name| self.written(name))
            .flat_map(|value| ENCODED_WORD.captures_iter(value))
            .find_map(|word| unknown_charset(&String::from_utf8_lossy(&word[1])))
            .or_else(|| {
                let is_garbled = [self.subject(), self.from()]
                    .iter()
                    .flatten()
                    .any(|text| text.contains('\u{FFFD}'));
                is_garbled
                    .then(|| "some bytes of its subject or sender do not fit their charset".into())
            })
    }

    /// Such as `text/plain`, in lower case.
    pub(super) fn media_type(&self) -> Option<String> {
        let content_type = self.value("Content-Type")?.as_content_type()?;
        let subtype = content_type.subtype()?;
        line(&format!("{}/{subtype}", content_type.ctype()).to_lowercase(), NAME_CHARS)
    }

    pub(super) fn parameter(&self, header: &'static str, name: &str) -> Option<&str> {
        self.value(header)?.as_content_type()?.attribute(name)
    }

    pub(super) fn file_name(&self) -> Option<String> {
        [("Content-Disposition", "filename"), ("Content-Type", "name")].into_iter().find_map(
            |(header, name)| {
                self.parameter(header, name)?;
                self.ungarbled(self.written(header)?, |written| {
                    line(
                        MessageStream::new(written)
                            .parse_content_type()
                            .as_content_type()?
                            .attribute(name)?,
                        NAME_CHARS,
                    )
                })
            },
        )
    }

    pub(super) fn is_attachment(&self) -> bool {
        let disposition = self.value("Content-Disposition").and_then(HeaderValue::as_content_type);
        disposition.is_some_and(|disposition| disposition.is_attachment())
    }

    pub(super) fn transfer_encoding(&self) -> Encoding {
        let value = self.decoded("Content-Transfer-Encoding").unwrap_or_default().to_lowercase();
        let mut tokens = value.split(|c: char| !c.is_ascii_alphanumeric() && c != '-');
        match tokens.find(|token| !token.is_empty()) {
            Some("base64") => Encoding::Base64,
            Some("quoted-printable") => Encoding::QuotedPrintable,
            _ => Encoding::None,
        }
    }

    pub(super) fn all(&self, name: &'static str) -> impl Iterator<Item = &Header<'a>> {
        self.fields.iter().filter(move |field| field.name.as_str().eq_ignore_ascii_case(name))
    }

    fn value(&self, name: &'static str) -> Option<&HeaderValue<'a>> {
        self.all(name).next().map(|field| &field.value)
    }

    fn written(&self, name: &'static str) -> Option<&'a [u8]> {
        self.each_written(name).next()
    }

    pub(super) fn each_written(&self, name: &'static str) -> impl Iterator<Item = &'a [u8]> {
        self.all(name).map(|field| written(self.raw, field))
    }

    /// The value as written, with its encoded words decoded.
    fn decoded(&self, name: &'static str) -> Option<String> {
        let written = self.written(name).filter(|written| written.len() <= FIELD_BYTES)?;
        let read = |written: &[u8]| {
            line(MessageStream::new(written).parse_unstructured().as_text()?, LINE_CHARS)
        };
        self.ungarbled(written, read)
    }

    fn ungarbled(&self, written: &[u8], read: impl Fn(&[u8]) -> Option<String>) -> Option<String> {
        match read(written)? {
            text if text.contains('\u{FFFD}') => {
                read(&mending::mend(written, self.parameter("Content-Type", "charset")))
                    .or(Some(text))
            }
            text => Some(text),
        }
    }
}

fn time_of(date: &HeaderValue<'_>) -> Option<Timestamp> {
    Timestamp::from_second(date.as_datetime().filter(|date| date.is_valid())?.to_timestamp()).ok()
}

fn written<'a>(raw: &'a [u8], field: &Header<'_>) -> &'a [u8] {
    raw.get(field.offset_start as usize..field.offset_end as usize).unwrap_or_default()
}

/// The problem with a charset that has no decoder, and whose text is thus read as UTF-8.
pub(super) fn unknown_charset(label: &str) -> Option<String> {
    let is_utf8 = ["utf-8", "utf8"].iter().any(|name| label.eq_ignore_ascii_case(name));
    (!is_utf8 && charset_decoder(label.as_bytes()).is_none())
        .then(|| format!("unknown charset {:?}", shorten(label, 40)))
}

/// Invisible characters stay, so that they are counted where they are removed for every source.
fn line(text: &str, max_chars: usize) -> Option<String> {
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    (!text.is_empty()).then(|| shorten(&text, max_chars).into_owned())
}
