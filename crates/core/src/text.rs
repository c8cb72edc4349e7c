//! Makes outside text safe to show: what an agent reads is what a person would see.

use std::borrow::Cow;

use icu_normalizer::ComposingNormalizerBorrowed;
use icu_properties::{
    CodePointSetData,
    props::{DefaultIgnorableCodePoint, Emoji, Ideographic},
};

/// The tag sequences that spell the flags of England, Scotland and Wales. Any other run of tag
/// characters is a way to hide ASCII.
const FLAG_TAGS: [&str; 3] = [
    "\u{E0067}\u{E0062}\u{E0065}\u{E006E}\u{E0067}\u{E007F}",
    "\u{E0067}\u{E0062}\u{E0073}\u{E0063}\u{E0074}\u{E007F}",
    "\u{E0067}\u{E0062}\u{E0077}\u{E006C}\u{E0073}\u{E007F}",
];

/// Removes control and invisible characters and a terminal's colour codes, and returns how many there were.
///
/// Every kind of line break becomes `\n`. A joiner or variation selector stays where it shapes the
/// visible character before it, as in Persian, Devanagari and emoji, but never two in a row.
pub fn visible(text: &str) -> (Cow<'_, str>, usize) {
    let (plain, mut rest) = split_plain(text);
    if rest.is_empty() {
        return (text.into(), 0);
    }
    let mut kept = String::with_capacity(text.len()) + plain;
    let mut removed = 0;
    while let Some(character) = rest.chars().next() {
        rest = &rest[character.len_utf8()..];
        match character {
            '\r' if rest.starts_with('\n') => {}
            '\r' | '\u{B}' | '\u{C}' | '\u{85}' | '\u{2028}' | '\u{2029}' => kept.push('\n'),
            // Latin, Greek, Cyrillic, kana and ideographs, without a look in the tables.
            '\u{C0}'..='\u{2FF}'
            | '\u{370}'..='\u{52F}'
            | '\u{3040}'..='\u{30FF}'
            | '\u{4E00}'..='\u{9FFF}' => kept.push(character),
            '🏴' => {
                let tags = FLAG_TAGS.into_iter().find(|tags| rest.starts_with(tags)).unwrap_or("");
                kept.push(character);
                kept.push_str(tags);
                rest = &rest[tags.len()..];
            }
            '\u{1B}' => {
                rest = after_colour_code(rest).unwrap_or(rest);
                removed += 1;
            }
            _ if !is_invisible(character) || shapes(character, &kept, rest) => kept.push(character),
            _ => removed += 1,
        }
        let (plain, after) = split_plain(rest);
        kept.push_str(plain);
        rest = after;
    }
    (kept.into(), removed)
}

/// The ASCII at the start that stays as it is, and the rest. Every byte of every record comes by here.
fn split_plain(text: &str) -> (&str, &str) {
    const ONES: u64 = u64::from_ne_bytes([1; 8]);
    let is_plain = |byte: &u8| matches!(byte, b' '..=b'~' | b'\n' | b'\t');
    let are_plain = |bytes: &[u8; 8]| {
        // A byte below the space sets a top bit in the difference, and one above the tilde in the sum.
        let word = u64::from_ne_bytes(*bytes);
        let tops = (word.wrapping_sub(ONES * 0x20) | word.wrapping_add(ONES)) & (ONES * 0x80);
        tops == 0 || bytes.iter().all(is_plain)
    };
    let bytes = text.as_bytes();
    let most = 8 * bytes.as_chunks().0.iter().take_while(|bytes| are_plain(bytes)).count();
    text.split_at(most + bytes[most..].iter().take_while(|byte| is_plain(byte)).count())
}

/// Logs are full of these, and without their escape character the rest would show as `[31m`.
fn after_colour_code(text: &str) -> Option<&str> {
    text.strip_prefix('[')?.trim_start_matches(|it| matches!(it, '0'..='9' | ';')).strip_prefix('m')
}

fn is_invisible(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{FFF9}'..='\u{FFFB}')
        || CodePointSetData::new::<DefaultIgnorableCodePoint>().contains(character)
}

/// Whether an invisible character changes how the text around it is drawn.
fn shapes(character: char, before: &str, after: &str) -> bool {
    let Some(previous) = before.chars().next_back() else { return false };
    let next = after.chars().next();
    let is_emoji = |character: char| CodePointSetData::new::<Emoji>().contains(character);
    // Syriac and Arabic to Myanmar, then Khmer and Mongolian, then Arabic's presentation forms.
    let joins = matches!(previous, '\u{600}'..='\u{109F}' | '\u{1780}'..='\u{18AF}' | '\u{FB50}'..='\u{FDFF}' | '\u{FE70}'..='\u{FEFC}')
        && !is_invisible(previous);
    match character {
        '\u{200C}' | '\u{180B}'..='\u{180F}' => joins,
        '\u{200D}' => {
            let pictured = |character: char| !character.is_ascii() && is_emoji(character);
            joins || ((pictured(previous) || previous == '\u{FE0F}') && next.is_some_and(pictured))
        }
        '\u{FE0E}' | '\u{FE0F}' => {
            is_emoji(previous) && (!previous.is_ascii() || next == Some('\u{20E3}'))
        }
        '\u{FE00}'..='\u{FE02}' | '\u{E0100}'..='\u{E011F}' => {
            CodePointSetData::new::<Ideographic>().contains(previous)
        }
        _ => false,
    }
}

