//! Cuts a reply to the tokens that its reader has room for.

use std::collections::HashSet;

use jiff::ZonedDateTime;
use tidings_core::{Metadata, text};
use tidings_store::{Message, Query};

use super::{
    Page, Shown, estimate_tokens,
    framing::Framed,
    heading,
    page::{View, WARNING},
};
use crate::{Result, attached};

/// The warning, the heading and the trailer, in either form.
const FRAME_TOKENS: usize = 170;
/// For the passage of a part, which is found once the page is made.
const PASSAGE_TOKENS: usize = 90;

/// What a door knows of how its reader gets a page.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Outlet {
    pub(crate) most_lines: usize,
    /// Whether the JSON form is not given, and so need not fit.
    pub(crate) is_text_only: bool,
}

impl Default for Outlet {
    fn default() -> Self {
        Self { most_lines: usize::MAX, is_text_only: false }
    }
}

/// The room in one reply, and the notices that have taken theirs.
#[derive(Debug, Clone)]
pub(crate) struct Budget {
    tokens: usize,
    outlet: Outlet,
    notices: Vec<String>,
    view: View,
    query: Option<Query>,
    /// What is kept free for the earlier turns of each reply.
    for_history: usize,
    now: ZonedDateTime,
}

impl Budget {
    /// Notices are kept, in order, while they take no more than a quarter of the room.
    pub(crate) fn new(
        max_tokens: Option<i64>,
        mut notices: Vec<String>,
        outlet: Outlet,
        now: ZonedDateTime,
    ) -> Result<Self> {
        let tokens = super::max_tokens(max_tokens)?;
        let mut spent = 0;
        notices.retain(|notice| {
            let cost = estimate_tokens(notice) + 8;
            let fits = spent + cost <= tokens / 4;
            spent += if fits { cost } else { 0 };
            fits
        });
        Ok(Self { tokens: tokens - FRAME_TOKENS - spent, outlet, notices, ..Self::unlimited(now) })
    }

    pub(super) fn unlimited(now: ZonedDateTime) -> Self {
        Self {
            tokens: usize::MAX,
            outlet: Outlet::default(),
            notices: Vec::new(),
            view: View::Whole,
            query: None,
            for_history: 0,
            now,
        }
    }

    pub(super) fn showing(self, view: View) -> Self {
        Self { view, ..self }
    }

    pub(super) fn summaries_if(self, is_asked: Option<bool>) -> Self {
        if is_asked == Some(true) { self.showing(View::Summaries) } else { self }
    }

    pub(super) fn searching(self, query: Query) -> Self {
        let view = if self.view == View::Summaries { self.view } else { View::Passages };
        Self { query: Some(query), view, ..self }
    }

    pub(crate) fn leaving_for_history(self, for_history: usize) -> Self {
        Self { for_history, ..self }
    }

    /// Keeps room for a notice that can only be written once the page is made.
    pub(super) fn less(self, tokens: usize) -> Self {
        Self { tokens: self.tokens.saturating_sub(tokens).max(self.tokens / 2), ..self }
    }

    /// With one more notice, which matters more than the room that it takes.
    pub(crate) fn noting(mut self, notice: String) -> Self {
        self.tokens -= estimate_tokens(&notice) + 8;
        self.notices.push(notice);
        self
    }

