//! A token count that errs on the high side, without a tokenizer.
//!
//! Models differ and their tokenizers are large, while a budget only needs an upper bound. English
//! is charged a token for nearly four letters, and other languages for three; hashes and other scripts cost more.

use crate::{Error, Result};

/// The largest budget that may be asked for.
pub const MAX_TOKENS: usize = 1_000_000;
const DEFAULT_TOKENS: usize = 8000;
/// A smaller budget is raised to this: the framing and the outline of one message.
const MIN_TOKENS: usize = 500;
/// In thirtieths of a token.
const SCALE: usize = 30;
/// Few words are longer than this, so a longer run of letters is probably not made of words.
const LONG_WORD: usize = 8;

/// How many words count as English after one that is surely so.
const ENGLISH_FOR: usize = 16;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Lower,
    Upper,
    Digit,
    Other,
}

/// Never less than one for four bytes.
pub fn estimate_tokens(text: &str) -> usize {
    let (bytes, is_mark) = (text.as_bytes(), |byte| matches!(byte, b'"' | b',' | b':'));
    let (mut previous, mut run, mut english_left, mut total) = (b' ', 0, 0_usize, 0);
    for (at, &byte) in bytes.iter().enumerate() {
        let (kind, before) = (Kind::of(byte), Kind::of(previous));
        if kind == Kind::Other && before == Kind::Lower {
            english_left = match is_surely_english(&bytes[at - run..at]) {
                true => ENGLISH_FOR,
                false => english_left.saturating_sub(1),
            };
        }
        run = if kind == before { run + 1 } else { 1 };
        let letter = if english_left > 0 { 8 } else { 10 };
        total += match byte {
            b'a'..=b'z' if run > LONG_WORD => 2 * letter,
            b'a'..=b'z' | b' ' => letter,
            // JSON's marks come in runs that are one token.
            _ if is_mark(byte) && is_mark(previous) => 10,
            ..0x80 => 22,
            // A character of two, three or four bytes is charged at its first.
            0x80..0xC0 => 0,
            0xC0..0xE0 => 36,
            0xE0..0xF0 => 70,
            0xF0.. => 100,
        };
        // A change of kind inside a word nearly always starts a new token, but for that after its capital.
        let is_after_capital = || {
            kind == Kind::Lower
                && before == Kind::Upper
                && !text[..at - 1].ends_with(char::is_alphanumeric)
        };
        if run == 1 && kind != Kind::Other && before != Kind::Other && !is_after_capital() {
            total += 12;
        }
        previous = byte;
    }
    usize::div_ceil(total, SCALE)
}

/// No other language has many of these.
#[rustfmt::skip]
fn is_surely_english(word: &[u8]) -> bool {
    matches!(
        word,
        b"the" | b"and" | b"you" | b"your" | b"that" | b"this" | b"with" | b"from" | b"have" | b"has" | b"will" | b"would"
            | b"are" | b"our" | b"it" | b"can" | b"please" | b"about" | b"what" | b"they" | b"there" | b"which" | b"been" | b"if"
    )
}

impl Kind {
    fn of(byte: u8) -> Self {
        match byte {
            b'a'..=b'z' => Self::Lower,
            b'A'..=b'Z' => Self::Upper,
            b'0'..=b'9' => Self::Digit,
            _ => Self::Other,
        }
    }
}

/// A `max_tokens` argument, checked.
pub fn max_tokens(asked: Option<i64>) -> Result<usize> {
    let Some(asked) = asked else { return Ok(DEFAULT_TOKENS) };
    let allowed = usize::try_from(asked).ok().filter(|tokens| (1..=MAX_TOKENS).contains(tokens));
    let refusal =
        || Error::Invalid(format!("max_tokens is {asked}; it must be from 1 to {MAX_TOKENS}"));
    Ok(allowed.ok_or_else(refusal)?.max(MIN_TOKENS))
}

/// What text costs in a reply, whether as a JSON string or quoted line by line.
pub fn cost_in_reply(text: &str) -> usize {
    estimate_tokens(text)
        + text.bytes().filter(|byte| matches!(byte, b'"' | b'\\' | ..b' ')).count() * 2
}

/// The start of a text that fits in so many tokens, in whole lines if at least one fits.
pub fn fit(text: &str, tokens: usize) -> &str {
    let (mut fitting, mut too_long) = (0, text.len().min(tokens.saturating_mul(4)) + 1);
    while too_long - fitting > 1 {
        let middle = usize::midpoint(fitting, too_long);
        let fits = cost_in_reply(&text[..text.floor_char_boundary(middle)]) <= tokens;
        *if fits { &mut fitting } else { &mut too_long } = middle;
    }
    let start = &text[..text.floor_char_boundary(fitting)];
    start.rfind('\n').filter(|_| start.len() < text.len()).map_or(start, |end| &start[..=end])
}
