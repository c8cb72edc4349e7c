//! Chooses the parts that a mail program would show, and names the rest.

use std::time::{Duration, Instant};

use mail_parser::Encoding;
use tidings_core::text::visible;

use super::{Unreadable, boilerplate, headers::unknown_charset, in_time, mime::Part};
use crate::html::Rendered;

pub(super) const MAX_DEPTH: usize = 50;
pub(super) const MAX_PARTS: usize = 5_000;

/// It backs the limits on size, since parsing and selector matching have more slow corners than
/// can be counted beforehand.
pub(super) const TIME_TO_READ: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Body {
    pub text: String,
    pub attachments: Vec<Attachment>,
    /// How many characters a person would not have seen.
    pub hidden: usize,
    /// Why the text may be garbled.
    pub problem: Option<String>,
    /// Whether there is HTML with anything in it, if only an image or hidden text.
    pub has_html: bool,
    pub has_image: bool,
    /// Whether there is text besides the descriptions of images.
    pub has_words: bool,
}

pub struct Attachment {
    /// The file name, or else the media type.
    pub name: String,
    pub content_id: Option<String>,
}

impl Body {
    pub(super) fn read(root: &Part<'_>) -> Result<Self, Unreadable> {
        let mut walk = Walk { parts: 0, deadline: Instant::now() + TIME_TO_READ };
        let mut body = walk.part(root, "text/plain", 0)?;
        if body.is_only_images() {
            body.problem.get_or_insert_with(|| "its HTML has only images".into());
        }
        body.text = boilerplate::remove(&body.text);
        Ok(body)
    }

    fn append(&mut self, next: Self) {
        if !self.text.is_empty() && !next.text.is_empty() {
            self.text.push_str("\n\n");
        }
        self.text.push_str(&next.text);
        self.attachments.extend(next.attachments);
        self.hidden += next.hidden;
        self.problem = self.problem.take().or(next.problem);
        self.has_html |= next.has_html;
        self.has_image |= next.has_image;
        self.has_words |= next.has_words;
    }

    fn is_only_images(&self) -> bool {
        self.has_image && !self.has_words
    }

    fn is_blank(&self) -> bool {
        visible(&self.text).0.trim().is_empty()
    }
}

struct Walk {
    parts: usize,
    deadline: Instant,
}

impl Walk {
    fn part(&mut self, part: &Part<'_>, default: &str, depth: usize) -> Result<Body, Unreadable> {
        in_time(self.deadline)?;
        self.parts += 1;
        if depth > MAX_DEPTH {
            return Err(Unreadable(format!("its parts are nested more than {MAX_DEPTH} deep")));
        }
        if self.parts > MAX_PARTS {
            return Err(Unreadable(format!("it has more than {MAX_PARTS} parts")));
        }
        let headers = &part.headers;
        let media_type = headers.media_type().unwrap_or_else(|| default.to_owned());
        let attached = || Body {
            attachments: vec![Attachment {
                name: headers.file_name().unwrap_or_else(|| media_type.clone()),
                content_id: headers.first_id("Content-ID"),
            }],
            ..Body::default()
        };
        match media_type.split_once('/').unwrap_or_default() {
            ("multipart", subtype) => self.multipart(part, subtype, depth),
            ("message", "rfc822" | "global") if headers.transfer_encoding() == Encoding::None => {
                let inner = Part::parse(part.body)?;
                let mut body = attached();
                body.text = format!("[Attached mail]\n{}", inner.headers.heading().trim_end());
                body.append(self.part(&inner, "text/plain", depth + 1)?);
                Ok(body)
            }
            _ if headers.is_attachment() => Ok(attached()),
            ("text", "html") => self.html(part),
            ("text", "plain") => Ok(plain(part)),
            _ => Ok(attached()),
        }
    }

    fn multipart(&mut self, part: &Part<'_>, kind: &str, depth: usize) -> Result<Body, Unreadable> {
        let default = if kind == "digest" { "message/rfc822" } else { "text/plain" };
        let children = part
            .children()
            .map(|child| self.part(&Part::parse(child)?, default, depth + 1))
            .collect::<Result<Vec<_>, _>>()?;
        // The sender chooses what each alternative says, and a person sees the HTML one. Were the
        // plain one taken for being longer or neater, it could speak to the agent alone.
        let shown = match kind {
            _ if children.is_empty() => return self.undivided(part),
            "alternative" => children
                .iter()
                .rposition(|child| child.has_html)
                .or_else(|| children.iter().rposition(|child| !child.is_blank())),
            "related" => children.iter().position(|child| child.has_html || !child.is_blank()),
            _ => None,
        };
        // Images tell an agent nothing, so there the plain one is added, with a warning.
        let stand_in = shown
            .filter(|&shown| kind == "alternative" && children[shown].is_only_images())
            .and_then(|_| children.iter().rposition(|child| !child.has_html && !child.is_blank()));
        let problem = stand_in.map(|_| "its HTML has only images, so the text is from a plain version that a person does not see".into());
        let mut body = Body { problem, ..Body::default() };
        for (index, child) in children.into_iter().enumerate() {
            if shown.is_none_or(|shown| shown == index) || stand_in == Some(index) {
                body.append(child);
            } else {
                body.attachments.extend(child.attachments);
            }
        }
        Ok(body)
    }

    /// A multipart body in which the boundary never occurs. It may well hold HTML, whose hidden
    /// text must not come out as plain text.
    fn undivided(&self, part: &Part<'_>) -> Result<Body, Unreadable> {
        let text = String::from_utf8_lossy(part.body);
        let rendered = self.render(&format!("<pre>{text}"))?;
        Ok(Body {
            text: rendered.text,
            hidden: rendered.hidden,
            has_words: rendered.has_words,
            problem: (!text.trim().is_empty()).then(|| "its MIME boundary is missing".into()),
            ..Body::default()
        })
    }

    fn html(&self, part: &Part<'_>) -> Result<Body, Unreadable> {
        let source = plain(part);
        let Rendered { text, hidden, has_image, has_words, problem } = self.render(&source.text)?;
        let mut body = Body { text, hidden, has_image, has_words, ..source };
        body.problem = body.problem.or(problem.map(Into::into));
        body.has_html = has_image || hidden > 0 || !body.is_blank();
        Ok(body)
    }

    fn render(&self, html: &str) -> Result<Rendered, Unreadable> {
        crate::html::render(html, None, self.deadline).map_err(|why| Unreadable(why.to_string()))
    }
}

fn plain(part: &Part<'_>) -> Body {
    let (text, is_sound) = part.text();
    let problem = part
        .headers
        .parameter("Content-Type", "charset")
        .and_then(unknown_charset)
        .or_else(|| (!is_sound).then(|| "its transfer encoding is broken".into()))
        .or_else(|| text.contains('\u{FFFD}').then(|| "some bytes do not fit its charset".into()));
    Body { has_words: !text.trim().is_empty(), text, problem, ..Body::default() }
}
