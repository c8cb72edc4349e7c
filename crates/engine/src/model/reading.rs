//! Whether a model has read all of a prompt. Some servers cut one that is too long, and say nothing.

use super::Question;

/// No context is this small, so a lower count is of something else, such as what was not cached.
const LEAST_CONTEXT: u64 = 200;

/// Whether the server has counted fewer tokens than the prompt can have, or just as many as a context holds.
pub(super) fn was_cut(question: &Question, counted: u64) -> bool {
    let texts = || question.instructions.iter().chain([&question.text]);
    let fewest: u64 = texts().map(|text| fewest_tokens(text)).sum();
    // A context is a power of two, which servers fill to within a few tokens.
    let is_a_context = (10..21).any(|power| counted.abs_diff(1 << power) <= 4);
    let usual: usize = texts().map(|text| crate::inbox::estimate_tokens(text)).sum();
    counted >= LEAST_CONTEXT
        && (counted * 10 < fewest * 9 || is_a_context && usual as u64 * 2 > counted * 3)
}

/// A word is a token at least, and no tokenizer gets far past eight bytes of letters and digits to one.
fn fewest_tokens(text: &str) -> u64 {
    let words = text.split(|it: char| !it.is_alphanumeric()).filter(|word| !word.is_empty());
    let by_words: u64 = words.map(|word| (word.len() as u64 / 8).max(1)).sum();
    // English has under four letters to a token, and the wordiest prose about five.
    by_words.max(text.bytes().filter(u8::is_ascii_alphanumeric).count() as u64 * 2 / 11)
}
