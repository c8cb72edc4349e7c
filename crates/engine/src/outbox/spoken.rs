//! A chat's voice as its actions. Each piece of a text is a step.

use std::sync::Arc;

use async_trait::async_trait;
use tidings_core::{
    actions::{Action, Actions, Deed, Letter, Original, Step, Threshold, Undone},
    chat::{PLACE_KEY, Voice},
};

/// How many chat messages one text may take.
pub(crate) const MOST_PIECES: usize = 20;

pub(crate) struct Spoken(pub(crate) Arc<dyn Voice>);

#[async_trait]
impl Actions for Spoken {
    fn offers(&self) -> &'static [Action] {
        &[Action::Reply]
    }

    fn answer(&self, original: &Original, _: bool) -> Result<Letter, String> {
        let (conversation, place) = (original.fact("conversation_id"), original.fact(PLACE_KEY));
        if conversation.is_empty() || place.is_empty() {
            return Err("that message is from no conversation".into());
        }
        let subject = original.fact("conversation_title").into();
        Ok(Letter {
            to: vec![conversation.into()],
            place: place.into(),
            subject,
            ..Letter::default()
        })
    }

    fn steps(&self, deed: &Deed) -> Result<usize, String> {
        // One more, since a job's text that was cut may split anew.
        let pieces = self.0.split(&deed.letter().ok_or("a chat can only be answered")?.text).len();
        Some(pieces)
            .filter(|&it| it <= MOST_PIECES + 1)
            .ok_or_else(|| format!("it would take {pieces} messages; keep it to {MOST_PIECES}"))
    }

    async fn perform(&self, step: &Step<'_>, threshold: &dyn Threshold) -> Result<(), Undone> {
        if let Some(letter) = step.deed.letter()
            && let Some(piece) = self.0.split(&letter.text).get(step.number)
        {
            threshold.cross().await?;
            self.0.say(&letter.place, piece).await?;
        }
        Ok(())
    }
}
