//! Finds any of a list of words or phrases, in one pass however long the list is.

use std::borrow::Cow;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use icu_normalizer::ComposingNormalizerBorrowed;
use icu_properties::{CodePointMapData, props::LineBreak};
use schemars::JsonSchema;
use serde::Deserialize;
use tidings_core::text;

/// A full table is several times faster to search, and takes some hundred times the keywords' size.
const TABLE_UP_TO_BYTES: usize = 32 << 10;

/// Where in a text a keyword counts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum KeywordMatch {
    #[default]
    Word,
    Substring,
}

#[derive(Clone)]
pub(crate) struct Keywords {
    automaton: AhoCorasick,
    mode: KeywordMatch,
}

/// Text without the differences that a reader overlooks: of letter case, of the form of a letter,
/// of spacing, and of characters that are not drawn.
pub(crate) struct Folded(String);

impl Folded {
    /// The parts end up on separate lines, so that no phrase matches across two.
    pub(crate) fn of<'a>(parts: impl IntoIterator<Item = &'a str>) -> Self {
        let mut folded = String::new();
        for part in parts {
            let (visible, _) = text::visible(part);
            let normal = match visible.is_ascii() {
                true => Cow::Borrowed(&*visible),
                false => ComposingNormalizerBorrowed::new_nfkc().normalize(&visible),
            };
            folded.reserve(normal.len() + 1);
            for character in normal.chars() {
                match character {
                    '!'..='~' => folded.push(character.to_ascii_lowercase()),
                    _ if character.is_whitespace() && folded.ends_with(' ') => {}
                    _ if character.is_whitespace() => folded.push(' '),
                    '’' => folded.push('\''),
                    'ς' => folded.push('σ'),
                    'İ' => folded.push('i'),
                    // Kana and ideographs have no case, and looking that up is slow.
                    '\u{3000}'..='\u{9FFF}' => folded.push(character),
                    _ if character.is_lowercase() => folded.push(character),
                    _ => folded.extend(character.to_lowercase()),
                }
            }
            folded.push('\n');
        }
        Self(folded)
    }
}

impl Keywords {
    pub(crate) fn new(written: &[String], mode: KeywordMatch) -> Result<Self, String> {
        let fold = |keyword: &String| Folded::of([keyword.as_str()]).0.trim().to_owned();
        let keywords: Vec<String> = written.iter().map(fold).collect();
        if keywords.iter().any(String::is_empty) {
            return Err("one is blank, and would match every post; remove it".into());
        }
        let is_small = keywords.iter().map(String::len).sum::<usize>() <= TABLE_UP_TO_BYTES;
        let automaton = AhoCorasick::builder()
            .kind(is_small.then_some(AhoCorasickKind::DFA))
            .build(keywords)
            .map_err(|error| error.to_string())?;
        Ok(Self { automaton, mode })
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.automaton.patterns_len() == 0
    }

    pub(crate) fn are_in(&self, Folded(text): &Folded) -> bool {
        let is_edge = |at| self.mode == KeywordMatch::Substring || !is_inside_word(text, at);
        !self.is_empty()
            && (self.automaton.find_overlapping_iter(text))
                .any(|found| is_edge(found.start()) && is_edge(found.end()))
    }
}

fn is_inside_word(text: &str, at: usize) -> bool {
    let (before, after) = text.split_at(at);
    before.chars().next_back().is_some_and(is_spelling)
        && after.chars().next().is_some_and(is_spelling)
}

/// Whether a character is part of a word whose ends show. Chinese, Japanese and Thai have no spaces
/// between words, and Korean none before a particle.
fn is_spelling(character: char) -> bool {
    match CodePointMapData::<LineBreak>::new().get(character) {
        LineBreak::Ideographic
        | LineBreak::ConditionalJapaneseStarter
        | LineBreak::Nonstarter
        | LineBreak::ComplexContext
        | LineBreak::H2
        | LineBreak::H3 => false,
        LineBreak::CombiningMark => !matches!(character, '\u{FE00}'..='\u{FE0F}'),
        _ => character.is_alphanumeric(),
    }
}
