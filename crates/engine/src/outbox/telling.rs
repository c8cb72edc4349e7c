//! Who hears of an entry. Each message has an id, so a crash repeats none.

use serde_json::json;
use tidings_core::{Record, actions::Action, chat::Channel, time};

use super::{
    asking::PATIENCE,
    entry::{Entry, Origin, State},
};
use crate::{Engine, Result, SourceSpec, news};

impl Engine {
    pub(super) async fn tell(&self, entry: &mut Entry, source: &SourceSpec) -> Result<()> {
        let Entry { row, facts } = &*entry;
        let (id, author, what) = (row.id, &facts.author, entry.shown().what());
        if facts.state.needs_a_person() {
            let headline = match facts.state {
                State::Unknown => format!("Nobody can tell whether {author} got through to {what}"),
                _ => format!("{author} asks to {what}"),
            };
            // Without the text, since those who read the built-in source may not see this one.
            let news = format!("{headline}\n`tidings approvals` shows it, as {id}.");
            self.announce_once(
                news::APPROVAL_WAITING,
                &id.to_string(),
                format!("action {id} {}", facts.since),
                news,
            )
            .await?;
        } else if facts.state == State::Failed
            || facts.state == State::Refused && facts.origin == Origin::JobReply
        {
            self.tell_of_trouble(entry, "was not done").await?;
        }
        // What the caller had as its result and cost nothing is not worth a message.
        let was_in_the_result =
            facts.decided_by.is_none() && time::between(row.created_at, facts.since) < PATIENCE;
        let has_left =
            matches!(facts.action, Action::Reply | Action::Send) && facts.state == State::Done;
        if facts.origin == Origin::Agent
            && facts.state != State::Waiting
            && (has_left || !was_in_the_result)
        {
            let metadata = json!({"approval_id": id, "author": author, "action": facts.action, "state": facts.state, "status": entry.result().status, "about_seq": row.seq});
            let content = format!(
                "Action {id} of {author}, to {what}, is {}\n{}",
                facts.state,
                facts.reason.as_deref().unwrap_or_default()
            );
            let record = Record {
                record_type: "action_outcome".into(),
                metadata: metadata.as_object().cloned().unwrap_or_default(),
                // Only what has gone wrong leaves an agent something to do.
                quiet: facts.state != State::Failed
                    || was_in_the_result
                    || source.channel == Channel::Live,
                immutable: true,
                ..Record::new(format!("action:{id}:{}", facts.state), content)
            };
            self.post(&source.name, record).await?;
        }
        entry.facts.is_told = true;
        Ok(())
    }

    /// The owner hears once of each trouble of an entry.
    pub(super) async fn tell_of_trouble(&self, entry: &Entry, trouble: &str) -> Result<()> {
        let Entry { row, facts } = entry;
        let news = format!(
            "Action {} of {}, to {}, {trouble}\n{}",
            row.id,
            facts.author,
            entry.shown().what(),
            facts.reason.as_deref().unwrap_or_default()
        );
        self.announce_once(
            news::ACTION_FAILURE,
            &row.source,
            format!("action {} {trouble}", row.id),
            news,
        )
        .await
    }
}
