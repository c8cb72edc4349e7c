//! The one walk of a mail's MIME tree: it chooses what a mail program would show, and lists the rest.
//!
//! The agent's text, the owner's page and the images all come from it, so they cannot disagree.

use std::{borrow::Cow, time::Instant};

use mail_parser::Encoding;
use tidings_core::{Part, text::visible};

use super::{Unreadable, headers::unknown_charset, mime::Entity, smime, transfer, winmail};
use crate::{
    calendar, charset,
    html::{self, Rendered, TIME_TO_READ},
    part,
};

const MAX_DEPTH: usize = 50;
const MAX_PARTS: usize = 5_000;

/// Both as encoded.
const LOGO_BYTES: usize = 30 << 10;
const CALENDAR_BYTES: usize = 1 << 20;
const ATTACHED_MAIL: &str = "message/rfc822";
const ENCRYPTED: &str = "it is encrypted";

const STAND_IN: &str =
    "its HTML has only images, so the text is from a plain version that a person does not see";

/// What a mail or one of its entities holds, in the order of the mail.
#[derive(Default)]
pub(super) struct Contents<'a> {
    pieces: Vec<(Piece, Uses)>,
    /// Inline images are among them.
    pub attachments: Vec<Attachment<'a>>,
}

/// One text or HTML body.
#[derive(Default)]
pub(super) struct Piece {
    /// What a person would see of it.
    pub text: String,
    /// As its sender wrote it, if that was in HTML.
    pub html: Option<String>,
    /// How many characters a person would not have seen.
    pub hidden: usize,
    /// Why the text may be garbled.
    pub problem: Option<String>,
    has_image: bool,
    /// Whether there is text besides the descriptions of images.
    has_words: bool,
}

/// What the choices among alternatives have left a piece for.
#[derive(Clone, Copy)]
struct Uses {
    shown: bool,
    read: bool,
    plain: bool,
}

pub(super) struct Attachment<'a> {
    pub media_type: String,
    pub file_name: Option<String>,
    pub content_id: Option<String>,
    pub charset: Option<String>,
    /// Whether the HTML may show it.
    pub is_inline: bool,
    pub encoded: Cow<'a, [u8]>,
    pub encoding: Encoding,
}

impl<'a> Contents<'a> {
    pub(super) fn of(root: &Entity<'a>) -> Result<Self, Unreadable> {
        let mut walk = Walk { entities: 0, deadline: Instant::now() + TIME_TO_READ };
        let mut contents = walk.entity(root, "text/plain", 0)?;
        // Outlook usually writes the same words in a plain part too.
        if !contents.is_blank() {
            contents.attachments.retain(|it| it.media_type != winmail::BODY);
        }
        Ok(contents)
    }

    /// What a mail program shows.
    pub(super) fn shown(&self) -> impl Iterator<Item = &Piece> {
        self.pieces.iter().filter(|(_, uses)| uses.shown).map(|(piece, _)| piece)
    }

    /// What an agent reads: all that is shown, and the plain version of what is only images.
    pub(super) fn read(&self) -> impl Iterator<Item = &Piece> {
        self.pieces.iter().filter(|(_, uses)| uses.read).map(|(piece, _)| piece)
    }

    /// What is shown, with its plain version in the place of whatever has one.
    pub(super) fn plain(&self) -> impl Iterator<Item = &Piece> {
        self.pieces.iter().filter(|(_, uses)| uses.plain).map(|(piece, _)| piece)
    }

    pub(super) fn is_only_images(&self) -> bool {
        self.read().any(|piece| piece.has_image) && !self.read().any(|piece| piece.has_words)
    }

    /// Whether there is HTML with anything in it, if only an image or hidden text.
    fn has_html(&self) -> bool {
        let mut html = self.read().filter(|piece| piece.html.is_some());
        html.any(|piece| piece.has_image || piece.hidden > 0 || !piece.is_blank())
    }

    fn is_blank(&self) -> bool {
        self.read().all(Piece::is_blank)
    }

