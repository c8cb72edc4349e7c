//! The text form of a page, framed so that it cannot be forged.
//!
//! Every line that came from outside starts with `>`, and none of ours does. Unlike a closing tag, that
//! cannot be imitated from within, and needs no secret.

use std::{collections::BTreeMap, fmt};

use jiff::{Timestamp, tz::TimeZone};
use tidings_core::{Priority, text};
use tidings_store::PartOutline;

use super::{Page, Quoted, Shown, page::View};

/// A search shows a shorter text whole.
const SHORT_CHARS: usize = 400;

/// A time as a heading has it.
pub(crate) fn when(time: Timestamp, zone: &TimeZone) -> impl fmt::Display {
    zone.to_datetime(time).strftime("%a %Y-%m-%d %H:%M")
}

impl fmt::Display for Page {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (messages, zone) = (&self.messages, self.now.time_zone());
        if messages.is_empty() {
            writeln!(f, "No messages.")?;
        } else {
            writeln!(f, "{} Every line of theirs starts with \">\".", self.warning)?;
            self.history.iter().try_for_each(|turn| write!(f, "\n{turn}"))?;
            let count = text::count(messages.len() as u64, "message");
            writeln!(
                f,
                "\n## {count}, as of {} {}",
                when(self.now.timestamp(), zone),
                self.now.strftime("%:z")
            )?;
            let names_source = messages.iter().any(|message| message.source != messages[0].source);
            for (index, message) in messages.iter().enumerate() {
                let previous = messages[..index].last().filter(|_| self.view == View::Thread);
                write!(
                    f,
                    "\n{}",
                    Framed { message, previous, names_source, zone, view: self.view }
                )?;
            }
            self.blocks.iter().try_for_each(|block| write!(f, "\n{block}"))?;
            writeln!(f, "\n{}", self.trailer())?;
        }
        if messages.iter().any(|message| message.folded) {
            writeln!(
                f,
                "Repeated text and long links are folded; get_message original=true has them."
            )?;
        }
        if let Some(receipt) = &self.receipt {
            writeln!(f, "Leased. When done, acknowledge receipt={receipt}")?;
        }
        self.notices.iter().try_for_each(|notice| writeln!(f, "Notice: {notice}"))
    }
}

impl Page {
    fn trailer(&self) -> String {
        let mut by_source: BTreeMap<&str, usize> = BTreeMap::new();
        for message in &self.messages {
            *by_source.entry(&message.source).or_default() += 1;
        }
        let counts: Vec<String> =
            by_source.iter().map(|(source, count)| format!("{source}: {count}")).collect();
        let seqs = || self.messages.iter().map(|message| message.seq);
        let oldest = if self.is_newest_first { seqs().next_back() } else { seqs().min() };
        let (oldest, newest) = (oldest.unwrap_or(0), seqs().max().unwrap_or(0));
        format!(
            "From {}. oldest_seq={oldest} newest_seq={newest} remaining={}",
            counts.join(", "),
            self.remaining
        )
    }
}

/// One message in the text form.
pub(super) struct Framed<'a> {
    pub message: &'a Shown,
    /// The one above it in its thread, whose subject it need not repeat.
    pub previous: Option<&'a Shown>,
    pub names_source: bool,
    pub zone: &'a TimeZone,
    pub view: View,
}

impl fmt::Display for Framed<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { message, view, .. } = *self;
        let Shown { seq, snippet, matched_part, .. } = message;
        self.own_line(f)?;
        let body = message.body();
        let is_folded_away = |passage: &String| {
            message.folded && !text::one_line(&body).contains(passage.trim_matches(['…', ' ']))
        };
        let is_cut_to_passage = view == View::Passages
            && (matched_part.is_some()
                || snippet.as_ref().is_some_and(is_folded_away)
                || body.chars().nth(SHORT_CHARS).is_some());
        let shows_body = view != View::Summaries && !is_cut_to_passage;
        let lines = [message.title(self.previous, shows_body), message.facts(self.previous, view)];
        lines.iter().filter(|line| !line.is_empty()).try_for_each(|line| Quoted(line).fmt(f))?;

        if shows_body {
            Quoted(body.trim_end()).fmt(f)?;
        } else if let Some(snippet) = snippet.clone().or_else(|| message.opening()) {
            matched_part.iter().try_for_each(|part| writeln!(f, "[matched in part {part}]"))?;
            Quoted(&snippet).fmt(f)?;
        }
        message.parts.iter().try_for_each(|part| self.part(part, f))?;
        if is_cut_to_passage {
            return writeln!(f, "[get_message seq={seq} has all of it]");
        }
        if message.condensed {
            writeln!(
                f,
                "[condensed by a model: get_message seq={seq} original=true has it whole]"
            )?;
        }
        match (message.truncated, message.next_offset) {
            (true, Some(offset)) => {
                let part = message.part.map(|part| format!(" part={part}")).unwrap_or_default();
                let original = if view == View::Original { " original=true" } else { "" };
                writeln!(
                    f,
                    "[truncated: get_message seq={seq}{part}{original} offset={offset} has more]"
                )
            }
            (true, None) => writeln!(f, "[truncated: a larger max_tokens shows all of it]"),
            (false, _) => Ok(()),
        }
    }
}

impl Framed<'_> {
    fn own_line(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Shown { seq, source, revision, timestamp, priority, marks, .. } = self.message;
        write!(f, "### seq {seq}, ")?;
        if self.names_source {
            write!(f, "{source}, ")?;
        }
        write!(f, "{}", when(*timestamp, self.zone))?;
        if *revision > 1 {
            write!(f, ", revision {revision}")?;
        }
        if *priority != Priority::Normal {
            write!(f, ", {} priority", priority.as_str())?;
        }
        let is_plain_below =
            |mark: &&&str| **mark == super::heading::HAS_PARTS && self.view != View::Summaries;
        marks
            .iter()
            .filter(|mark| !is_plain_below(mark))
            .try_for_each(|mark| write!(f, ", {mark}"))?;
        writeln!(f)
    }

    fn part(&self, outline: &PartOutline, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let PartOutline { part, name, bytes, characters, problem, text, .. } = outline;
        let text = if self.view == View::Passages { "" } else { text };
        write!(f, "[part {part}, {bytes} bytes")?;
        if (text.chars().count() as u64) < *characters && self.message.part.is_none() {
            write!(
                f,
                ": get_message seq={} part={part} has its {characters} characters",
                self.message.seq
            )?;
        }
        let problem = problem.as_ref().map(|problem| format!(": {problem}")).unwrap_or_default();
        write!(f, "]\n{}", Quoted(format!("{name}{problem}\n{text}").trim_end()))
    }
}
