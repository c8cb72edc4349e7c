//! The cascade: which declarations apply to an element, on a desktop screen in a light theme.

use std::{mem::discriminant, rc::Rc};

use cssparser::{Delimiter, ParseError, Parser, Token};
use scraper::{ElementRef, Html, selector::Simple};
use selectors::{
    matching::{
        MatchingContext, MatchingForInvalidation, MatchingMode, NeedsSelectorFlags, QuirksMode,
        SelectorCaches, matches_selector,
    },
    parser::Selector,
};

use super::{
    property::{self, Property, SCREEN_WIDTH},
    variables::{self, Variables},
};

/// Matching recurses once for each step of a selector.
const SELECTOR_BYTES: usize = 512;

type Parsed<T> = Result<T, ParseError<()>>;

#[derive(Default)]
pub(super) struct Stylesheet {
    /// Weakest first.
    rules: Vec<(Selector<Simple>, Rc<[Declaration]>)>,
    caches: SelectorCaches,
    /// Whether a rule that may hide text was left out, for its cost or for being nested in another.
    pub skips_a_rule: bool,
}

#[derive(Clone)]
struct Declaration {
    sets: Sets,
    important: bool,
}

#[derive(Clone)]
enum Sets {
    Property(Property),
    /// A variable, or a property whose value has one in it. Each with its name.
    Variable(Rc<str>, Rc<str>),
    Later(Rc<str>, Rc<str>),
}

impl Declaration {
    fn may_hide(&self) -> bool {
        match &self.sets {
            Sets::Property(property) => property.may_hide(),
            _ => false,
        }
    }

    fn replaces(&self, earlier: &Self) -> bool {
        self.important == earlier.important
            && match (&self.sets, &earlier.sets) {
                (Sets::Property(one), Sets::Property(other)) => {
                    discriminant(one) == discriminant(other)
                }
                (Sets::Variable(one, _), Sets::Variable(other, _))
                | (Sets::Later(one, _), Sets::Later(other, _)) => one == other,
                _ => false,
            }
    }
}

/// Whether the rules under a condition apply.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Applies {
    No,
    /// Such rules may hide text, but not reveal it.
    Perhaps,
    Yes,
}

impl Stylesheet {
    pub(super) fn of(document: &Html) -> Self {
        let mut sheet = Self::default();
        for style in document.root_element().descendent_elements() {
            if is_style_sheet(style) {
                let applies = style.attr("media").map_or(Applies::Yes, media);
                sheet.add_rules(&mut Parser::new(&style.text().collect::<String>()), applies);
            }
        }
        sheet.rules.sort_by_key(|(selector, _)| selector.specificity());
        sheet
    }

    /// The properties that are set on an element, weakest first. `variables` are its parent's, and become its own.
    pub(super) fn cascade(
        &mut self,
        element: ElementRef<'_>,
        variables: &mut Variables,
    ) -> Vec<Property> {
        let mut context = MatchingContext::new(
            MatchingMode::Normal,
            None,
            &mut self.caches,
            // Classes match in any letter case, as they do in a mail without a doctype.
            QuirksMode::Quirks,
            NeedsSelectorFlags::No,
            MatchingForInvalidation::No,
        );
        let mut found: Vec<Declaration> = Vec::new();
        for (selector, declarations) in &self.rules {
            if matches_selector(selector, 0, None, &element, &mut context) {
                found.extend_from_slice(declarations);
            }
        }
        if let Some(inline) = element.attr("style") {
            found.extend(Block::read(&mut Parser::new(inline)).declarations);
        }
        found.sort_by_key(|declaration| declaration.important);
        for Declaration { sets, .. } in &found {
            if let Sets::Variable(name, value) = sets {
                variables.set(name, value);
            }
        }
        let properties = found.into_iter().flat_map(|declaration| match declaration.sets {
            Sets::Property(property) => vec![property],
            Sets::Later(name, value) => {
                property::parse(&name, &variables.fill(&value).unwrap_or_else(|| (*value).into()))
            }
            Sets::Variable(..) => Vec::new(),
        });
        properties.collect()
    }

    /// The parser bounds how deep blocks nest. What it cannot read is skipped, as CSS demands.
    fn add_rules(&mut self, input: &mut Parser<'_>, applies: Applies) {
        while applies != Applies::No && !input.is_exhausted() {
            let start = input.state();
            let is_at_rule = match input.next() {
                Ok(Token::CDO | Token::CDC) => continue,
                first => matches!(first, Ok(Token::AtKeyword(_))),
            };
            input.reset(&start);
            let end = if is_at_rule { Delimiter::Semicolon } else { Delimiter::None };
            let prelude = source_until(input, end | Delimiter::CurlyBracketBlock);
            if !matches!(input.next(), Ok(Token::CurlyBracketBlock)) {
                continue;
            }
            let _: Parsed<()> = input.parse_nested_block(|block| {
                if is_at_rule {
                    self.add_rules(block, applies.min(condition(prelude)));
                } else {
                    let Block { declarations, nested_may_hide } = Block::read(block);
                    self.skips_a_rule |= nested_may_hide;
                    self.add_rule(prelude, declarations, applies);
                }
                Ok(())
            });
        }
    }

    fn add_rule(&mut self, selectors: &str, mut found: Vec<Declaration>, applies: Applies) {
        found.retain(|declaration| applies == Applies::Yes || declaration.may_hide());
        // Only the last of each kind counts, and a rule may be matched many times.
        let mut last: Vec<Declaration> = Vec::new();
        for declaration in found {
            last.retain(|earlier| !declaration.replaces(earlier));
            last.push(declaration);
        }
        if last.is_empty() {
            return;
        }
        let last = Rc::<[_]>::from(last);
        let mut list = Parser::new(selectors);
        loop {
            let source = source_until(&mut list, Delimiter::Comma);
            if source.len() > SELECTOR_BYTES || is_costly(&mut Parser::new(source), false) {
                self.skips_a_rule |= last.iter().any(|declaration| declaration.may_hide());
            } else {
                self.rules.extend(selector(source).map(|selector| (selector, last.clone())));
            }
            if list.next().is_err() {
                return;
            }
        }
    }
}