    fn into_owned(self) -> Contents<'static> {
        let own = |it: Attachment| Attachment { encoded: it.encoded.into_owned().into(), ..it };
        Contents {
            pieces: self.pieces,
            attachments: self.attachments.into_iter().map(own).collect(),
        }
    }

    fn append(&mut self, next: Self) {
        self.pieces.extend(next.pieces);
        self.attachments.extend(next.attachments);
    }
}

impl From<Piece> for Contents<'_> {
    fn from(piece: Piece) -> Self {
        let uses = Uses { shown: true, read: true, plain: true };
        Self { pieces: vec![(piece, uses)], attachments: Vec::new() }
    }
}

impl Piece {
    fn is_blank(&self) -> bool {
        visible(&self.text).0.trim().is_empty()
    }
}

impl Attachment<'_> {
    pub(super) fn name(&self) -> &String {
        self.file_name.as_ref().unwrap_or(&self.media_type)
    }

    pub(super) fn bytes(&self) -> Cow<'_, [u8]> {
        transfer::decode(&self.encoded, self.encoding).0
    }

    /// A small picture within the text, as a signature has.
    pub(super) fn is_a_logo(&self) -> bool {
        self.is_inline && self.media_type.starts_with("image/") && self.encoded.len() < LOGO_BYTES
    }

    /// Only a calendar is read at once, since it belongs in the content.
    pub(super) fn to_part(&self) -> Part {
        let is_calendar =
            self.media_type == calendar::MEDIA_TYPE && self.encoded.len() <= CALENDAR_BYTES;
        let problem = match &*self.media_type {
            _ if is_calendar => None,
            ATTACHED_MAIL => Some("it is a mail, whose text is in the content"),
            _ => Some(Part::PENDING),
        };
        let mut part = Part {
            name: self.name().clone(),
            media_type: self.media_type.clone(),
            bytes: transfer::decoded_size(&self.encoded, self.encoding) as u64,
            text: if is_calendar {
                charset::decode(&self.bytes(), self.charset.as_deref())
            } else {
                String::new()
            },
            problem: problem.map(Into::into),
            ..Part::default()
        };
        let start = &self.encoded[..self.encoded.len().min(64)];
        part::describe_picture(&mut part, &transfer::decode(start, self.encoding).0);
        part
    }
}

struct Walk {
    entities: usize,
    deadline: Instant,
}

type Walked<'a> = Result<Contents<'a>, Unreadable>;

