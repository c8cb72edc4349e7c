//! The lines by which a mail program opens a quote: who wrote it, and when.
//!
//! They are known by their shape and by the sender whom they name, so mostly in any language.

use std::{collections::BTreeSet, ops::Range, sync::LazyLock};

use regex::Regex;

use super::{Earlier, Line, pattern};

const MOST_INTROS: usize = 200;
const LINE_BYTES: usize = 600;
/// Besides the sender and the numbers, as in "On Monday, May at PM wrote".
const MOST_WORDS: usize = 9;

static WROTE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"wrote|writes|schrieb|écrit|escribió|scritto|escreveu|schreef|skrev|kirjoitti|napisa|napsal|írta|yazdı|писа|пишет|έγραψε|כתב|كتب|写道|寫道|書きました|작성|đã viết|menulis",
    )
});
static YEAR: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?:19|20)[0-9]{2}|[0-9]{1,2}[./-][0-9]{1,2}[./-][0-9]{2}"));
static FIELD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^\*?[^\s:：0-9][^:：0-9]{0,20}[:：]\*?(?:[^/]|$)"));
static RULE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:[_=-]{8,}|-{2,}[^-]{4,40}-{2,})$"));
static SENTENCE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^[^0-9<]*[.!?] +(?-i:\p{Lu})[^0-9<]*[0-9]"));
static FORWARD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^(?:\[Attached mail\]|-+ ?(?:forwarded|weitergeleitet|(?:message|mensaje|mensagem|messaggio) (?:transf|reenv|encam|inolt)|doorgestuurd|пересла|пересыла|転送|转发).*",
        r"|(?:begin forwarded|anfang der weitergeleiteten|début du message|inicio del mensaje reenviado|inizio messaggio inoltrato|begin doorgestuurd).*:)$"
    ))
});

pub(super) struct Intro {
    pub lines: Range<usize>,
    /// Whether it names the sender of an earlier mail of the thread.
    pub names_a_sender: bool,
}

/// The sender of a mail, in lower case.
pub(super) struct Sender {
    address: String,
    /// The words of the name, or else of the address.
    names: Vec<String>,
}

impl Sender {
    pub(super) fn of(from: &str) -> Self {
        let from = from.to_lowercase();
        let (name, address) = from.rsplit_once('<').unwrap_or(("", &from));
        let name = Some(name).filter(|it| !it.trim().is_empty() && !it.contains('@'));
        let names = words(name.or(address.split('@').next()).unwrap_or_default());
        let names = names.filter(|word| word.len() > 1).map(Into::into).collect();
        Self { address: address.trim_end_matches('>').trim().into(), names }
    }

    /// These take text in lower case.
    pub(super) fn is_called_in(&self, text: &str) -> bool {
        let text = self.without_address(text);
        words(&text).any(|word| self.is_called(word))
    }

    /// Whether a line is their name, with no more than a title or a firm set off from it.
    pub(super) fn signs(&self, line: &str) -> bool {
        let name = line.split(['|', ',', '(', '/']).next().unwrap_or_default();
        let others = words(name).filter(|word| word.len() > 3 && !self.is_called(word)).count();
        self.is_called_in(name) && (others == 0 || others == 1 && !name.contains([':', '-', '–']))
    }

    fn is_called(&self, word: &str) -> bool {
        self.names.iter().any(|name| word == name || !name.is_ascii() && word.contains(name))
    }

    fn is_addressed_in(&self, text: &str) -> bool {
        self.address.contains('@') && text.contains(&self.address)
    }

    fn without_address(&self, text: &str) -> String {
        if self.address.is_empty() { text.into() } else { text.replace(&self.address, " ") }
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|it: char| !it.is_alphanumeric()).filter(|word| !word.is_empty())
}

pub(super) fn opens_a_forward(line: &str) -> bool {
    line.len() <= LINE_BYTES && FORWARD.is_match(line)
}

/// In order.
pub(super) fn find(lines: &[Line], thread: &[&Earlier]) -> Vec<Intro> {
    let senders = Vec::from_iter(thread.iter().map(|mail| Sender::of(&mail.from)));
    let (mut intros, mut free, mut at) = (Vec::new(), 0, 0);
    let mut opened = BTreeSet::new();
    while at < lines.len() && intros.len() < MOST_INTROS {
        let found = header(lines, at, &senders).or_else(|| {
            let length =
                senders.iter().find_map(|sender| attribution(&lines[free..=at], sender))?;
            let start = at + 1 - length;
            // Once a quote has been opened, what stands between its pieces is an answer, whatever it looks like.
            let (depth, below) =
                (lines[at].depth, lines[at + 1..].iter().find(|line| !line.is_blank()));
            let is_answer = below.is_some_and(|line| line.depth > depth)
                && (opened.contains(&depth)
                    || lines[..start].iter().any(|line| line.depth > depth));
            opened.insert(depth);
            let is_wrapped = !lines[at].text.ends_with([':', '：'])
                && lines.get(at + 1).is_some_and(is_only_the_verb);
            let end = at + 1 + usize::from(is_wrapped);
            (!is_answer).then_some(Intro { lines: start..end, names_a_sender: true })
        });
        at = found.as_ref().map_or(at + 1, |intro| intro.lines.end);
        if let Some(mut intro) = found {
            let above = lines[free..intro.lines.start]
                .iter()
                .rposition(|line| !line.is_blank())
                .map(|at| free + at);
            let rule = above
                .filter(|&at| RULE.is_match(lines[at].text) && !opens_a_forward(lines[at].text));
            (intro.lines.start, free) = (rule.unwrap_or(intro.lines.start), at);
            intros.push(intro);
        }
    }
    intros
}

