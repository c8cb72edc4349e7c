//! Splits texts and queries into words here, so that both databases find the same messages.
//!
//! Stored indexes depend on these rules: a change to them needs a migration that rebuilds those.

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
        let mut alternatives = vec![Vec::new()];
        for (index, part) in text.split(['"', '“', '”']).enumerate() {
            let quoted = index % 2 == 1;
            for term in part.split(|c: char| !quoted && c.is_whitespace()) {
                let phrase = Phrase { words: of(term), open_ended: term.ends_with('*') };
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

/// The words of a text: in lower case, without accents, and with English endings removed.
pub(super) fn of(text: &str) -> Vec<String> {
    let stemmer = Stemmer::create(Algorithm::English);
    let mut words = Vec::new();
    let mut word = String::new();
    let mut end_word = |word: &mut String| {
        if !word.is_empty() {
            words.push(stemmer.stem(word).chars().take(WORD_CHARS).collect());
            word.clear();
        }
    };
    let is_accent = |character: &char| ('\u{300}'..='\u{36F}').contains(character);
    let folded = match text.is_ascii() {
        true => text.to_ascii_lowercase(),
        false => text.nfkd().filter(|c| !is_accent(c)).nfc().flat_map(char::to_lowercase).collect(),
    };
    for character in folded.chars() {
        let alone = is_written_without_spaces(character);
        let in_word =
            character.is_alphanumeric() || (!character.is_ascii() && is_combining_mark(character));
        if alone || !in_word {
            end_word(&mut word);
        }
        if in_word {
            word.push(character);
        }
        if alone {
            end_word(&mut word);
        }
    }
    end_word(&mut word);
    words
}

/// Thai, Lao, Myanmar, Khmer, kana, Han and Hangul. Each character counts as a word, which makes
/// a query in these scripts a phrase, found anywhere in a run of text.
fn is_written_without_spaces(character: char) -> bool {
    matches!(character, '\u{E00}'..='\u{EFF}' | '\u{1000}'..='\u{109F}' | '\u{1780}'..='\u{17FF}'
        | '\u{3040}'..='\u{9FFF}' | '\u{AC00}'..='\u{D7AF}' | '\u{20000}'..='\u{3FFFF}')
}
