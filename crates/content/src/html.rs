//! HTML as the text that a person sees.
//!
//! The converters on offer keep hidden text, draw layout tables and recurse. This one walks a
//! browser's parse tree in a loop, with just enough CSS to know what shows.

mod css;
mod grid;
mod lists;
mod look;
mod property;
mod variables;
mod writer;

use std::{
    cell::Cell,
    sync::LazyLock,
    time::{Duration, Instant},
};

use ego_tree::{NodeId, iter::Edge};
use html5ever::{
    ParseOpts,
    tendril::TendrilSink,
    tree_builder::{Tracer, TreeBuilderOpts},
};
use scraper::{ElementRef, Html, HtmlTreeSink, Node};
use tidings_core::text::visible;
use url::Url;

use self::{css::Stylesheet, look::Look, writer::Writer};

/// It backs the limits on size, since parsing and selector matching have more slow corners than
/// can be counted beforehand.
pub(crate) const TIME_TO_READ: Duration = Duration::from_secs(10);
const MAX_DEPTH: usize = 1_000;
const MAX_NODES: usize = 1_000_000;

/// The limits are checked each time that this much has been parsed.
const CHUNK_BYTES: usize = 1024;

/// What a person sees of a document.
#[derive(Debug, Default)]
pub struct Rendered {
    pub text: String,
    /// How many characters were left out for being hidden, white space aside.
    pub hidden: usize,
    pub has_image: bool,
    /// Whether there is text besides the descriptions of images.
    pub has_words: bool,
    /// Why the text may hold more than a person sees, as a clause.
    pub problem: Option<&'static str>,
}

/// The limit that a document is over, as a clause about the mail or entry that holds it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Unreadable {
    #[error("its HTML is nested more than {MAX_DEPTH} deep")]
    TooDeep,
    #[error("its HTML has more than {MAX_NODES} nodes")]
    TooLarge,
    #[error("it takes too long to read")]
    TooSlow,
}

/// Gives nothing of a document that is over a limit: a style in the unread rest could hide text in
/// the part that was read. Relative links start at `base`.
pub fn render(source: &str, base: Option<&Url>, deadline: Instant) -> Result<Rendered, Unreadable> {
    let document = parse(source, deadline)?;
    let mut stylesheet = Stylesheet::of(&document);
    let mut writer = Writer::new(base);
    let mut looks: Vec<(Look, variables::Variables)> = Vec::new();
    let (mut hidden, mut has_image, mut has_words) = (0, false, false);
    for edge in document.tree.root().traverse() {
        let look = looks.last().map_or(Look::PAGE, |&(look, _)| look);
        match edge {
            Edge::Open(node) => {
                if let Some(element) = ElementRef::wrap(node) {
                    in_time(deadline)?;
                    let mut variables =
                        looks.last().map(|(_, variables)| variables.clone()).unwrap_or_default();
                    let look = look
                        .of_child(element.value(), &stylesheet.cascade(element, &mut variables));
                    if look.is_drawn() {
                        has_image |= element.value().name() == "img";
                        writer.open(element, &look);
                    }
                    looks.push((look, variables));
                } else if let Node::Text(text) = node.value() {
                    if look.is_legible() {
                        has_words = has_words || !visible(text).0.trim().is_empty();
                        writer.text(text, &look);
                    } else if !look.is_code {
                        hidden += inked_chars(text);
                        if look.is_drawn() && text.contains(char::is_whitespace) {
                            writer.text(" ", &look);
                        }
                    }
                }
            }
            Edge::Close(node) => {
                if let Node::Element(element) = node.value() {
                    looks.pop();
                    if look.is_drawn() {
                        writer.close(element, &look);
                    }
                }
            }
        }
    }
    hidden += writer.hidden;
    Ok(Rendered {
        text: writer.finish(),
        hidden,
        has_image,
        has_words,
        problem: stylesheet
            .skips_a_rule
            .then_some("a style that may hide text is too complex to follow"),
    })
}

/// The label in a document's `<meta>`. One that can be read as ASCII is not UTF-16, whatever it says.
pub fn declared_charset(bytes: &[u8]) -> Option<&str> {
    static META: LazyLock<regex::bytes::Regex> = LazyLock::new(|| {
        regex::bytes::Regex::new(r#"(?i-u)<meta[^>]*charset\s*=\s*["']?([\w.:-]+)"#)
            .expect("a valid pattern")
    });
    let label =
        str::from_utf8(META.captures(&bytes[..bytes.len().min(4096)])?.get(1)?.as_bytes()).ok()?;
    Some(label).filter(|label| !label.to_ascii_lowercase().starts_with("utf-16"))
}

fn in_time(deadline: Instant) -> Result<(), Unreadable> {
    if Instant::now() < deadline { Ok(()) } else { Err(Unreadable::TooSlow) }
}

fn inked_chars(text: &str) -> usize {
    text.chars().filter(|c| !c.is_whitespace()).count()
}

fn parse(mut source: &str, deadline: Instant) -> Result<Html, Unreadable> {
    let tree_builder = TreeBuilderOpts { scripting_enabled: false, ..Default::default() };
    let options = ParseOpts { tree_builder, ..Default::default() };
    let mut parser = html5ever::parse_document(HtmlTreeSink::new(Html::new_document()), options);
    while !source.is_empty() {
        let (chunk, rest) = source.split_at(source.floor_char_boundary(CHUNK_BYTES));
        source = rest;
        parser.process(chunk.into());

        let builder = &parser.tokenizer.sink;
        let open = OpenElements::default();
        builder.trace_handles(&open);
        if open.0.get() > MAX_DEPTH {
            return Err(Unreadable::TooDeep);
        }
        if builder.sink.0.borrow().tree.values().len() > MAX_NODES {
            return Err(Unreadable::TooLarge);
        }
        in_time(deadline)?;
    }
    Ok(parser.finish())
}

/// Counts the elements that the parser holds open, which it may search at every tag.
#[derive(Default)]
struct OpenElements(Cell<usize>);

impl Tracer for OpenElements {
    type Handle = NodeId;

    fn trace_handle(&self, _: &NodeId) {
        self.0.set(self.0.get() + 1);
    }
}
