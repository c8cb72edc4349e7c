//! Finds where in a text a query matches.

use tidings_core::text::excerpt;

use super::{
    Query,
    query::Wording,
    terms::Field,
    words::{Stems, words},
};

const PASSAGE_CHARS: usize = 200;
/// How much of it comes before the first match.
const LEAD_BYTES: usize = 60;
/// Scripts without spaces are looked through in pieces of this size.
const PIECE_BYTES: usize = 90;

/// Some words around a match.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Passage {
    pub text: String,
    /// How many of the query's words and phrases it has.
    pub matches: usize,
}

impl Query {
    /// The place in a text that has most of its words.
    pub fn passage(&self, text: &str) -> Option<Passage> {
        let wordings = Vec::from_iter(self.wordings(Field::Text));
        let words = if wordings.is_empty() { Vec::new() } else { placed_words(text) };
        let places = wordings
            .iter()
            .enumerate()
            .flat_map(|(which, it)| places(it, &words).into_iter().map(move |at| (at, which)));
        let mut places = Vec::from_iter(places);
        places.sort_unstable();
        let matches_from = |first: usize| {
            let near = places[first..]
                .iter()
                .take(50)
                .take_while(|it| it.0 < places[first].0 + PASSAGE_CHARS - LEAD_BYTES);
            std::collections::BTreeSet::from_iter(near.map(|it| it.1)).len()
        };
        let (matches, at) = (0..places.len())
            .rev()
            .map(|first| (matches_from(first), places[first].0))
            .max_by_key(|it| it.0)?;

        let lead = text.floor_char_boundary(at.saturating_sub(LEAD_BYTES));
        let start = if lead == 0 {
            0
        } else {
            text[lead..at].find([' ', '\n']).map_or(lead, |space| lead + space)
        };
        let rest = &text[start..text.floor_char_boundary(start + 8 * PASSAGE_CHARS)];
        let text = format!("{}{}", if start > 0 { "…" } else { "" }, excerpt(rest, PASSAGE_CHARS));
        Some(Passage { text, matches })
    }

    /// Whether it looks for a file of this name.
    pub fn names(&self, file_name: &str) -> bool {
        let words = placed_words(file_name);
        self.wordings(Field::FileName)
            .chain(self.wordings(Field::Text))
            .any(|it| !places(it, &words).is_empty())
    }

    /// Whether a text that is no message matches it.
    pub fn matches(&self, text: &str) -> bool {
        let words = placed_words(text);
        self.is_met(|wording| !places(wording, &words).is_empty())
    }
}

/// Each word, with about where it is.
fn placed_words(text: &str) -> Vec<(usize, String)> {
    let (mut placed, mut at) = (Vec::new(), 0);
    for mut run in text.split_inclusive(char::is_whitespace) {
        while !run.is_empty() {
            let piece;
            (piece, run) = run.split_at(if run.is_ascii() {
                run.len()
            } else {
                run.floor_char_boundary(PIECE_BYTES)
            });
            placed.extend(words(piece).into_iter().map(|word| (at, word)));
            at += piece.len();
        }
    }
    placed
}

fn places(
    Wording { words: wanted, is_open, is_stemmed }: &Wording,
    words: &[(usize, String)],
) -> Vec<usize> {
    let mut stems = Stems::new();
    let stem = wanted.first().map(|word| stems.of(word).to_owned()).unwrap_or_default();
    let mut is_it = |at: usize, word: &String| {
        *word == wanted[at]
            || *is_open && at + 1 == wanted.len() && word.starts_with(&wanted[at])
            || *is_stemmed && word.chars().next() == stem.chars().next() && stems.of(word) == stem
    };
    let runs = words
        .windows(wanted.len())
        .filter(|run| run.iter().enumerate().all(|(at, (_, word))| is_it(at, word)));
    runs.map(|run| run[0].0).collect()
}