impl Walk {
    fn entity<'a>(&mut self, entity: &Entity<'a>, default: &str, depth: usize) -> Walked<'a> {
        self.entities += 1;
        if Instant::now() >= self.deadline {
            return Err(html::Unreadable::TooSlow.into());
        }
        if depth > MAX_DEPTH {
            return Err(Unreadable(format!("its parts are nested more than {MAX_DEPTH} deep")));
        }
        if self.entities > MAX_PARTS {
            return Err(Unreadable(format!("it has more than {MAX_PARTS} parts")));
        }
        let headers = &entity.headers;
        let (file_name, encoding) = (headers.file_name(), headers.transfer_encoding());
        let media_type = true_type(
            headers.media_type().unwrap_or_else(|| default.to_owned()),
            file_name.as_deref(),
        );
        let content_id = headers.first_id("Content-ID");
        let attachment = Attachment {
            media_type: media_type.clone(),
            is_inline: content_id.is_some() && !headers.is_attachment(),
            file_name,
            content_id,
            charset: headers.parameter("Content-Type", "charset").map(Into::into),
            encoded: entity.exact_body().into(),
            encoding,
        };
        // A whole mail's body is its text, whatever it is named.
        let is_a_file = headers.is_attachment()
            || attachment.file_name.is_some() && entity.is_a_part() && !attachment.is_inline;
        let attached = |attachment| Contents { pieces: Vec::new(), attachments: vec![attachment] };
        match media_type.split_once('/').unwrap_or_default() {
            ("multipart", "encrypted") => Ok(encrypted()),
            ("multipart", subtype) => self.multipart(entity, subtype, depth),
            kind if kind == ("message", "rfc822")
                || kind == ("application", "octet-stream") && is_a_mail(&attachment.bytes()) =>
            {
                let inner = match encoding {
                    Encoding::None => self.attached_mail(&entity.inner()?, depth)?,
                    _ => self
                        .attached_mail(&Entity::parse(&attachment.bytes())?, depth)?
                        .into_owned(),
                };
                let mut contents = attached(attachment);
                contents.append(inner);
                Ok(contents)
            }
            ("message", "delivery-status" | "global-delivery-status") => {
                Ok(note("Delivery report", &bounce(&entity.text().0)))
            }
            ("text", "rfc822-headers") | ("message", "global-headers") => {
                // The last header needs its line break, which the boundary has taken.
                let headers = [&attachment.bytes()[..], b"\n\n"].concat();
                let heading = Entity::parse(&headers)?.headers.heading();
                Ok(note("The mail in question", &heading.to_string()))
            }
            ("application", "pkcs7-mime") => match smime::signed(&attachment.bytes()) {
                Some(inner) => {
                    Ok(self.entity(&Entity::parse(&inner)?, "text/plain", depth + 1)?.into_owned())
                }
                None => Ok(encrypted()),
            },
            ("application", "pkcs7-signature" | "pgp-signature") => Ok(Contents::default()),
            ("application", "ms-tnef")
                if let Some((text, attachments)) = winmail::open(&attachment.bytes()) =>
            {
                Ok(Contents {
                    attachments,
                    ..Piece { has_words: !text.is_empty(), text, ..Piece::default() }.into()
                })
            }
            _ if is_a_file => Ok(attached(attachment)),
            ("text", "plain")
                if entity.body.trim_ascii_start().starts_with(b"-----BEGIN PGP MESSAGE-----") =>
            {
                Ok(encrypted())
            }
            ("text", "html") => Ok(self.html(entity)?.into()),
            ("text", "plain") => Ok(plain(entity).into()),
            _ => Ok(attached(attachment)),
        }
    }

    fn attached_mail<'a>(&mut self, mail: &Entity<'a>, depth: usize) -> Walked<'a> {
        let mut contents = note("Attached mail", &mail.headers.heading().to_string());
        contents.append(self.entity(mail, "text/plain", depth + 1)?);
        Ok(contents)
    }

    fn multipart<'a>(&mut self, entity: &Entity<'a>, kind: &str, depth: usize) -> Walked<'a> {
        let default = if kind == "digest" { "message/rfc822" } else { "text/plain" };
        let mut children = entity
            .children()
            .map(|child| self.entity(&child?, default, depth + 1))
            .collect::<Result<Vec<_>, _>>()?;
        match kind {
            _ if children.is_empty() => return Ok(self.undivided(entity)?.into()),
            "alternative" => choose_alternative(&mut children),
            "related" => {
                let root = children.iter().position(|child| child.has_html() || !child.is_blank());
                choose(&mut children, root, None, None);
            }
            _ => {}
        }
        let mut contents = Contents::default();
        children.into_iter().for_each(|child| contents.append(child));
        // A winmail.dat repeats the text beside it.
        contents.pieces.dedup_by(|(later, uses), (earlier, same)| {
            uses.read
                && same.read
                && later.html.is_none()
                && !later.is_blank()
                && later.text.trim() == earlier.text.trim()
        });
        Ok(contents)
    }

    /// A multipart body in which the boundary never occurs. It may well hold HTML, whose hidden
    /// text must not come out as plain text.
    fn undivided(&self, entity: &Entity<'_>) -> Result<Piece, Unreadable> {
        let source = String::from_utf8_lossy(entity.body);
        let Rendered { text, hidden, has_words, .. } =
            html::render(&format!("<pre>{source}"), None, self.deadline)?;
        let problem = (!source.trim().is_empty()).then(|| "its MIME boundary is missing".into());
        Ok(Piece { text, hidden, has_words, problem, ..Piece::default() })
    }

    fn html(&self, entity: &Entity<'_>) -> Result<Piece, Unreadable> {
        let source = plain(entity);
        let Rendered { text, hidden, has_image, has_words, problem } =
            html::render(&source.text, None, self.deadline)?;
        let problem = source.problem.or(problem.map(Into::into));
        Ok(Piece { text, html: Some(source.text), hidden, problem, has_image, has_words })
    }
}

