//! A mail as its new words: what earlier mail already says is folded to a marker.
//!
//! Text is folded only if it is set as a quote or a signature, and an earlier mail has it word for word.
//! So a mistake about a mail's structure costs tokens, and no text.

mod footers;
mod intros;
mod known;
mod links;

use std::ops::Range;

pub use self::known::Earlier;
use self::{intros::Intro, known::Letters};
use crate::{mail::Subject, pattern};

/// The rest of a longer body is left as it is.
pub const FOLDED_CHARS: usize = 100_000;
/// How much of its start and of its end a quote's last paragraph keeps if an answer follows it.
const CUE_CHARS: usize = 40;

pub struct Mail<'a> {
    pub subject: &'a str,
    pub from: &'a str,
    /// Whether a program sent it.
    pub is_bulk: bool,
    pub body: &'a str,
}

struct Line<'a> {
    written: &'a str,
    /// How many marks of a quote open it.
    depth: usize,
    /// Without those.
    text: &'a str,
    folded: Option<Folded>,
}

#[derive(Clone, Copy, PartialEq)]
enum Folded {
    Quote,
    Footer,
}

impl<'a> Line<'a> {
    fn of(written: &'a str) -> Self {
        let text = written.trim_start_matches(|it: char| it == '>' || it.is_whitespace());
        let depth = written[..written.len() - text.len()].matches('>').count();
        Self { written, depth, text: text.trim_end(), folded: None }
    }

    fn is_blank(&self) -> bool {
        self.text.is_empty()
    }
}

/// The body, given the earlier mail of its thread and of its sender. `None` if nothing of it is folded.
pub fn fold(mail: &Mail, thread: &[&Earlier], by_sender: &[&Earlier]) -> Option<String> {
    let cut = mail.body.char_indices().nth(FOLDED_CHARS).map(|(at, _)| at);
    let (body, rest) = mail
        .body
        .split_at(cut.map_or(mail.body.len(), |at| mail.body[..at].rfind('\n').unwrap_or(0)));
    let mut lines = Vec::from_iter(body.lines().map(Line::of));
    let intros = intros::find(&lines, thread);
    // From here on a quote has no marks, as Outlook writes it.
    let is_unmarked = |intro: &&Intro| {
        let next = lines[intro.lines.end..].iter().find(|line| !line.is_blank());
        // Below a bare "… wrote:", marks that come later show that what came first was an answer.
        let end = intros
            .iter()
            .map(|it| it.lines.start)
            .find(|&start| start >= intro.lines.end && lines[start].depth == 0)
            .unwrap_or(lines.len());
        let is_answered =
            intro.lines.len() < 3 && lines[intro.lines.end..end].iter().any(|line| line.depth > 0);
        lines[intro.lines.start].depth == 0
            && next.is_some_and(|line| line.depth == 0)
            && !is_answered
    };
    let unmarked = intros.iter().find(is_unmarked).map_or(lines.len(), |intro| intro.lines.start);
    let forwarded = lines[..unmarked]
        .iter()
        .position(|line| line.depth == 0 && intros::opens_a_forward(line.text));

    if !Subject::of(mail.subject).is_forward {
        let own = forwarded.unwrap_or(lines.len());
        fold_quotes(&mut lines[..own], &intros, unmarked, thread);
        if forwarded.is_none() && rest.is_empty() {
            footers::fold(&mut lines, &intros, unmarked, mail, by_sender);
        }
    }
    let text = links::shorten(&(set_out(&lines) + rest), mail.is_bulk);
    (text.trim_end().len() < mail.body.trim_end().len()).then_some(text)
}

fn fold_quotes(lines: &mut [Line], intros: &[Intro], unmarked: usize, thread: &[&Earlier]) {
    if thread.is_empty() {
        return;
    }
    let is_edge = |at| intros.iter().any(|intro| intro.lines.start == at || intro.lines.end == at);
    let mut quoted = paragraphs(lines, 0..lines.len(), is_edge);
    quoted.retain(|paragraph| lines[paragraph.start].depth > 0 || paragraph.start >= unmarked);
    let letters =
        Vec::from_iter(quoted.iter().map(|paragraph| Letters::of(&lines[paragraph.clone()])));
    for (paragraph, is_known) in quoted.into_iter().zip(known::find(&letters, thread)) {
        lines[paragraph]
            .iter_mut()
            .for_each(|line| line.folded = is_known.then_some(Folded::Quote));
    }
    for Intro { lines: own, .. } in intros.iter().rev().filter(|intro| intro.names_a_sender) {
        let next = lines.get(own.end..).and_then(|rest| rest.iter().find(|line| !line.is_blank()));
        if next.is_some_and(|line| line.folded.is_some()) {
            lines[own.clone()].iter_mut().for_each(|line| line.folded = Some(Folded::Quote));
        }
    }
}

/// The runs of lines that no blank one, change of depth or edge parts.
fn paragraphs(
    lines: &[Line],
    within: Range<usize>,
    is_edge: impl Fn(usize) -> bool,
) -> Vec<Range<usize>> {
    let mut found: Vec<Range<usize>> = Vec::new();
    for at in within.filter(|&at| !lines[at].is_blank()) {
        match found.last_mut() {
            Some(last)
                if last.end == at && lines[at - 1].depth == lines[at].depth && !is_edge(at) =>
            {
                last.end += 1
            }
            _ => found.push(at..at + 1),
        }
    }
    found
}

fn set_out(lines: &[Line]) -> String {
    let (mut shown, mut at): (Vec<String>, _) = (Vec::new(), 0);
    while let Some(line) = lines.get(at) {
        if line.folded.is_none() {
            shown.push(line.written.to_owned());
            at += 1;
            continue;
        }
        let length =
            lines[at..].iter().take_while(|it| it.folded.is_some() || it.is_blank()).count();
        let (run, next) = (&lines[at..at + length], lines.get(at + length));
        let has = |kind| run.iter().any(|line| line.folded == Some(kind));
        let marker = match (has(Folded::Footer), has(Folded::Quote)) {
            (true, true) => "[footer, quote]".into(),
            (true, false) => "[footer]".into(),
            _ if next.is_some_and(|answer| answer.depth == 0) => format!("[quote: {}]", cue(run)),
            _ => "[quote]".into(),
        };
        let is_spare =
            |line: &mut String| Line::of(line).is_blank() && (next.is_none() || line.contains('>'));
        while shown.pop_if(is_spare).is_some() {}
        shown.push(marker);
        at += length;
    }
    shown.join("\n")
}

/// Enough of a quote's last paragraph to tell what an answer below it answers.
fn cue(quote: &[Line]) -> String {
    let last = quote.rsplit(Line::is_blank).find(|lines| !lines.is_empty()).unwrap_or_default();
    let words = Vec::from_iter(last.iter().flat_map(|line| line.text.split_whitespace()));
    let fitting = |words: &mut dyn Iterator<Item = &&str>| {
        let mut length = 0;
        words
            .take_while(|word| {
                length += word.chars().count() + 1;
                length <= CUE_CHARS
            })
            .count()
    };
    let (start, end) = (fitting(&mut words.iter()), words.len() - fitting(&mut words.iter().rev()));
    if start + 1 >= end {
        words.join(" ")
    } else {
        [&words[..start], &["…"], &words[end..]].concat().join(" ")
    }
}
