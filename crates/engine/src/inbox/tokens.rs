//! A token count that errs on the high side, without a tokenizer.
//!
//! Models differ and their tokenizers are large, while a budget only needs an upper bound. Prose
//! is charged a token for three characters; hashes, encoded data and other scripts cost more.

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