/// One name for each kind that is opened here, which programs label in several ways or not at all.
fn true_type(labelled: String, file_name: Option<&str>) -> String {
    let name = file_name
        .filter(|_| labelled == "application/octet-stream")
        .unwrap_or_default()
        .to_lowercase();
    match (&*labelled.replace("/x-pkcs7", "/pkcs7"), name.rsplit('.').next()) {
        ("message/global", _) | (_, Some("eml")) => ATTACHED_MAIL.into(),
        ("application/ics", _) | (_, Some("ics")) => calendar::MEDIA_TYPE.into(),
        ("application/vnd.ms-tnef", _) => "application/ms-tnef".into(),
        _ if name == "winmail.dat" => "application/ms-tnef".into(),
        _ if name == "smime.p7m" => "application/pkcs7-mime".into(),
        (labelled, _) => labelled.into(),
    }
}

fn is_a_mail(bytes: &[u8]) -> bool {
    let has_headers = |mail: Entity| {
        ["From", "Subject", "MIME-Version"].iter().all(|it| mail.headers.all(it).next().is_some())
    };
    bytes.first().is_some_and(u8::is_ascii_alphabetic)
        && Entity::parse(&bytes[..bytes.len().min(32 << 10)]).is_ok_and(has_headers)
}

fn note<'a>(title: &str, lines: &str) -> Contents<'a> {
    Piece { text: format!("[{title}]\n{}", lines.trim_end()), ..Piece::default() }.into()
}

fn encrypted<'a>() -> Contents<'a> {
    let text =
        "[This mail is encrypted, and only its recipient's own mail program can read it.]".into();
    Piece { text, problem: Some(ENCRYPTED.into()), ..Piece::default() }.into()
}

/// Whom it did not reach, and why.
fn bounce(report: &str) -> String {
    let unfolded = report.replace("\r\n", "\n").replace("\n ", " ").replace("\n\t", " ");
    let tells = |line: &&str| {
        let name = line.split(':').next().unwrap_or_default().to_ascii_lowercase();
        ["final-recipient", "action", "status", "diagnostic-code"].contains(&&*name)
    };
    Vec::from_iter(unfolded.lines().filter(tells)).join("\n")
}

/// The sender chooses what each alternative says, and a person sees the HTML one. Were the plain
/// one taken for being longer or neater, it could speak to the agent alone.
fn choose_alternative(children: &mut [Contents<'_>]) {
    let plain = children.iter().rposition(|child| !child.has_html() && !child.is_blank());
    let shown = children.iter().rposition(Contents::has_html).or(plain);
    // Images tell an agent nothing, so there the plain one is added, with a warning.
    let stand_in = plain.filter(|_| shown.is_some_and(|shown| children[shown].is_only_images()));
    choose(children, shown, stand_in, plain);
    let mut pieces = children.iter_mut().flat_map(|child| &mut child.pieces);
    if let Some((first, _)) = pieces.find(|(_, uses)| uses.read).filter(|_| stand_in.is_some()) {
        first.problem = Some(STAND_IN.into());
    }
}

/// Leaves each use to the child that it names. If none is shown, all are blank and stay.
fn choose(
    children: &mut [Contents<'_>],
    shown: Option<usize>,
    also_read: Option<usize>,
    plain: Option<usize>,
) {
    let Some(shown) = shown else { return };
    for (index, child) in children.iter_mut().enumerate() {
        for (_, uses) in &mut child.pieces {
            uses.shown &= index == shown;
            uses.read &= index == shown || Some(index) == also_read;
            uses.plain &= index == plain.unwrap_or(shown);
        }
    }
}

fn plain(entity: &Entity<'_>) -> Piece {
    let (text, is_sound) = entity.text();
    let problem = entity
        .headers
        .parameter("Content-Type", "charset")
        .and_then(unknown_charset)
        .or_else(|| (!is_sound).then(|| "its transfer encoding is broken".into()))
        .or_else(|| text.contains('\u{FFFD}').then(|| "some bytes do not fit its charset".into()));
    Piece { has_words: !text.trim().is_empty(), text, problem, ..Piece::default() }
}
