//! XML as it is served, through the tokenizer of HTML, which reads on past any flaw.
//!
//! Names are in lower case. No entity that a document defines is expanded.

use std::{cell::RefCell, collections::HashMap, sync::LazyLock, time::Instant};

use html5ever::tokenizer::{
    BufferQueue, Tag, TagKind, Token, TokenSink, TokenSinkResult, Tokenizer, TokenizerOpts,
};
use regex::{Captures, Regex};

/// What lies deeper is set beside its parent.
const MOST_DEPTH: usize = 100;
const CHUNK_BYTES: usize = 16 << 10;
/// Stands for a bare `&`, lest HTML's rules make `©=1` of `&copy=1`. It is a noncharacter, so no text has it.
const AMPERSAND: &str = "\u{FDD0}";
/// Likewise for a `<` that opens no tag, as in `a <b and c</title>`.
const LESS_THAN: &str = "\u{FDD1}";
const ROOTS: [&str; 5] = ["rss", "rdf", "feed", "channel", "entry"];
const VOID: [&str; 4] = ["br", "hr", "img", "wbr"];

static REFERENCE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("&(#?[0-9A-Za-z]{1,32};)?").expect("a valid pattern"));

static NO_TAG: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"<([A-Za-z][^<>"']*</)"#).expect("a valid pattern"));
static VERBATIM: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?s)(<!\[CDATA\[)(.*?)\]\]>|(<!--)(.*?)-->").expect("a valid pattern")
});
static SEAM: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"</(?:item|entry)>(?:\s|<!--[^>]*-->)*(<)(?:item|entry)[\s>]")
        .expect("a valid pattern")
});

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Space {
    /// RSS and Atom, of any version.
    #[default]
    Feed,
    DublinCore,
    Content,
    Media,
    Itunes,
    Other,
}

/// Each with a telling part of its address, and the prefix that it has where nobody declares it.
const SPACES: [(Space, &str, &str); 8] = [
    (Space::Feed, "/atom", "atom"),
    (Space::DublinCore, "purl.org/dc/", "dc"),
    (Space::Content, "/modules/content", "content"),
    (Space::Media, "/mrss", "media"),
    (Space::Itunes, "itunes.com/", "itunes"),
    (Space::Other, "/xhtml", "xhtml"),
    (Space::Other, "/modules/", "sy"),
    (Space::Feed, "purl.org/rss/1.0", "rss"),
];

#[derive(Default)]
pub(super) struct Element {
    pub space: Space,
    pub name: String,
    /// Whether it had an end tag of its own.
    pub is_closed: bool,
    /// That of the elements within it that have no prefix.
    default_space: Space,
    attributes: Vec<(String, String)>,
    nodes: Vec<Node>,
}

enum Node {
    Text(String),
    Element(Element),
}

impl Element {
    pub(super) fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(given, _)| given == name).map(|(_, value)| value.trim())
    }

    pub(super) fn children(&self) -> impl Iterator<Item = &Self> {
        self.nodes
            .iter()
            .filter_map(|node| if let Node::Element(it) = node { Some(it) } else { None })
    }

    pub(super) fn all(&self, space: Space, name: &'static str) -> impl Iterator<Item = &Self> {
        self.children().filter(move |it| it.space == space && it.name == name)
    }

    pub(super) fn is_entry(&self) -> bool {
        self.space == Space::Feed && matches!(&*self.name, "item" | "entry")
    }

    /// Without any tags.
    pub(super) fn text(&self) -> String {
        let texts = self.nodes.iter().map(|node| match node {
            Node::Text(text) => text.clone(),
            Node::Element(element) => element.text(),
        });
        texts.collect()
    }

    /// What it holds, as HTML. Its own text is that already, unless it `is_xhtml`.
    pub(super) fn html(&self, is_xhtml: bool) -> String {
        let escape =
            |text: &str| text.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;");
        let pieces = self.nodes.iter().map(|node| match node {
            Node::Text(text) if is_xhtml => escape(text),
            Node::Text(text) => text.clone(),
            Node::Element(it @ Self { name, attributes, is_closed, .. }) => {
                let attributes =
                    attributes.iter().map(|(name, value)| format!(" {name}=\"{}\"", escape(value)));
                let end = if *is_closed && !VOID.contains(&&**name) {
                    format!("</{name}>")
                } else {
                    String::new()
                };
                format!("<{name}{}>{}{end}", String::from_iter(attributes), it.html(is_xhtml))
            }
        });
        pieces.collect()
    }
}

pub(super) fn replace_bare_ampersands(text: &str, by: &str) -> String {
    REFERENCE
        .replace_all(text, |found: &Captures| found.get(1).map_or(by, |_| &found[0]).to_owned())
        .into_owned()
}

