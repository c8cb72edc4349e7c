//! Splits texts and queries into words here, so that both databases find the same messages.
//!
//! Stored indexes depend on these rules: a change to them needs a migration that rebuilds those.

use foldhash::HashMap;
use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

/// Longer runs are hashes and encoded data, and their start is enough to find them by.
const WORD_CHARS: usize = 64;
/// In every date, and no stem of `wedding` or `marring`.
const SHORT_DATES: [&str; 7] = ["wed", "sat", "sun", "mon", "mar", "may", "jan"];

/// The words of a text, in lower case and without accents.
pub(super) fn words(text: &str) -> Vec<String> {
    split(&folded(text)).into_iter().map(String::from).collect()
}

pub(super) fn folded(text: &str) -> String {
    let is_accent = |character: &char| ('\u{300}'..='\u{36F}').contains(character);
    match text.is_ascii() {
        true => text.to_ascii_lowercase(),
        false => text.nfkd().filter(|c| !is_accent(c)).nfc().flat_map(char::to_lowercase).collect(),
    }
}

pub(super) fn split<'a>(folded: &'a str) -> Vec<&'a str> {
    let (mut words, mut start) = (Vec::new(), 0);
    let mut add = |word: &'a str| match word.len() {
        0 => {}
        1..=WORD_CHARS => words.push(word),
        _ => words
            .push(&word[..word.char_indices().nth(WORD_CHARS).map_or(word.len(), |(at, _)| at)]),
    };
    for (at, character) in folded.char_indices() {
        let in_word =
            character.is_alphanumeric() || (!character.is_ascii() && is_combining_mark(character));
        if !in_word || is_written_without_spaces(character) {
            add(&folded[start..at]);
            start = at + character.len_utf8();
            if in_word {
                add(&folded[at..start]);
            }
        }
    }
    add(&folded[start..]);
    words
}

/// Stemming is most of the work, so each word's stem is remembered from text to text.
pub(super) struct Stems {
    stemmer: Stemmer,
    known: HashMap<String, String>,
}

impl Stems {
    pub(super) fn new() -> Self {
        Self { stemmer: Stemmer::create(Algorithm::English), known: HashMap::default() }
    }

    /// A word without its English ending.
    pub(super) fn of(&mut self, word: &str) -> &str {
        if !self.known.contains_key(word) {
            let stem = self.stemmer.stem(word);
            let stem =
                if SHORT_DATES.contains(&&*stem) { word.trim_end_matches('s') } else { &stem };
            self.known.insert(word.to_owned(), stem.to_owned());
        }
        &self.known[word]
    }
}

/// Thai, Lao, Myanmar, Khmer, kana, Han and Hangul. Each character counts as a word, which makes
/// a query in these scripts a phrase, found anywhere in a run of text.
fn is_written_without_spaces(character: char) -> bool {
    matches!(character, '\u{E00}'..='\u{EFF}' | '\u{1000}'..='\u{109F}' | '\u{1780}'..='\u{17FF}'
        | '\u{3040}'..='\u{9FFF}' | '\u{AC00}'..='\u{D7AF}' | '\u{20000}'..='\u{3FFFF}')
}
