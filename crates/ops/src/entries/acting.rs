//! Acting in the owner's name: the agent's tools, and the owner's outbox.

use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tidings_core::{actions::Action, text};
use tidings_engine::{
    Result,
    approvals::Edited,
    inbox::{Inbox, Operator},
    outbox::Outgoing,
};

use super::{
    decided::Decided,
    messages::{Latest, page_size},
};
use crate::{
    op::{
        Effect,
        Method::{Get, Post},
        Op,
    },
    outcome::{Outcome, told_as_displayed},
    words::{table, when},
};

pub(crate) fn ops() -> Vec<Op> {
    vec![
        Op::tool("draft", Effect::Acts, "Put an answer or a new mail in Drafts, for the owner to send.", |inbox: Inbox, write| async move { inbox.draft(write).await })
            .offered_for(|source| source.permits.is_on(Action::Draft)),
        Op::tool("send", Effect::Acts, "Answer a message where it came from, or send a new mail. If it is pending, do not send it again.", |inbox: Inbox, write| async move { inbox.send(write).await })
            .offered_for(|source| source.permits.sends()),
        Op::tool("mark_message", Effect::Acts, "File or flag a message at its service.", |inbox: Inbox, mark| async move { inbox.mark_message(mark).await })
            .offered_for(|source| source.permits.is_on(Action::Mark)),
        Op::operators("outbox", "List what agents have done in your name and what waits, newest first", list).route(Get, "/api/outbox").command("outbox [source]").by_a_person(),
        Op::operators("undo", "Put a mail back as it was before a mark in the outbox", undo).route(Post, "/api/outbox/{id}/undo").command("undo <id>").by_a_person().form(),
    ]
}

told_as_displayed!(Edited);

#[derive(Serialize, JsonSchema)]
struct Outbox {
    outbox: Vec<Outgoing>,
}

async fn list(operator: Operator, Latest { source, limit, before }: Latest) -> Result<Outbox> {
    Ok(Outbox {
        outbox: operator.outbox(source.as_deref(), before, page_size(limit, Latest::MOST)?).await?,
    })
}

impl Outcome for Outbox {
    fn text(&self, zone: &TimeZone) -> String {
        let row = |it: &Outgoing| {
            let state = it.reason.iter().fold(it.state.to_string(), |state, why| {
                format!("{state}: {}", text::shorten(why, 100))
            });
            let to = text::shorten(&it.recipients.join(", "), 60).into_owned();
            [
                it.id.to_string(),
                when(it.time, zone),
                it.via.clone(),
                it.what(),
                to,
                it.decided_by.clone().unwrap_or_default(),
                state,
            ]
        };
        table(
            ["ID", "TIME", "WHO", "WHAT", "TO", "DECIDED BY", "STATE"],
            self.outbox.iter().map(row),
            "No agent has asked to act. A source's `actions` let them.",
        )
    }
}

/// All that a person needs to answer for an action. What an agent or a stranger wrote is behind a bar.
pub(super) fn describe(action: &Outgoing, answered: Option<&str>, zone: &TimeZone) -> String {
    let Outgoing {
        id, via, time, reason, from, recipients, strangers, subject, text, quote, ..
    } = action;
    let marked =
        |it: &String| if strangers.contains(it) { format!("{it} (STRANGER)") } else { it.clone() };
    let to =
        Some(Vec::from_iter(recipients.iter().map(marked)).join(", ")).filter(|it| !it.is_empty());
    let mut lines = vec![format!("{id}: {via} asks to {} ({})", action.what(), when(*time, zone))];
    let facts = [("Waits since", reason), ("From", from), ("To", &to), ("Subject", subject)];
    lines.extend(
        facts.iter().filter_map(|(name, value)| {
            Some(format!("{name}: {}", text::one_line(value.as_ref()?)))
        }),
    );
    let about = quote
        .as_deref()
        .map(|quote| ("Sent below it", quote))
        .or(answered.map(|it| ("The message", it)));
    for (name, words) in text.as_deref().map(|text| ("Text", text)).into_iter().chain(about) {
        lines.push(format!("{name}:"));
        lines.extend(words.lines().map(|line| format!("  | {line}")));
    }
    lines.join("\n") + "\n"
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Undo {
    /// As `outbox` lists it.
    id: i64,
}

async fn undo(operator: Operator, Undo { id }: Undo) -> Result<Decided> {
    Ok(Decided::acting(operator.undo(id).await?, &format!("Action {id} is undone.")))
}
