//! The words around a place in a text, folded so that one spelling finds them.

use std::{cell::OnceCell, ops::Range};

use super::{links::LINK, words};

/// How far from a place, in bytes, its own sentence is read, and the mail's matter.
const SENTENCE: usize = 160;
const AROUND: usize = 700;

pub(super) struct Passage<'a> {
    pub(super) text: &'a str,
    /// Folded.
    pub(super) subject: String,
    links: OnceCell<Vec<Range<usize>>>,
}

impl<'a> Passage<'a> {
    pub(super) fn new(text: &'a str, subject: &str) -> Self {
        Self { text, subject: fold(subject), links: OnceCell::new() }
    }

    /// Most mail is passed over by this alone.
    pub(super) fn may_hold_secrets(&self) -> bool {
        words::ANY_CUE.is_match(&self.subject) || words::ANY_CUE.is_match(&fold(self.text))
    }

    pub(super) fn links(&self) -> &[Range<usize>] {
        self.links.get_or_init(|| LINK.find_iter(self.text).map(|link| link.range()).collect())
    }

    /// What stands before a place in its sentence.
    pub(super) fn before(&self, at: usize) -> String {
        let before = self.words(at.saturating_sub(SENTENCE)..at);
        last_sentence(&before).to_owned()
    }

    pub(super) fn after(&self, at: usize) -> String {
        let after = self.words(at..at + SENTENCE);
        after[..words::SENTENCE_END.find(&after).map_or(after.len(), |end| end.start())].to_owned()
    }

    /// The last sentence of the lines above a place that has words in it.
    pub(super) fn above(&self, at: usize) -> String {
        let above = self.words(at.saturating_sub(2 * SENTENCE)..at);
        let above = above.rsplit_once('\n').map_or("", |(above, _)| above);
        last_sentence(above.trim_end_matches(|it: char| !it.is_alphanumeric())).to_owned()
    }

    /// The subject, and some paragraphs on both sides of a place.
    pub(super) fn around(&self, at: usize) -> String {
        format!("{}\n{}", self.subject, self.words(at.saturating_sub(AROUND)..at + AROUND))
    }

    /// With each link as `\u{1}`, since an address is full of words that nobody reads.
    fn words(&self, range: Range<usize>) -> String {
        let (mut from, end) =
            (self.text.ceil_char_boundary(range.start), self.text.floor_char_boundary(range.end));
        let (links, mut words) = (self.links(), String::new());
        for link in links[links.partition_point(|link| link.end <= from)..]
            .iter()
            .take_while(|link| link.start < end)
        {
            words += &unwrapped(&self.text[from..link.start.max(from)]);
            words.push('\u{1}');
            from = link.end.min(end);
        }
        words + &unwrapped(&self.text[from.min(end)..end])
    }
}

/// Folded, with a sentence that was broken over lines on one again.
fn unwrapped(text: &str) -> String {
    fold(&words::WRAP.replace_all(text, "$1 $2"))
}

fn last_sentence(text: &str) -> &str {
    &text[words::SENTENCE_END.find_iter(text).last().map_or(0, |end| end.end())..]
}

/// In lower case, with no accents on Latin letters, and with ASCII for its wide forms.
pub(super) fn fold(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    let plain = |character| match character {
        'à'..='å' | 'ą' => 'a',
        'ç' | 'ć' => 'c',
        'è'..='ë' | 'ę' => 'e',
        'ì'..='ï' | 'ı' => 'i',
        'ñ' | 'ń' => 'n',
        'ò'..='ö' | 'ø' => 'o',
        'ù'..='ü' => 'u',
        'ś' | 'ş' => 's',
        'ğ' => 'g',
        'ł' => 'l',
        '’' => '\'',
        '\u{a0}' | '\u{2009}' | '\u{202f}' | '\u{3000}' => ' ',
        '！'..='～' => char::from_u32(character as u32 - 0xfee0).unwrap_or(character),
        other => other,
    };
    let is_accent = |character: &char| ('\u{300}'..='\u{36f}').contains(character);
    text.chars().flat_map(char::to_lowercase).filter(|it| !is_accent(it)).map(plain).collect()
}
