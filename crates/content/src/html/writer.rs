//! Lays out elements and text as compact lines.

use std::{collections::HashSet, sync::LazyLock};

use regex::Regex;
use scraper::{ElementRef, node::Element};
use tidings_core::text::{excerpt, one_line, shorten};
use url::Url;

use super::{grid::Grid, inked_chars, lists::Counter, look::Look};

/// A person seldom sees an image's description, so it gets room for a label and no more.
const ALT_CHARS: usize = 60;

/// A field shows only the start of a long value.
const FIELD_CHARS: usize = 100;
const URL_BYTES: usize = 2048;

/// Deeper quotes and lists are marked as if they were this deep.
const MAX_INDENT: usize = 8;

/// What separates the text so far from the next. Of several, the widest is written.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Gap {
    #[default]
    None,
    Space,
    Cell,
    Line,
    Paragraph,
}

#[derive(Default)]
pub(super) struct Writer {
    /// How many characters of attributes were left out for being text that nobody sees.
    pub hidden: usize,
    base: Option<Url>,
    text: String,
    gap: Gap,
    quotes: usize,
    /// None for one with bullets.
    lists: Vec<Option<Counter>>,
    tables: Vec<Grid>,
    /// Whether struck text has begun, and has yet to be marked.
    owes_strike: bool,
    /// Opens the next line, once it is known to have text.
    bullet: Option<String>,
    /// Opens raised or lowered text, once there is any: `$19<sup>99</sup>` is not $1999.
    shift: Option<char>,
    /// Where the text of each open link starts.
    links: Vec<usize>,
    /// Where the text of each open table cell starts.
    cells: Vec<usize>,
    /// Where the last line starts.
    line: usize,
    written_urls: HashSet<String>,
}

impl Writer {
    pub(super) fn new(base: Option<&Url>) -> Self {
        Self { base: base.cloned(), ..Self::default() }
    }

    pub(super) fn open(&mut self, node: ElementRef<'_>, look: &Look) {
        let element = node.value();
        // Struck text would read as if it still held.
        self.owes_strike |= look.starts_strike;
        match look.role(element) {
            "br" => self.widen(if self.gap >= Gap::Line { Gap::Paragraph } else { Gap::Line }),
            "a" => self.links.push(self.text.len()),
            "img" if look.is_legible() => self.image(element),
            "img" => self.hidden += inked_chars(element.attr("alt").unwrap_or_default()),
            "sup" => self.shift = Some('^'),
            "sub" => self.shift = Some('_'),
            "blockquote" => self.quotes += 1,
            "ul" => self.lists.push(None),
            "ol" => self.lists.push(Some(Counter::of(node, look.numbering))),
            "li" => self.item(node, look),
            "table" => {
                self.in_table(|outer| outer.holds_a_table = true);
                self.tables.push(Grid::default());
            }
            "tr" => self.in_table(Grid::open_row),
            "td" | "th" => {
                self.cells.push(self.text.len());
                self.in_table(|table| table.open_cell(element));
                self.widen(Gap::Cell);
            }
            "input" if look.is_legible() => self.field(element),
            "option" if element.attr("selected").is_some() => self.bullet = Some("[x] ".into()),
            _ => {}
        }
        self.separate(element, look);
    }

    pub(super) fn close(&mut self, element: &Element, look: &Look) {
        if look.starts_strike && !std::mem::take(&mut self.owes_strike) {
            self.text.push_str("~~");
        }
        match look.role(element) {
            "a" => self.end_link(element.attr("href").unwrap_or_default()),
            "blockquote" => self.quotes -= 1,
            "ul" | "ol" => drop(self.lists.pop()),
            "li" | "option" => self.bullet = None,
            "sup" | "sub" => self.shift = None,
            "td" | "th" => return self.end_cell(),
            "thead" | "tbody" | "tfoot" => self.in_table(Grid::close_group),
            "table" => self.end_table(),
            _ => {}
        }
        self.separate(element, look);
    }

    pub(super) fn text(&mut self, text: &str, look: &Look) {
        if look.keeps_spaces {
            for (index, line) in text.split('\n').enumerate() {
                if index > 0 {
                    self.widen(if self.gap >= Gap::Line { Gap::Paragraph } else { Gap::Line });
                }
                self.word(line);
            }
        } else {
            for (index, word) in text.split(char::is_whitespace).enumerate() {
                if index > 0 {
                    self.widen(Gap::Space);
                }
                self.word(word);
            }
        }
    }

    pub(super) fn finish(self) -> String {
        self.text
    }

    fn separate(&mut self, element: &Element, look: &Look) {
        let gap = match look.role(element) {
            "td" | "th" | "br" | "img" => Gap::None,
            "p" | "h1" | "h2" | "h3" | "h4" | "h5" | "h6" | "pre" | "blockquote" | "hr" => {
                Gap::Paragraph
            }
            "div" | "table" | "tr" | "caption" | "ul" | "ol" | "li" | "dl" | "dt" | "dd"
            | "address" | "article" | "aside" | "center" | "details" | "summary" | "fieldset"
            | "figure" | "figcaption" | "footer" | "form" | "header" | "main" | "nav"
            | "section" | "option" => Gap::Line,
            _ if look.is_block => Gap::Line,
            _ if look.is_apart => Gap::Space,
            _ => Gap::None,
        };
        // The blocks that open a cell or an item do not part it from its row or its bullet.
        let opens_cell = self.gap == Gap::Cell && self.cells.last() == Some(&self.text.len());
        if !opens_cell || matches!(look.role(element), "table" | "tr") {
            self.widen(if self.lists.is_empty() { gap } else { gap.min(Gap::Line) });
        }
    }

