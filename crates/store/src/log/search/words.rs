//! Splits texts and queries into words here, so that both databases find the same messages.
//!
//! Stored indexes depend on these rules: a change to them needs a migration that rebuilds those.

use std::collections::HashMap;

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

/// Longer runs are hashes and encoded data, and their start is enough to find them by.
const WORD_CHARS: usize = 64;

/// What to search for. Any text is a valid query: nothing in it reaches the database as syntax.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Query {
    /// A message matches if it holds every phrase of any one of these.
    alternatives: Vec<Vec<Phrase>>,
}

/// Words that must follow one another. Each is made of letters, digits and marks only.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Phrase {
    pub(crate) words: Vec<String>,
    /// The last word may go on.
    pub(crate) open_ended: bool,
}

impl Query {
    /// Reads words, `"exact phrases"`, `prefixes*` and `OR`. `None` if there is no word in it.
    pub fn parse(text: &str) -> Option<Self> {
        let (mut alternatives, mut splitter) = (vec![Vec::new()], Splitter::new());
        for (index, part) in text.split(['"', '“', '”']).enumerate() {
            let quoted = index % 2 == 1;
            for term in part.split(|c: char| !quoted && c.is_whitespace()) {
                let words = splitter.words(term).split_ascii_whitespace().map(Into::into).collect();
                let phrase = Phrase { words, open_ended: term.ends_with('*') };
                match term {
                    "OR" if !quoted => alternatives.push(Vec::new()),
                    "AND" if !quoted => {}
                    _ if phrase.words.is_empty() => {}
                    _ => alternatives.last_mut()?.push(phrase),
                }
            }
        }
        alternatives.retain(|phrases| !phrases.is_empty());
        (!alternatives.is_empty()).then_some(Self { alternatives })
    }

    /// Writes the query in a database's syntax.
    pub(crate) fn spell(&self, and: &str, or: &str, phrase: impl Fn(&Phrase) -> String) -> String {
        let all = |phrases: &Vec<Phrase>| phrases.iter().map(&phrase).collect::<Vec<_>>().join(and);
        self.alternatives.iter().map(all).collect::<Vec<_>>().join(or)
    }
}

/// Stemming is most of the work, so each word's stem is remembered from text to text.
pub(super) struct Splitter {
    stemmer: Stemmer,
    stems: HashMap<String, String>,
}

impl Splitter {
    pub(super) fn new() -> Self {
        Self { stemmer: Stemmer::create(Algorithm::English), stems: HashMap::new() }
    }

    /// The words of a text, each followed by a space: in lower case, without accents, and with
    /// English endings removed.
    pub(super) fn words(&mut self, text: &str) -> String {
        let is_accent = |character: &char| ('\u{300}'..='\u{36F}').contains(character);
        let folded: String = match text.is_ascii() {
            true => text.to_ascii_lowercase(),
            false => {
                text.nfkd().filter(|c| !is_accent(c)).nfc().flat_map(char::to_lowercase).collect()
            }
        };
        let (mut words, mut start) = (String::with_capacity(folded.len()), 0);
        for (at, character) in folded.char_indices() {
            let in_word = character.is_alphanumeric()
                || (!character.is_ascii() && is_combining_mark(character));
            if !in_word || is_written_without_spaces(character) {
                self.add(&folded[start..at], &mut words);
                start = at + character.len_utf8();
                if in_word {
                    self.add(&folded[at..start], &mut words);
                }
            }
        }
        self.add(&folded[start..], &mut words);
        words
    }

    fn add(&mut self, word: &str, words: &mut String) {
        if let Some(stem) = self.stems.get(word) {
            words.push_str(stem);
        } else if !word.is_empty() {
            let stem: String =
                self.stemmer.stem(word).chars().take(WORD_CHARS).chain([' ']).collect();
            words.push_str(&stem);
            self.stems.insert(word.to_owned(), stem);
        }
    }
}

/// Thai, Lao, Myanmar, Khmer, kana, Han and Hangul. Each character counts as a word, which makes
/// a query in these scripts a phrase, found anywhere in a run of text.
fn is_written_without_spaces(character: char) -> bool {
    matches!(character, '\u{E00}'..='\u{EFF}' | '\u{1000}'..='\u{109F}' | '\u{1780}'..='\u{17FF}'
        | '\u{3040}'..='\u{9FFF}' | '\u{AC00}'..='\u{D7AF}' | '\u{20000}'..='\u{3FFFF}')
}