fn is_only_the_verb(line: &Line) -> bool {
    line.text.ends_with([':', '：']) && words(line.text).count() <= 2 && WROTE.is_match(line.text)
}

/// Lines of `Name: value` from `start` on, with a date and a sender among them.
fn header(lines: &[Line], start: usize, senders: &[Sender]) -> Option<Intro> {
    let is_field = |line: &Line| line.text.len() <= 8 * LINE_BYTES && FIELD.is_match(line.text);
    let is_sender = |line: &Line| {
        let text = line.text.to_lowercase();
        senders.iter().any(|it| it.is_addressed_in(&text) || it.is_called_in(&text))
    };
    let first =
        Some(&lines[start]).filter(|line| line.text.contains([':', '：']) && is_field(line))?;
    let block = lines[start..]
        .iter()
        .take(12)
        .take_while(|line| !line.is_blank() && line.depth == first.depth);
    // A list of addresses may be wrapped.
    let block = Vec::from_iter(block.take_while(|line| is_field(line) || line.text.contains('@')));
    let block = &block[..=block.iter().rposition(|line| is_field(line))?];
    // A writer's own "Note: …" may stand right above it.
    let is_marked = |line: &Line| line.text.contains('@') || is_sender(line);
    let opens = is_marked(first)
        && first.text.split_whitespace().count() <= 10
        && !first.text.ends_with(['.', '?', '!'])
        || lines[..start].last().is_none_or(|above| above.is_blank() || RULE.is_match(above.text))
            && block[1..].iter().any(|it| is_marked(it))
            && first.text.to_lowercase().starts_with("subject:");
    let is_dated = block
        .iter()
        .any(|line| YEAR.is_match(line.text) && line.text.matches([':', '：']).count() > 1);
    let fields = block.iter().filter(|line| is_field(line)).count();
    (opens && is_dated && (3..=7).contains(&fields)).then(|| Intro {
        lines: start..start + block.len(),
        names_a_sender: block.iter().any(|line| is_sender(line)),
    })
}

/// How many of the last lines say that this sender wrote what follows. It takes no more than it needs,
/// since a writer's own words may stand right above.
fn attribution(lines: &[Line], sender: &Sender) -> Option<usize> {
    let (last, mut above) = lines.split_last()?;
    if last.text.len() > LINE_BYTES || !last.text.ends_with([':', '：', '>', ')']) {
        return None;
    }
    let mut text = last.text.to_owned();
    while let Some((line, rest)) = above.split_last().filter(|_| lines.len() - above.len() < 3) {
        let lower = text.to_lowercase();
        let begins_above = !sender.is_called_in(&lower)
            && (!sender.is_addressed_in(&lower)
                || !YEAR.is_match(&text)
                    && (line.text.ends_with('<')
                        || sender.is_called_in(&line.text.to_lowercase())));
        if !begins_above
            || line.is_blank()
            || line.depth != last.depth
            || line.text.len() > LINE_BYTES
            || line.text.ends_with(['.', '!', '?'])
        {
            break;
        }
        (text, above) = (format!("{} {text}", line.text), rest);
    }

    let lower = text.to_lowercase();
    let rest = sender.without_address(&lower);
    let others = words(&rest)
        .filter(|word| !word.contains(char::is_numeric) && !sender.is_called(word))
        .count();
    let has_time = text.contains(|it: char| it.is_ascii_digit());
    let fits = match (
        sender.is_addressed_in(&lower),
        sender.is_called_in(&lower),
        WROTE.is_match(&text),
        YEAR.is_match(&rest),
    ) {
        (true, _, true, true) | (_, true, true, true) => others <= MOST_WORDS,
        (true, _, false, true) => {
            others <= MOST_WORDS && lower.contains(&format!("{}>", sender.address)) || others <= 2
        }
        (true, _, true, false) | (_, true, true, false) => others <= if has_time { 5 } else { 1 },
        _ => false,
    };
    (fits && !SENTENCE.is_match(&text)).then_some(lines.len() - above.len())
}