    /// A cell of one line leaves its row open, so that a label stays beside its amount.
    fn end_cell(&mut self) {
        let end = self.text.len();
        self.in_table(|table| table.close_cell(end));
        match self.cells.pop() {
            Some(start) if start == self.text.len() => {}
            Some(start) if self.text[start..self.line.max(start)].trim_start().is_empty() => {
                self.gap = Gap::Cell
            }
            _ => self.widen(Gap::Line),
        }
    }

    fn in_table(&mut self, act: impl FnOnce(&mut Grid)) {
        if let Some(table) = self.tables.last_mut() {
            act(table);
        }
    }

    fn end_table(&mut self) {
        if let Some((start, rows)) =
            self.tables.pop().and_then(|table| table.set_out(&self.text, &self.quote()))
        {
            self.text.replace_range(start.., &rows);
            self.line = rows.rfind('\n').map_or(self.line, |end| start + end + 1);
        }
    }

    fn quote(&self) -> String {
        "> ".repeat(self.quotes.min(MAX_INDENT))
    }

    /// What a form's field shows.
    fn field(&mut self, element: &Element) {
        let shown = match &*element.attr("type").unwrap_or_default().to_ascii_lowercase() {
            "checkbox" | "radio" => {
                if element.attr("checked").is_some() { "[x]" } else { "[ ]" }.to_owned()
            }
            "hidden" | "password" | "image" | "file" | "range" | "color" => return,
            _ => excerpt(element.attr("value").unwrap_or_default(), FIELD_CHARS),
        };
        self.widen(Gap::Space);
        self.word(&shown);
        self.widen(Gap::Space);
    }

    fn item(&mut self, item: ElementRef<'_>, look: &Look) {
        let indent = "  ".repeat(self.lists.len().saturating_sub(1).min(MAX_INDENT));
        self.bullet = Some(match self.lists.last_mut() {
            Some(Some(counter)) => format!("{indent}{}. ", counter.label(item, look.numbering)),
            _ => format!("{indent}- "),
        });
    }

    fn image(&mut self, element: &Element) {
        let description = one_line(element.attr("alt").unwrap_or_default());
        if !description.is_empty() {
            self.widen(Gap::Space);
            self.word(&format!("[{}]", shorten(&description, ALT_CHARS)));
            self.widen(Gap::Space);
        }
    }

    /// Writes the address after the link's text, unless it tells the reader nothing new.
    fn end_link(&mut self, href: &str) {
        let base = self.base.as_ref().filter(|_| !href.is_empty() && !href.starts_with('#'));
        let resolved = base.and_then(|base| base.join(href).ok());
        let href = resolved.as_ref().map_or(href, Url::as_str);
        let label = self.links.pop().map_or("", |start| self.text[start..].trim());
        let url = href.split_whitespace().collect::<Vec<_>>().join("%20");
        let (scheme, rest) = url.split_once(':').unwrap_or(("", &url));
        let leads_somewhere = ["", "http", "https", "mailto", "tel"]
            .iter()
            .any(|known| scheme.eq_ignore_ascii_case(known))
            && !rest.is_empty()
            && !rest.starts_with('#');
        let is_label = [&url, rest].iter().any(|u| u.trim_matches('/') == label.trim_matches('/'));
        if leads_somewhere && scheme.is_empty() && !is_label && !is_address_without_scheme(href) {
            self.hidden += inked_chars(href);
        } else if leads_somewhere
            && !label.is_empty()
            && !is_label
            && url.len() <= URL_BYTES
            && self.written_urls.insert(format!("{} {url}", shorten(label, ALT_CHARS)))
        {
            self.text.push_str(&format!(" ({url})"));
        }
    }

    fn widen(&mut self, gap: Gap) {
        self.gap = self.gap.max(gap);
    }

    fn word(&mut self, word: &str) {
        if word.is_empty() {
            return;
        }
        let gap = std::mem::take(&mut self.gap);
        let starts_line = self.text.is_empty() || gap >= Gap::Line;
        self.text.push_str(match gap {
            _ if self.text.is_empty() => "",
            Gap::None => "",
            Gap::Space => " ",
            Gap::Cell => " | ",
            Gap::Line => "\n",
            Gap::Paragraph => "\n\n",
        });
        if starts_line {
            self.line = self.text.len();
            self.text.push_str(&self.quote());
        }
        let start = self.text.len();
        self.tables.iter_mut().rev().all(|table| table.word_at(start));
        self.text.extend(self.bullet.take());
        self.text.extend(std::mem::take(&mut self.owes_strike).then_some("~~"));
        self.text.extend(self.shift.take());
        self.text.push_str(word);
    }
}

/// Without a base address, anything else that has no scheme is only text that nobody sees. An
/// unfilled template field shows where a link was meant to go.
fn is_address_without_scheme(href: &str) -> bool {
    static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(?:(?://|www\.)\S+|\{\{ ?[A-Za-z0-9_.]{1,40} ?\}\})$")
            .expect("a valid pattern")
    });
    ADDRESS.is_match(href.trim())
}
