//! How an element appears, given its parent and its own styles.

use scraper::node::Element;

use super::property::{
    self, Color, DEFAULT_FONT_SIZE, Display, FontSize, MIN_FONT_SIZE, MIN_OPACITY, Paint, Property,
};

/// Text must differ by more than this from its background in some channel.
const MIN_CONTRAST: f32 = 0.06;

const BLACK: Color = [0.0, 0.0, 0.0, 1.0];

#[derive(Clone, Copy)]
pub(super) struct Look {
    /// Text here was never meant for reading, so it does not count as hidden.
    pub is_code: bool,
    /// Whether a style puts the element on a line of its own.
    pub is_block: bool,
    /// Whether it is a box of its own within a line, whose text must not run into its neighbour's.
    pub is_apart: bool,
    pub keeps_spaces: bool,
    /// Whether a line through the text starts at this element.
    pub starts_strike: bool,
    /// How a list counts, as the `type` of `<ol>` says it.
    pub numbering: Option<char>,
    /// The part of a table that a style makes of it.
    table_part: Option<&'static str>,
    is_struck: bool,
    is_row: bool,
    /// Out of sight, with all that it holds.
    gone: bool,
    // A child can undo the rest. Layouts often set a zero font size around their real text.
    visible: bool,
    opacity: f32,
    font_size: f32,
    /// Unknown for a link, whose colour the mail program chooses.
    color: Option<Color>,
    /// Unknown over an image, or where a variable gives it.
    background: Option<Color>,
}

impl Look {
    pub(super) const PAGE: Self = Self {
        is_code: false,
        is_block: false,
        is_apart: false,
        starts_strike: false,
        numbering: None,
        table_part: None,
        is_struck: false,
        is_row: false,
        keeps_spaces: false,
        gone: false,
        visible: true,
        opacity: 1.0,
        font_size: DEFAULT_FONT_SIZE,
        color: Some(BLACK),
        background: Some([1.0; 4]),
    };

    pub(super) fn of_child(self, element: &Element, styles: &[Property]) -> Self {
        let mut look = self;
        let name = element.name();
        look.is_code |= matches!(name, "script" | "style" | "title" | "xml");
        look.gone |= look.is_code || is_never_shown(element);
        look.keeps_spaces |= matches!(name, "pre" | "textarea");
        if name == "a" && element.attr("href").is_some() {
            look.color = None;
        }

        let is_table = matches!(name, "table" | "thead" | "tbody" | "tfoot" | "tr" | "td" | "th");
        let mut display = if is_table { Display::Table("td") } else { Display::Other };
        let (mut opacity, mut fill, mut has_image) = (1.0, None, false);
        let (mut no_width, mut no_height, mut hides_overflow) = (false, false, false);
        let (mut positioned, mut far, mut floats) = (false, false, false);
        let mut is_struck = matches!(name, "s" | "del" | "strike");
        let mut is_spaced = false;
        look.numbering = None;
        for property in attributes(element).chain(styles.iter().copied()) {
            match property {
                Property::Display(value) => display = value,
                Property::Visible(value) => look.visible = value,
                Property::Opacity(value) => opacity = value.clamp(0.0, 1.0),
                Property::FontSize(FontSize::Pixels(size)) => look.font_size = size,
                Property::FontSize(FontSize::TimesParent(times)) => {
                    look.font_size = self.font_size * times;
                }
                Property::Color(Paint::Known(color)) => look.color = Some(color),
                Property::Color(Paint::Current) => look.color = self.color,
                Property::Color(Paint::Unknown) => look.color = None,
                Property::Background(paint) => fill = Some(paint),
                Property::BackgroundImage => has_image = true,
                Property::KeepsSpaces(value) => look.keeps_spaces = value,
                Property::HidesOverflow(value) => hides_overflow = value,
                Property::Positioned(value) => positioned = value,
                Property::NoWidth(value) => no_width = value,
                Property::NoHeight(value) => no_height = value,
                Property::FarOffset => far = true,
                Property::Struck(value) => is_struck = value,
                Property::Floats(value) => floats = value,
                Property::Spaced => is_spaced = true,
                Property::Numbering(kind) => look.numbering = Some(kind),
                Property::Gone => look.gone = true,
            }
        }
        look.is_row = display == Display::Row;
        look.is_block = look.is_row || display == Display::Block;
        look.is_apart = self.is_row
            || floats
            || display == Display::InlineBox
            || is_spaced
            || matches!(display, Display::Table(_)) && !is_table;
        // A cell outside such a table is only a box.
        look.table_part = match (display, name) {
            (Display::Table(part), "div" | "span")
                if part == "table" || self.table_part.is_some_and(|it| it != "td") =>
            {
                Some(part)
            }
            _ => None,
        };
        look.starts_strike = is_struck && !self.is_struck;
        look.is_struck |= is_struck;
        look.opacity *= opacity;
        hides_overflow |= matches!(name, "img" | "svg" | "object" | "canvas" | "textarea");
        no_height &= !matches!(display, Display::Table(_));
        look.gone |= display == Display::None
            || look.opacity < MIN_OPACITY
            || (positioned && far)
            || (hides_overflow && (no_width || no_height));
        look.background = match fill {
            _ if has_image => None,
            Some(Paint::Known(fill)) if fill[3] >= 1.0 => Some(fill),
            Some(Paint::Known(fill)) => self.background.map(|under| blend(fill, under)),
            // Whichever colour the mail program chooses, the two are the same.
            Some(Paint::Current) => Some(*look.color.get_or_insert(BLACK)),
            Some(Paint::Unknown) => None,
            None => self.background,
        };
        look
    }

