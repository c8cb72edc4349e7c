//! A token count that errs on the high side, without a tokenizer.
//!
//! Models differ and their tokenizers are large, while a budget only needs an upper bound. Prose
//! is charged a token for three characters; hashes, encoded data and other scripts cost more.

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

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Lower,
    Upper,
    Digit,
    Other,
}

pub fn estimate_tokens(text: &str) -> usize {
    let (mut previous, mut run, mut total) = (Kind::Other, 0, 0);
    for character in text.chars() {
        let kind = match character {
            'a'..='z' => Kind::Lower,
            'A'..='Z' => Kind::Upper,
            '0'..='9' => Kind::Digit,
            _ => Kind::Other,
        };
        run = if kind == previous { run + 1 } else { 1 };
        total += match (kind, character.len_utf8()) {
            (Kind::Lower, _) if run > LONG_WORD => 20,
            (Kind::Lower, _) => 10,
            (Kind::Other, _) if character == ' ' => 10,
            (_, 1) => 22,
            (_, 2) => 36,
            (_, 3) => 70,
            _ => 100,
        };
        // A change of kind inside a word nearly always starts a new token.
        if run == 1 && kind != Kind::Other && previous != Kind::Other {
            total += 12;
        }
        previous = kind;
    }
    usize::div_ceil(total, SCALE)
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
    let (mut fitting, mut too_long) = (0, text.len().min(tokens.saturating_mul(3)) + 1);
    while too_long - fitting > 1 {
        let middle = usize::midpoint(fitting, too_long);
        let fits = cost_in_reply(&text[..text.floor_char_boundary(middle)]) <= tokens;
        *if fits { &mut fitting } else { &mut too_long } = middle;
    }
    let start = &text[..text.floor_char_boundary(fitting)];
    start.rfind('\n').filter(|_| start.len() < text.len()).map_or(start, |end| &start[..=end])
}
