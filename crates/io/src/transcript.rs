//! What was said to a server and by it, in a form that its owner can show to strangers.
//!
//! A word is shown only if it is shaped like a protocol's or a sentence's. Even then it is withheld if it also
//! stands in a secret, a setting, a quoted name or a message, unless it is one of the common words below.

use std::{cell::RefCell, collections::HashSet};

const MOST_LINES: usize = 400;
const LINE_CHARS: usize = 600;
const COMMON_WORDS: &str = "a access account again all allowed an and answer answered any api are arguments at attempt \
    authenticate authenticated authentication backoff bad be been body but by bye can cannot capability certificate chat \
    check client closed command comments commits completed completions connect connected connection connections content \
    credentials data date denied did disabled does done error events examine exceeded exist exists expired failed fetch \
    flags folder for found from get github gmail has have header history id idle imap imap4rev1 imap4rev2 in inbox internaldate \
    invalid is issues it its labels later limit list login logout mail mailbox many me message messages microsoft \
    milliseconds model no noop not notifications of ok on only open or page per please post profile pulls quota rate read ready \
    recent refused repos request reviews runs search select sent server service set since size specified status such \
    suggested that the this throttled time tls to token too try uid uidnext uidvalidity unavailable unknown user users \
    v1 v3 valid version was with within you your";

tokio::task_local! {
    static OPEN: RefCell<Transcript>;
}

#[derive(Default)]
pub struct Transcript {
    lines: Vec<String>,
    /// In lower case.
    withheld: HashSet<String>,
}

/// Does some work, and takes down what its own task exchanges meanwhile.
pub async fn of<T>(work: impl Future<Output = T>) -> (T, Transcript) {
    OPEN.scope(RefCell::default(), async { (work.await, OPEN.with(RefCell::take)) }).await
}

/// Hands over the transcript, if one is being taken.
pub fn note(write: impl FnOnce(&mut Transcript)) {
    OPEN.try_with(|open| write(&mut open.borrow_mut())).ok();
}

impl Transcript {
    /// Of a long exchange it keeps the start and the end.
    pub fn add(&mut self, line: &str) {
        quoted(line).for_each(|name| self.withhold(name));
        if self.lines.len() >= MOST_LINES {
            self.lines.remove(MOST_LINES / 2);
        }
        self.lines.push(line[..line.floor_char_boundary(LINE_CHARS)].into());
    }

    /// None of its words will be shown, wherever they turn up.
    pub fn withhold(&mut self, text: &str) {
        // A short number says nothing, and is also a status or a count.
        let telling =
            pieces(text).filter(|it| it.len() > 3 || !it.bytes().all(|it| it.is_ascii_digit()));
        self.withheld.extend(telling.map(str::to_lowercase));
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    pub fn lines(&self) -> impl Iterator<Item = String> {
        self.lines.iter().map(|line| self.scrubbed(line))
    }

    /// Each word that may not be shown becomes `…`.
    pub fn scrubbed(&self, text: &str) -> String {
        let is_gap = |it: char| it.is_whitespace() || "()[]{},;<>/?&`".contains(it);
        let unquoted = text
            .split('"')
            .enumerate()
            .map(|(at, it)| if at % 2 == 0 || is_common(it) { it } else { "…" });
        let mut shown = String::new();
        for piece in Vec::from_iter(unquoted).join("\"").split_inclusive(is_gap) {
            let word = piece.trim_end_matches(is_gap).trim_end_matches(['.', ':', '!']);
            shown += if self.may_show(word.trim_matches('"')) { word } else { "…" };
            shown += &piece[word.len()..];
        }
        shown
    }

    fn may_show(&self, word: &str) -> bool {
        let is_all = |text: &str, of: fn(&u8) -> bool, signs: &str| {
            text.bytes().all(|it| of(&it) || signs.as_bytes().contains(&it))
        };
        let rest = word.trim_start_matches('\\').get(1..).unwrap_or("@");
        let has_shape = is_all(word, u8::is_ascii_alphabetic, "\\'")
            && is_all(rest, u8::is_ascii_lowercase, "'")
            || is_all(word, |it| it.is_ascii_uppercase() || it.is_ascii_digit(), "=.+-*:")
                && word.matches(['.', ':']).count() < 2
                && !(word.starts_with('+') && word.len() > 5)
            || word.starts_with('t') && is_all(rest, u8::is_ascii_digit, "");
        let is_free =
            |piece: &str| is_common(piece) || !self.withheld.contains(&piece.to_lowercase());
        matches!(word, "" | "…")
            || is_common(word)
            || word.len() <= 30 && has_shape && pieces(word).all(is_free)
    }
}

fn is_common(word: &str) -> bool {
    word.len() < 2
        || COMMON_WORDS.split_whitespace().any(|common| common.eq_ignore_ascii_case(word))
}

fn pieces(text: &str) -> impl Iterator<Item = &str> {
    text.split(|it: char| !it.is_alphanumeric()).filter(|piece| !piece.is_empty())
}

fn quoted(text: &str) -> impl Iterator<Item = &str> {
    text.split('"').skip(1).step_by(2)
}