    /// The name of the element that it is laid out as.
    pub(super) fn role<'a>(&self, element: &'a Element) -> &'a str {
        self.table_part.unwrap_or(element.name())
    }

    /// Whether the element takes up room on the page.
    pub(super) fn is_drawn(&self) -> bool {
        !self.gone
    }

    /// Whether text here would show.
    pub(super) fn is_legible(&self) -> bool {
        let stands_out = match (self.color, self.background) {
            (Some(color), Some(background)) => {
                let mut channels = blend(color, background).into_iter().zip(background);
                channels.any(|(ink, paper)| (ink - paper).abs() * self.opacity > MIN_CONTRAST)
            }
            (Some([.., alpha]), None) => alpha >= MIN_OPACITY,
            (None, _) => true,
        };
        !self.gone && self.visible && self.font_size >= MIN_FONT_SIZE && stands_out
    }
}

/// Templates, descriptions, and fallbacks for what every mail program can show or leaves out.
fn is_never_shown(element: &Element) -> bool {
    match element.name() {
        "template" | "datalist" | "iframe" | "noembed" | "noframes" | "rp" | "desc" | "defs"
        | "metadata" | "symbol" | "video" | "audio" | "progress" | "meter" => true,
        "dialog" => element.attr("open").is_none(),
        _ => false,
    }
}

/// The styles that HTML attributes stand for.
fn attributes(element: &Element) -> impl Iterator<Item = Property> {
    let is_small = |value| property::pixels(value).map(|pixels| pixels < MIN_FONT_SIZE);
    element.attrs().filter_map(move |(name, value)| match (element.name(), name) {
        ("ol" | "li", "type") => value.chars().next().map(Property::Numbering),
        (_, "hidden") => Some(Property::Display(Display::None)),
        ("font", "color") | ("body", "text") => {
            property::color(value).map(Paint::Known).map(Property::Color)
        }
        ("font", "size")
            if value
                .trim()
                .trim_start_matches(['+', '-'])
                .starts_with(|c: char| c.is_ascii_digit()) =>
        {
            Some(Property::FontSize(FontSize::Pixels(DEFAULT_FONT_SIZE)))
        }
        ("body" | "table" | "tbody" | "tr" | "td" | "th", "bgcolor") if !value.is_empty() => {
            // A browser makes some colour of any word.
            Some(Property::Background(property::color(value).map_or(Paint::Unknown, Paint::Known)))
        }
        ("body" | "table" | "td" | "th", "background") => Some(Property::BackgroundImage),
        ("img", "width") => is_small(value).map(Property::NoWidth),
        ("img", "height") => is_small(value).map(Property::NoHeight),
        _ => None,
    })
}

fn blend(over: Color, under: Color) -> Color {
    let mix = |channel: usize| over[channel] * over[3] + under[channel] * (1.0 - over[3]);
    [mix(0), mix(1), mix(2), 1.0]
}
