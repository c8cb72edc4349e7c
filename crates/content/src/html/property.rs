//! The CSS properties that decide whether text can be seen.

use std::mem::discriminant;

use cssparser::{ParseError, Parser, Token};

pub(super) const SCREEN_WIDTH: f32 = 1024.0;
pub(super) const DEFAULT_FONT_SIZE: f32 = 16.0;

/// Smaller text is a speck.
pub(super) const MIN_FONT_SIZE: f32 = 3.0;

/// Fainter text cannot be made out.
pub(super) const MIN_OPACITY: f32 = 0.06;

/// Red, green, blue and alpha, each from 0 to 1.
pub(super) type Color = [f32; 4];

/// A property with as much of its value as matters here.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Property {
    Display(Display),
    Visible(bool),
    Opacity(f32),
    FontSize(FontSize),
    Color(Paint),
    Background(Paint),
    BackgroundImage,
    KeepsSpaces(bool),
    Struck(bool),
    Floats(bool),
    /// It has a word's space or more beside it.
    Spaced,
    Numbering(char),
    HidesOverflow(bool),
    Positioned(bool),
    NoWidth(bool),
    NoHeight(bool),
    /// Offset off the page, which counts only if positioned.
    FarOffset,
    /// Clipped, squeezed or pushed out of sight.
    Gone,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Paint {
    Known(Color),
    /// The colour of the text; for text itself, that of the parent's.
    Current,
    /// Such as a variable.
    Unknown,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Display {
    None,
    Block,
    /// A table or a part of one, which is as high as its content whatever its style says. It has the name of the
    /// element that is such a part.
    Table(&'static str),
    /// Its children are boxes side by side.
    Row,
    /// A box within a line.
    InlineBox,
    Other,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum FontSize {
    Pixels(f32),
    TimesParent(f32),
}

impl Property {
    pub(super) fn may_hide(self) -> bool {
        match self {
            Self::Display(display) => display == Display::None,
            Self::Visible(visible) => !visible,
            Self::Opacity(opacity) | Self::Color(Paint::Known([.., opacity])) => {
                opacity < MIN_OPACITY
            }
            Self::FontSize(FontSize::Pixels(size)) => size < MIN_FONT_SIZE,
            Self::FontSize(FontSize::TimesParent(times)) => times < 1.0,
            Self::HidesOverflow(is) | Self::Positioned(is) => is,
            Self::NoWidth(is) | Self::NoHeight(is) => is,
            Self::FarOffset | Self::Gone => true,
            Self::Background(paint) => paint == Paint::Current,
            Self::Color(_) | Self::Spaced | Self::BackgroundImage | Self::KeepsSpaces(_) => false,
            Self::Struck(_) | Self::Floats(_) | Self::Numbering(_) => false,
        }
    }
}

/// One piece of a value.
enum Term<'a> {
    Word(String),
    Number(f32),
    Pixels(f32),
    Ems(f32),
    Fraction(f32),
    Function { name: String, source: &'a str, arguments: Vec<Term<'a>> },
    Operator(char),
    Other,
}

/// What a declaration sets. An invalid value sets nothing, and so cannot undo an earlier one.
pub(super) fn parse(name: &str, value: &str) -> Vec<Property> {
    let terms = terms(&mut Parser::new(value));
    let beside = match (name, &terms[..]) {
        ("margin" | "padding", [all]) => Some(all),
        ("margin" | "padding", [_, sides, ..]) => Some(sides),
        ("margin-left" | "margin-right" | "padding-left" | "padding-right", [side]) => Some(side),
        _ => None,
    };
    let is_spaced =
        beside.and_then(Term::pixels).is_some_and(|width| width >= DEFAULT_FONT_SIZE / 4.0);
    [properties(name, &terms), Vec::from_iter(is_spaced.then_some(Property::Spaced))].concat()
}

fn properties(name: &str, terms: &[Term<'_>]) -> Vec<Property> {
    match (name, terms) {
        ("background" | "background-color" | "background-image", _) => {
            let is_image = |term: &Term<'_>| matches!(term, Term::Function { name, .. } if name == "url" || name.ends_with("gradient"));
            let color = terms.iter().find_map(Term::paint).map(Property::Background);
            let image = terms.iter().any(is_image).then_some(Property::BackgroundImage);
            color.into_iter().chain(image).collect()
        }
        ("text-decoration" | "text-decoration-line", _) => {
            vec![Property::Struck(
                terms.iter().any(|term| matches!(term, Term::Word(word) if word == "line-through")),
            )]
        }
        ("font", _) => {
            // A bare number other than 0 is a weight.
            let is_size = |term: &&Term<'_>| !matches!(term, Term::Number(n) if *n != 0.0);
            let size = terms.iter().filter(is_size).find_map(Term::font_size);
            size.map(Property::FontSize).into_iter().collect()
        }
        ("margin" | "translate" | "transform" | "clip" | "clip-path" | "filter", _) => terms
            .iter()
            .any(Term::puts_out_of_sight)
            .then_some(Property::Gone)
            .into_iter()
            .collect(),
        (_, [Term::Word(word)]) if !name.ends_with("color") && name != "font-size" => {
            keyword(name, word).into_iter().collect()
        }
        (_, [term]) => quantity(name, term).into_iter().collect(),
        _ => Vec::new(),
    }
}

fn keyword(name: &str, word: &str) -> Option<Property> {
    Some(match (name, word) {
        ("display", "none") => Property::Display(Display::None),
        ("display", "block" | "list-item") => Property::Display(Display::Block),
        ("display", "flex" | "grid") => Property::Display(Display::Row),
        ("display", "inline-block" | "inline-flex") => Property::Display(Display::InlineBox),
        ("float", side) => Property::Floats(side != "none"),
        ("list-style-type" | "list-style", kind) => Property::Numbering(match kind {
            "lower-alpha" | "lower-latin" => 'a',
            "upper-alpha" | "upper-latin" => 'A',
            "lower-roman" => 'i',
            "upper-roman" => 'I',
            "decimal" => '1',
            _ => return None,
        }),
        ("display", "table" | "inline-table") => Property::Display(Display::Table("table")),
        ("display", "table-row") => Property::Display(Display::Table("tr")),
        ("display", "table-cell") => Property::Display(Display::Table("td")),
        ("display", "inline" | "contents" | "initial") => Property::Display(Display::Other),
        ("visibility", "hidden" | "collapse") => Property::Visible(false),
        ("visibility", "visible") => Property::Visible(true),
        ("content-visibility", "hidden") => Property::Gone,
        ("overflow" | "overflow-x" | "overflow-y", "hidden" | "clip" | "auto" | "scroll") => {
            Property::HidesOverflow(true)
        }
        ("overflow", "visible") => Property::HidesOverflow(false),
        ("position", "absolute" | "fixed" | "relative") => Property::Positioned(true),
        ("position", "static") => Property::Positioned(false),
        ("width", "auto") | ("max-width", "none") => Property::NoWidth(false),
        ("height", "auto") | ("max-height", "none") => Property::NoHeight(false),
        ("white-space", "pre" | "pre-wrap" | "pre-line") => Property::KeepsSpaces(true),
        ("white-space", "normal" | "nowrap") => Property::KeepsSpaces(false),
        _ => return None,
    })
}

fn quantity(name: &str, term: &Term<'_>) -> Option<Property> {
    match name {
        "color" | "-webkit-text-fill-color" => match term {
            Term::Word(word) if word == "inherit" || word == "unset" => {
                Some(Property::Color(Paint::Current))
            }
            _ => term.paint().map(Property::Color),
        },
        "font-size" => term.font_size().map(Property::FontSize),
        "opacity" => term.ratio().map(Property::Opacity),
        "scale" | "zoom" => term.ratio().is_some_and(is_tiny).then_some(Property::Gone),
        "width" => Some(Property::NoWidth(term.pixels()? < MIN_FONT_SIZE)),
        "height" => Some(Property::NoHeight(term.pixels()? < MIN_FONT_SIZE)),
        // A wide limit does not undo a zero size.
        "max-width" => (term.pixels()? < MIN_FONT_SIZE).then_some(Property::NoWidth(true)),
        "max-height" => (term.pixels()? < MIN_FONT_SIZE).then_some(Property::NoHeight(true)),
        "left" | "right" | "top" | "bottom" => term.is_far().then_some(Property::FarOffset),
        "margin-left" | "margin-top" | "text-indent" => term.is_far().then_some(Property::Gone),
        _ => None,
    }
}

/// A length on its own, as in a media query or a `width` attribute.
pub(super) fn pixels(value: &str) -> Option<f32> {
    terms(&mut Parser::new(value)).first()?.pixels()
}

/// A colour on its own. HTML attributes may leave out the `#`.
pub(super) fn color(value: &str) -> Option<Color> {
    csscolorparser::parse(value).ok().map(|color| color.to_array())
}

/// The parser bounds how deep functions nest.
fn terms<'a>(input: &mut Parser<'a>) -> Vec<Term<'a>> {
    let mut terms = Vec::new();
    loop {
        input.skip_whitespace();
        let start = input.position();
        let Ok(token) = input.next().cloned() else { return terms };
        terms.push(match token {
            Token::Ident(word) => Term::Word(word.to_ascii_lowercase()),
            Token::Hash(digits) | Token::IDHash(digits) => Term::Word(format!("#{digits}")),
            Token::Number { value, .. } => Term::Number(value),
            Token::Percentage { unit_value, .. } => Term::Fraction(unit_value),
            Token::Dimension { value, unit, .. } => length(value, &unit.to_ascii_lowercase()),
            Token::UnquotedUrl(_) => {
                Term::Function { name: "url".into(), source: "", arguments: Vec::new() }
            }
            Token::Delim(sign @ ('+' | '-' | '*' | '/')) => Term::Operator(sign),
            Token::ParenthesisBlock => {
                let inside = |input: &mut Parser<'a>| Ok::<_, ParseError<()>>(self::terms(input));
                input
                    .parse_nested_block(inside)
                    .ok()
                    .and_then(|terms| computed("calc", &terms))
                    .unwrap_or(Term::Other)
            }
            Token::Function(name) => {
                let inside = |input: &mut Parser<'a>| Ok::<_, ParseError<()>>(self::terms(input));
                let mut arguments = input.parse_nested_block(inside).unwrap_or_default();
                match name.to_ascii_lowercase() {
                    name if name == "calc" && arguments.len() == 1 => arguments.remove(0),
                    name if let Some(value) = computed(&name, &arguments) => value,
                    name => Term::Function { name, source: input.slice_from(start), arguments },
                }
            }
            Token::Comma => continue,
            _ => Term::Other,
        });
    }
}

/// The value of arithmetic on plain numbers and on lengths. Beside pixels, an em is taken at its usual size.
fn computed(function: &str, terms: &[Term<'_>]) -> Option<Term<'static>> {
    let mut units =
        terms.iter().filter(|term| !matches!(term, Term::Number(_) | Term::Operator(_)));
    let first = units.next();
    let is_mixed = units.any(|term| Some(discriminant(term)) != first.map(discriminant));
    let number = |term: &Term<'_>| match *term {
        Term::Ems(n) if is_mixed => Some(n * DEFAULT_FONT_SIZE),
        Term::Fraction(_) if is_mixed => None,
        Term::Number(n) | Term::Pixels(n) | Term::Ems(n) | Term::Fraction(n) => Some(n),
        _ => None,
    };
    let all = || terms.iter().map(number).collect::<Option<Vec<f32>>>();
    let value = match function {
        "min" => all()?.into_iter().reduce(f32::min)?,
        "max" => all()?.into_iter().reduce(f32::max)?,
        "clamp" => <[f32; 3]>::try_from(all()?)
            .ok()
            .map(|[least, wanted, most]| wanted.min(most).max(least))?,
        "calc" => {
            let (mut sum, mut product) = (0.0, number(terms.first()?)?);
            for step in terms[1..].chunks(2) {
                let [Term::Operator(sign), operand] = step else { return None };
                (sum, product) = match (sign, number(operand)?) {
                    ('*', factor) => (sum, product * factor),
                    ('/', divisor) => (sum, product / divisor),
                    ('-', next) => (sum + product, -next),
                    (_, next) => (sum + product, next),
                };
            }
            sum + product
        }
        _ => return None,
    };
    Some(match first {
        None => Term::Number(value),
        Some(Term::Ems(_)) if !is_mixed => Term::Ems(value),
        Some(Term::Pixels(_) | Term::Ems(_)) => Term::Pixels(value),
        Some(_) => Term::Fraction(value),
    })
}

fn length(value: f32, unit: &str) -> Term<'static> {
    match unit {
        "em" => Term::Ems(value),
        "ex" | "ch" => Term::Ems(value / 2.0),
        "px" => Term::Pixels(value),
        "pt" => Term::Pixels(value * 96.0 / 72.0),
        "pc" | "rem" => Term::Pixels(value * DEFAULT_FONT_SIZE),
        "in" => Term::Pixels(value * 96.0),
        "cm" => Term::Pixels(value * 96.0 / 2.54),
        "mm" => Term::Pixels(value * 96.0 / 25.4),
        "vw" | "vh" | "vmin" | "vmax" => Term::Pixels(value * SCREEN_WIDTH / 100.0),
        _ => Term::Other,
    }
}

fn is_tiny(scale: f32) -> bool {
    scale.abs() * DEFAULT_FONT_SIZE < MIN_FONT_SIZE
}

impl Term<'_> {
    fn pixels(&self) -> Option<f32> {
        match *self {
            Self::Number(pixels) | Self::Pixels(pixels) => Some(pixels),
            Self::Ems(ems) => Some(ems * DEFAULT_FONT_SIZE),
            Self::Fraction(fraction) => Some(fraction * SCREEN_WIDTH),
            _ => None,
        }
    }

    fn ratio(&self) -> Option<f32> {
        match *self {
            Self::Number(ratio) | Self::Fraction(ratio) => Some(ratio),
            _ => None,
        }
    }

    fn font_size(&self) -> Option<FontSize> {
        match self {
            Self::Ems(times) | Self::Fraction(times) => Some(FontSize::TimesParent(*times)),
            Self::Word(word) => {
                let size = word.trim_start_matches(['x', '-']);
                matches!(size, "small" | "medium" | "large" | "initial")
                    .then_some(FontSize::Pixels(DEFAULT_FONT_SIZE))
            }
            // What is left mixes units. A size made only of specks and of the parent's sets nothing.
            Self::Function { .. } => {
                self.may_be_legible_size().then_some(FontSize::Pixels(DEFAULT_FONT_SIZE))
            }
            _ => self.pixels().map(FontSize::Pixels),
        }
    }

    fn may_be_legible_size(&self) -> bool {
        match self {
            Self::Pixels(size) => *size >= MIN_FONT_SIZE,
            Self::Function { name, arguments, .. } => match name.as_str() {
                "var" => true,
                "min" => arguments.iter().all(Self::may_be_legible_size),
                "calc" | "max" | "clamp" => arguments.iter().any(Self::may_be_legible_size),
                _ => false,
            },
            _ => false,
        }
    }

    fn paint(&self) -> Option<Paint> {
        match self {
            Self::Word(word) if word == "currentcolor" => Some(Paint::Current),
            Self::Word(word) => color(word).map(Paint::Known),
            Self::Function { name, source, .. } => color(source).map(Paint::Known).or_else(|| {
                // An invented function is invalid, and must not undo a colour that hides.
                let is_computed = ["var", "color", "color-mix", "light-dark", "image-set"]
                    .contains(&name.as_str())
                    || source.contains("var(");
                is_computed.then_some(Paint::Unknown)
            }),
            _ => None,
        }
    }

    /// Whether a shift by this much leaves the page.
    fn is_far(&self) -> bool {
        self.pixels().is_some_and(|pixels| !(-499.0..5_000.0).contains(&pixels))
    }

    fn puts_out_of_sight(&self) -> bool {
        let Self::Function { name, arguments, .. } = self else { return self.is_far() };
        let is_small = |term: &Self| term.pixels().is_some_and(|pixels| pixels < MIN_FONT_SIZE);
        let first = arguments.first();
        match name.as_str() {
            "scale" | "scalex" | "scaley" => arguments.iter().filter_map(Self::ratio).any(is_tiny),
            // A percentage is of the element's own size, and mostly serves to centre it.
            "translate" | "translatex" | "translatey" | "translate3d" => arguments
                .iter()
                .any(|term| term.is_far() && term.ratio().is_none_or(|r| r.abs() > 1.0)),
            "rect" => arguments.iter().all(is_small),
            "circle" => first.is_some_and(is_small),
            "inset" => matches!(first, Some(Self::Fraction(0.5..))),
            "opacity" => first.and_then(Self::ratio).is_some_and(|opacity| opacity < MIN_OPACITY),
            _ => false,
        }
    }
}