/// A browser ignores a sheet of another type, in a template or in a formula.
fn is_style_sheet(element: ElementRef<'_>) -> bool {
    let is_css = |kind: &str| kind.is_empty() || kind.eq_ignore_ascii_case("text/css");
    let mut ancestors = element.ancestors().filter_map(ElementRef::wrap);
    element.value().name() == "style"
        && element.value().name.ns != html5ever::ns!(mathml)
        && element.attr("type").is_none_or(is_css)
        && !ancestors.any(|ancestor| ancestor.value().name() == "template")
}

/// Whether a selector within a selector looks at other elements. One such match can take hours.
fn is_costly(input: &mut Parser<'_>, is_nested: bool) -> bool {
    let (mut in_compound, mut after_space) = (false, false);
    while let Ok(token) = input.next_including_whitespace().cloned() {
        match token {
            Token::WhiteSpace(_) => after_space = true,
            Token::Comma => in_compound = false,
            Token::Delim('>' | '+' | '~') if is_nested => return true,
            _ if is_nested && in_compound && after_space => return true,
            Token::Function(name) if is_costly_function(&name.to_ascii_lowercase(), input) => {
                return true;
            }
            _ => (in_compound, after_space) = (true, false),
        }
    }
    false
}

fn is_costly_function(name: &str, input: &mut Parser<'_>) -> bool {
    let mut costly = true;
    let _: Parsed<()> = input.parse_nested_block(|arguments| {
        costly = if name.starts_with("nth-") {
            cssparser::parse_nth(arguments).is_ok() && !arguments.is_exhausted()
        } else {
            name == "has" || is_costly(arguments, true)
        };
        Ok(())
    });
    costly
}

fn selector(source: &str) -> Option<Selector<Simple>> {
    let parse = |input: &mut Parser<'_>| Selector::parse(&scraper::selector::Parser, input);
    Parser::new(source).parse_entirely(parse).ok()
}

/// What stands between a rule's braces.
#[derive(Default)]
struct Block {
    declarations: Vec<Declaration>,
    nested_may_hide: bool,
}

impl Block {
    fn read(input: &mut Parser<'_>) -> Self {
        let mut block = Self::default();
        while !input.is_exhausted() {
            let source = source_until(input, Delimiter::Semicolon | Delimiter::CurlyBracketBlock);
            if matches!(input.next(), Ok(Token::CurlyBracketBlock)) {
                let nested: Parsed<Self> = input.parse_nested_block(|input| Ok(Self::read(input)));
                block.nested_may_hide |= nested.is_ok_and(|it| it.may_hide());
            } else {
                block
                    .declarations
                    .extend(declaration(&mut Parser::new(source)).unwrap_or_default());
            }
        }
        block
    }

    fn may_hide(&self) -> bool {
        self.nested_may_hide || self.declarations.iter().any(Declaration::may_hide)
    }
}

/// A shorthand gives several.
fn declaration(input: &mut Parser<'_>) -> Parsed<Vec<Declaration>> {
    let name = input.expect_ident()?.to_string();
    input.expect_colon()?;
    let value = source_until(input, Delimiter::Bang);
    let important = input.try_parse(cssparser::parse_important).is_ok();
    input.expect_exhausted()?;
    let sets = match name.to_ascii_lowercase() {
        _ if name.starts_with("--") => vec![Sets::Variable(name.into(), value.into())],
        name if variables::are_in(value) => vec![Sets::Later(name.into(), value.into())],
        name => property::parse(&name, value).into_iter().map(Sets::Property).collect(),
    };
    Ok(sets.into_iter().map(|sets| Declaration { sets, important }).collect())
}

fn source_until<'i>(input: &mut Parser<'i>, end: cssparser::Delimiters) -> &'i str {
    input.skip_whitespace();
    let start = input.position();
    // It skips to the delimiter, and its error only says that there was something to skip.
    let _: Parsed<()> = input.parse_until_before(end, |_| Ok(()));
    input.slice_from(start).trim_end()
}

fn condition(at_rule: &str) -> Applies {
    let at_rule = at_rule.to_ascii_lowercase();
    match at_rule.strip_prefix("@media") {
        Some(queries) => media(queries),
        None if at_rule.contains("keyframes") => Applies::No,
        None => Applies::Perhaps,
    }
}

fn media(queries: &str) -> Applies {
    let known = |holds| if holds { Applies::Yes } else { Applies::No };
    let term = |term: &str| {
        let term = term.trim().trim_start_matches("only ").trim_matches(['(', ')', ' ']);
        let (feature, value) = term.split_once(':').unwrap_or((term, ""));
        match (feature.trim(), value.trim(), property::pixels(value)) {
            ("" | "all" | "screen", ..) => Applies::Yes,
            ("print" | "speech", ..) => Applies::No,
            ("prefers-color-scheme", scheme, _) => known(scheme == "light"),
            ("min-width" | "min-device-width", _, Some(width)) => known(width <= SCREEN_WIDTH),
            ("max-width" | "max-device-width", _, Some(width)) => known(width >= SCREEN_WIDTH),
            _ => Applies::Perhaps,
        }
    };
    let queries = queries.to_ascii_lowercase();
    let each = queries.split(',').filter_map(|query| query.split(" and").map(term).min());
    each.max().unwrap_or(Applies::Yes)
}