/// The visible text on one line, with each run of white space as one space.
pub fn one_line(text: &str) -> String {
    visible(text).0.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// At most `max_chars` characters, the last of them an ellipsis if there were more.
pub fn shorten(text: &str, max_chars: usize) -> Cow<'_, str> {
    let mut starts = text.char_indices().map(|(at, _)| at).skip(max_chars.saturating_sub(1));
    match (starts.next(), starts.next()) {
        (Some(cut), Some(_)) => format!("{}…", &text[..cut]).into(),
        _ => text.into(),
    }
}

/// The start of a text, on one line.
pub fn excerpt(text: &str, max_chars: usize) -> String {
    shorten(&one_line(text), max_chars).into_owned()
}

pub fn without_byte_order_mark(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(bytes)
}

pub fn size(bytes: u64) -> String {
    match bytes {
        ..1_000 => format!("{bytes} B"),
        1_000..1_000_000 => format!("{:.1} kB", bytes as f64 / 1e3),
        1_000_000..1_000_000_000 => format!("{:.1} MB", bytes as f64 / 1e6),
        _ => format!("{:.2} GB", bytes as f64 / 1e9),
    }
}

/// The text with each link's target in brackets after its words, which end at that UTF-16 offset.
pub fn with_links<'a>(text: &str, links: impl IntoIterator<Item = (usize, &'a str)>) -> String {
    let mut links: Vec<_> = links.into_iter().collect();
    links.sort_by_key(|&(end, _)| end);
    let mut links = links.into_iter().peekable();
    let (mut written, mut units) = (String::with_capacity(text.len()), 0);
    for character in text.chars() {
        written.push(character);
        units += character.len_utf16();
        while let Some((_, target)) = links.next_if(|&(end, _)| end <= units) {
            written.extend([" (", target, ")"]);
        }
    }
    written
}

/// A count and its noun: "1 message", "2 messages".
pub fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// In one Unicode form and with one kind of space, so that what looks the same is the same.
pub fn composed(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return text.into();
    }
    ComposingNormalizerBorrowed::new_nfc()
        .normalize(text)
        .replace(['\u{a0}', '\u{202f}'], " ")
        .into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_text_ends_at_the_first_other_character_wherever_that_is() {
        for character in ('\0'..='\u{100}').chain(['\u{200B}', char::MAX]) {
            let is_plain = character.is_ascii_graphic() || " \n\t".contains(character);
            for (filler, at) in
                ["~", " ", "\n"].into_iter().flat_map(|it| [it; 20].into_iter().zip(0..))
            {
                let text = format!("{}{character}{}", filler.repeat(at), filler.repeat(19 - at));
                assert_eq!(split_plain(&text).0.len(), if is_plain { 20 } else { at }, "{text:?}");
            }
        }
    }

    #[test]
    fn invisible_characters_are_removed_and_counted() {
        for (text, expected, removed) in [
            ("pay\u{200B}\u{200C}\u{200D}ment", "payment", 3),
            ("hi\u{E0068}\u{E0069}", "hi", 2),
            ("\u{202E}fdp.exe\u{202C}", "fdp.exe", 2),
            ("\u{FEFF}a\0b\u{1B}[2J", "ab[2J", 3),
            ("\u{1B}[1;31mred\u{1B}[m [0m", "red [0m", 2),
            ("😀\u{FE0F}\u{FE0F}\u{FE01}\u{E0101}", "😀\u{FE0F}", 3),
            ("🏴\u{E0068}\u{E0069}\u{E007F}", "🏴", 3),
            ("می\u{200C}\u{200D}\u{200C}خ", "می\u{200C}خ", 2),
            ("1\u{FE0F}2\u{200D}3", "123", 2),
            ("a\r\nb\rc\u{2028}d\u{85}e\tf", "a\nb\nc\nd\ne\tf", 0),
        ] {
            assert_eq!(visible(text), (expected.into(), removed), "{text:?}");
        }
    }

    #[test]
    fn joiners_that_scripts_and_emoji_need_stay() {
        for text in [
            "می\u{200C}خواهم",
            "क्\u{200D}ष",
            "👨\u{200D}👩\u{200D}👧",
            "👩🏽\u{200D}💻",
            "🏳\u{FE0F}\u{200D}🌈",
            "1\u{FE0F}\u{20E3}",
            "葛\u{E0100}",
            "🏴\u{E0067}\u{E0062}\u{E0073}\u{E0063}\u{E0074}\u{E007F}",
        ] {
            assert_eq!(visible(text), (text.into(), 0));
        }
    }

    #[test]
    fn shortening_counts_characters() {
        assert_eq!(shorten("héllo", 5), "héllo");
        assert_eq!(shorten("héllo!", 5), "héll…");
    }
}