    /// Takes messages while they fit whole. The first is always taken, to be cut if need be.
    pub(crate) fn fits(&self) -> impl FnMut(&Message) -> bool + Clone + Send + Sync + 'static {
        let budget = self.clone();
        let (mut spent, mut blocks, mut threads) = (0, HashSet::new(), HashSet::new());
        move |message| {
            let first = spent == 0;
            if spent > budget.tokens {
                return false;
            }
            if budget.view == View::Whole && least_cost(message.text()) > budget.tokens {
                spent = usize::MAX;
                return first;
            }
            let labels = attached::labels(&message.source, &message.metadata)
                .filter(|_| budget.view != View::Summaries);
            spent += attached::RESERVED_TOKENS
                * labels.filter(|&label| blocks.insert(label.to_owned())).count();
            let shown = budget.show(message.clone());
            if budget.for_history > 0
                && threads.insert(message.thread.clone())
                && shown.is_a_reply()
            {
                spent += budget.for_history;
            }
            if budget.query.is_some() && !message.parts.is_empty() {
                spent += PASSAGE_TOKENS;
            }
            spent += budget.cost(&shown);
            first || spent <= budget.tokens
        }
    }

    /// Makes the page of what [`Budget::fits`] took. The content starts `offset` characters in.
    pub(crate) fn page(self, messages: Vec<Message>, offset: usize, remaining: u64) -> Page {
        let mut messages: Vec<Shown> =
            messages.into_iter().map(|message| self.show(message)).collect();
        if let [only] = messages.as_mut_slice() {
            only.content.drain(..char_start(&only.content, offset));
        }
        let mut spent = messages.iter().map(|message| self.cost(message)).sum();
        if let [only] = messages.as_mut_slice()
            && spent > self.tokens
        {
            self.cut(only, offset);
            spent = self.cost(only);
        }
        let room = self.tokens.saturating_sub(spent);
        let Self { notices, now, view, .. } = self;
        Page {
            warning: WARNING,
            messages,
            remaining,
            receipt: None,
            notices,
            blocks: Vec::new(),
            history: Vec::new(),
            images: Vec::new(),
            room,
            now,
            view,
            is_newest_first: false,
        }
    }

    fn show(&self, message: Message) -> Shown {
        let in_text = |text: &str| {
            self.query.as_ref()?.passage(heading::body(
                &message.record_type,
                text,
                &message.metadata,
            ))
        };
        // What is folded is in another message too, which is the better one to show it.
        let passage = in_text(message.text()).or_else(|| in_text(&message.content));
        let shown = Shown { snippet: passage.map(|it| it.text), ..Shown::from(message) };
        if self.view != View::Summaries {
            return shown;
        }
        Shown {
            snippet: shown.snippet.clone().or_else(|| shown.opening()),
            content: String::new(),
            metadata: Metadata::new(),
            thread: None,
            parts: Vec::new(),
            condensed: false,
            folded: false,
            ..shown
        }
    }

    /// The dearest of its forms and its share of the lines, with its share of the trailer.
    fn cost(&self, message: &Shown) -> usize {
        let least = least_cost(&message.content);
        if least > self.tokens && !(self.view == View::Passages && self.outlet.is_text_only) {
            return least;
        }
        let json = match self.outlet.is_text_only {
            true => 0,
            false => {
                serde_json::to_string(message).map_or(usize::MAX / 2, |json| estimate_tokens(&json))
            }
        };
        let text = Framed {
            message,
            previous: None,
            names_source: true,
            zone: self.now.time_zone(),
            view: self.view,
        }
        .to_string();
        let lines =
            (text.lines().count() + 1).saturating_mul(self.tokens).div_ceil(self.outlet.most_lines);
        json.max(lines).max(estimate_tokens(&text) + estimate_tokens(&message.source)) + 2
    }

    fn cut(&self, message: &mut Shown, offset: usize) {
        let content = std::mem::take(&mut message.content);
        (message.truncated, message.next_offset) = (true, Some(offset + content.len()));
        // The rest gives way until the content has a quarter of the room, so that paging moves on.
        let crowded = |message: &Shown| self.cost(message) > self.tokens * 3 / 4;
        if crowded(message) {
            message.parts.iter_mut().for_each(|part| part.text.clear());
        }
        if crowded(message) {
            (message.metadata, message.thread, message.parts, message.snippet) = Default::default();
        }
        for most in [100, 20, 4] {
            if crowded(message) {
                for field in [&mut message.summary, &mut message.record_type, &mut message.id] {
                    *field = text::shorten(field, most).into_owned();
                }
            }
        }
        let length = content.chars().count();
        let (mut fitting, mut too_many) = (length.min(1), length.min(self.tokens * 4) + 1);
        while too_many - fitting > 1 {
            let middle = fitting.midpoint(too_many);
            content[..char_start(&content, middle)].clone_into(&mut message.content);
            *if self.cost(message) <= self.tokens { &mut fitting } else { &mut too_many } = middle;
        }
        content[..char_start(&content, fitting)].clone_into(&mut message.content);
        message.next_offset = (fitting < length).then_some(offset + fitting);
    }
}

/// Copying and counting megabytes would only show what their length does.
fn least_cost(text: &str) -> usize {
    text.len() / 4
}

fn char_start(text: &str, chars: usize) -> usize {
    text.char_indices().nth(chars).map_or(text.len(), |(at, _)| at)
}
