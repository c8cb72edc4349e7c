//! Reading what came attached to messages.

use tidings_store::{Message, PartOutline};

use super::{Budget, Inbox, Operator, Page, cost_in_reply, fit};
use crate::{
    Engine, Error, Result,
    files::{Reading, TIME_FOR_ONE},
};

/// Of a scan.
const PAGES_SHOWN: usize = 5;

impl Inbox {
    /// A message, once its parts have been read or waited for.
    pub(super) async fn with_parts(&self, seq: i64) -> Result<Message> {
        let message = self.message(seq).await?;
        match self.engine.await_message(&message.source, seq).await? {
            true => self.message(seq).await,
            false => Ok(message),
        }
    }

    /// The text of a PDF or an Office file.
    pub async fn read_document(&self, bytes: &[u8]) -> Reading {
        self.engine.read_document(bytes, TIME_FOR_ONE).await
    }

    /// The message, with a part's text in place of its own, from `offset` on.
    pub(super) async fn part_page(
        &self,
        message: Message,
        number: u32,
        offset: usize,
        budget: Budget,
    ) -> Result<Page> {
        let (seq, mut message) = (message.seq, message.original());
        index(&message, number)?;
        let text = self.engine.store.part_text(seq, number).await?;
        message.parts.retain(|part| part.part == number);
        message.parts.iter_mut().for_each(|part| part.text.clear());
        let has_pictures =
            |part: &PartOutline| part.media_type.starts_with("image/") || part.problem.is_some();
        let file = match message.parts.iter().any(has_pictures) && offset == 0 {
            true => self.engine.files_of(seq).await?.into_iter().nth(number as usize - 1),
            false => None,
        };
        message.content = text;
        let mut page = budget.page(vec![message], offset, 0);
        page.messages.iter_mut().for_each(|shown| shown.part = Some(number));
        if let Some(file) = file {
            let pictures = self.engine.pictures_in(file.bytes).await.into_iter();
            page.images = pictures.map(|(_, image)| image).take(PAGES_SHOWN).collect();
        }
        Ok(page)
    }
}

impl Operator {
    /// A part as it was sent.
    pub async fn part_bytes(&self, seq: i64, number: u32) -> Result<Vec<u8>> {
        let message = self.with_parts(seq).await?;
        self.check_reveals_nothing(&message).await?;
        let index = index(&message, number)?;
        let file = self.engine.files_of(seq).await?.into_iter().nth(index);
        let kept = file.filter(|file| file.part.handle.is_none() || file.part.file.is_some());
        kept.map(|file| file.bytes).ok_or_else(|| {
            Error::NotFound(format!("the file of part {number} of message {seq} is not kept"))
        })
    }

    /// A part's whole text. It is for a person, who has no budget.
    pub async fn whole_part(&self, seq: i64, number: u32) -> Result<Page> {
        self.part_page(self.with_parts(seq).await?, number, 0, Budget::unlimited(self.engine.now()))
            .await
    }
}

fn index(Message { seq, parts, .. }: &Message, number: u32) -> Result<usize> {
    let missing = || {
        Error::NotFound(format!(
            "message {seq} has no part {number}; it has {}, counted from 1",
            parts.len()
        ))
    };
    parts.iter().position(|part| part.part == number).ok_or_else(missing)
}

impl Engine {
    /// Gives a page's parts more of their text. Each has an equal share of the room, and what a short one
    /// leaves goes to the others.
    pub(crate) async fn fill_parts(&self, page: &mut Page) -> Result<()> {
        let mut cut = Vec::new();
        for message in &mut page.messages {
            let seq = message.seq;
            cut.extend(
                message
                    .parts
                    .iter_mut()
                    .filter(|part| (part.text.chars().count() as u64) < part.characters)
                    .map(|part| (seq, part)),
            );
        }
        cut.sort_by_key(|(_, part)| part.characters);
        for (left, (seq, part)) in (1..=cut.len()).rev().zip(cut) {
            let text = self.store.part_text(seq, part.part).await?;
            let (paid, share) = (cost_in_reply(&part.text), page.room / left);
            let fitting = fit(&text, paid + share);
            if fitting.len() > part.text.len() {
                page.room = page.room.saturating_sub(cost_in_reply(fitting).saturating_sub(paid));
                fitting.clone_into(&mut part.text);
            }
        }
        Ok(())
    }
}