/// The first element that a feed can start with, if there is one.
pub(super) fn read(xml: &str, deadline: Instant) -> Result<Option<Element>, &'static str> {
    let xml = replace_bare_ampersands(xml, AMPERSAND);
    let xml = NO_TAG.replace_all(&xml, format!("{LESS_THAN}$1"));
    let (mut tree, mut start) = (Tree::default(), 0);
    // Each entry is read afresh, so that a comment, a quotation or CDATA that is left open swallows no other.
    let seams = SEAM.captures_iter(&xml).filter_map(|found| Some(found.get(1)?.start()));
    // One that runs into the start of another has been left open.
    let closed = VERBATIM.captures_iter(&xml).filter(|found| {
        let (_, [opening, inside]) = found.extract();
        !inside.contains(opening)
    });
    let closed = Vec::from_iter(closed.filter_map(|found| Some(found.get(0)?.range())));
    let is_quoted = |at: &usize| {
        closed.get(closed.partition_point(|it| it.end <= *at)).is_some_and(|it| it.contains(at))
    };
    for end in seams.filter(|at| !is_quoted(at)).chain([xml.len()]) {
        tree = read_on(tree, &xml[start..end], deadline)?;
        start = end;
    }
    tree.close_from(0);
    Ok(tree.root)
}

fn read_on(tree: Tree, mut rest: &str, deadline: Instant) -> Result<Tree, &'static str> {
    let (tokenizer, input) =
        (Tokenizer::new(Sink(tree.into()), TokenizerOpts::default()), BufferQueue::default());
    while !rest.is_empty() {
        if Instant::now() > deadline {
            return Err("takes too long to read");
        }
        let chunk;
        (chunk, rest) = rest.split_at(rest.floor_char_boundary(CHUNK_BYTES));
        input.push_back(chunk.into());
        let _never_paused = tokenizer.feed(&input);
    }
    tokenizer.end();
    Ok(tokenizer.sink.0.take())
}

struct Sink(RefCell<Tree>);

impl TokenSink for Sink {
    type Handle = ();

    fn process_token(&self, token: Token, _: u64) -> TokenSinkResult<()> {
        let mut tree = self.0.borrow_mut();
        match token {
            Token::TagToken(tag) if tag.kind == TagKind::StartTag => tree.start(&tag),
            Token::TagToken(tag) => tree.end(&tag.name),
            Token::CharacterTokens(text) => {
                tree.add(Node::Text(text.replace(AMPERSAND, "&").replace(LESS_THAN, "<")))
            }
            _ => {}
        }
        TokenSinkResult::Continue
    }

    /// This is what has CDATA read as text.
    fn adjusted_current_node_present_but_not_in_html_namespace(&self) -> bool {
        true
    }
}

#[derive(Default)]
struct Tree {
    open: Vec<Element>,
    prefixes: HashMap<String, Space>,
    root: Option<Element>,
}

impl Tree {
    fn start(&mut self, tag: &Tag) {
        let (prefix, name) = tag.name.split_once(':').unwrap_or(("", &tag.name));
        if self.root.is_some() || self.open.is_empty() && !ROOTS.contains(&name) {
            return;
        }
        let attributes = tag
            .attrs
            .iter()
            .map(|it| (it.name.local.to_string(), it.value.replace(AMPERSAND, "&")));
        let mut element =
            Element { name: name.into(), attributes: attributes.collect(), ..Element::default() };
        element.default_space = self.open.last().map_or(Space::Feed, |parent| parent.default_space);
        for (name, address) in &element.attributes {
            let known = || {
                SPACES
                    .iter()
                    .find(|(_, part, _)| address.to_lowercase().contains(part))
                    .map(|it| it.0)
            };
            match name.split_once(':') {
                Some(("xmlns", prefix)) => {
                    self.prefixes.insert(prefix.into(), known().unwrap_or(Space::Other));
                }
                None if name == "xmlns" => element.default_space = known().unwrap_or(Space::Feed),
                _ => {}
            }
        }
        let usual = || SPACES.iter().find(|it| it.2 == prefix).map_or(Space::Other, |it| it.0);
        element.space = match prefix {
            "" => element.default_space,
            _ => self.prefixes.get(prefix).copied().unwrap_or_else(usual),
        };
        // Whatever one entry has left open ends with it.
        if let Some(at) =
            self.open.iter().position(Element::is_entry).filter(|_| element.is_entry())
        {
            self.open[at].is_closed = true;
            self.close_from(at);
        }
        if tag.self_closing || VOID.contains(&name) || self.open.len() >= MOST_DEPTH {
            self.add(Node::Element(Element { is_closed: true, ..element }));
        } else {
            self.open.push(element);
        }
    }

    fn end(&mut self, name: &str) {
        let name = name.split_once(':').map_or(name, |(_, name)| name);
        if let Some(at) = self.open.iter().rposition(|element| element.name == name) {
            // From within an entry, no tag ends more than that entry.
            let at = self.open.iter().position(Element::is_entry).map_or(at, |entry| entry.max(at));
            self.open[at].is_closed = true;
            // Nor does any end the root, which still takes the entries that follow.
            self.close_from(at.max(1));
        }
    }

    fn close_from(&mut self, at: usize) {
        while self.open.len() > at
            && let Some(element) = self.open.pop()
        {
            match self.open.is_empty() {
                true => self.root = Some(element),
                false => self.add(Node::Element(element)),
            }
        }
    }

    fn add(&mut self, node: Node) {
        let Some(Element { nodes, .. }) = self.open.last_mut() else { return };
        match (nodes.last_mut(), node) {
            (Some(Node::Text(text)), Node::Text(more)) => text.push_str(&more),
            (_, node) => nodes.push(node),
        }
    }
}
