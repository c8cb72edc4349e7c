//! Blocks that travel with records: stored with the commit, and delivered once with each batch.

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};
use tidings_core::{Metadata, Record, block::AttachedBlock, text};
use tidings_store::{Attachment, Block};

use crate::{
    Engine, Result,
    inbox::{Page, Quoted, cost_in_reply, fit},
};

/// The metadata key that lists the labels of a message's blocks.
const KEY: &str = "blocks";
/// The room that a batch keeps for each block. One may take more if the messages leave it.
pub(crate) const RESERVED_TOKENS: usize = 400;
const OUTLINE_TOKENS: usize = 40;

#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct ShownBlock {
    pub label: String,
    pub content: String,
    pub truncated: bool,
}

impl fmt::Display for ShownBlock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "### Block\n{}>\n{}", Quoted(&self.label), Quoted(&self.content))?;
        if self.truncated {
            writeln!(f, "[truncated: the block tool loads it whole]")
        } else {
            Ok(())
        }
    }
}

/// Cleans a kept record's blocks, and leaves their labels in its metadata.
pub(crate) fn take_from(record: &mut Record, source: &str) -> Vec<Attachment> {
    let blocks: Vec<_> = record.blocks.drain(..).map(|block| attachment(&block, source)).collect();
    if !blocks.is_empty() {
        let labels = blocks.iter().map(|attached| attached.block.label.as_str());
        record.metadata.insert(KEY.into(), labels.collect());
    }
    blocks
}

/// What agents call the block that a source knows by `id`.
pub fn block_label(source: &str, id: &str) -> String {
    format!("@{source}/{}", text::one_line(id))
}

fn attachment(block: &AttachedBlock, source: &str) -> Attachment {
    let mut settings =
        json!({"description": text::one_line(&block.description), "permission": block.permission});
    if let Some(schema) = &block.schema {
        settings["schema"] = schema.clone();
    }
    let stored = Block {
        label: block_label(source, &block.id),
        owner: format!("@{source}"),
        settings: settings.to_string(),
        content: Some(text::visible(&block.content).0.into_owned()),
    };
    Attachment { block: stored, renewal: block.renewal }
}

/// Metadata comes from outside, so it can name only the blocks of its own source.
pub(crate) fn labels<'a>(source: &'a str, metadata: &'a Metadata) -> impl Iterator<Item = &'a str> {
    let named =
        metadata.get(KEY).and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
    named.filter(move |label| {
        label
            .strip_prefix('@')
            .and_then(|rest| rest.strip_prefix(source))
            .is_some_and(|rest| rest.starts_with('/'))
    })
}

impl Engine {
    /// Adds the blocks that a page's messages refer to, sharing out the room that is left.
    pub(crate) async fn attach_blocks(&self, page: &mut Page) -> Result<()> {
        let mut wanted: Vec<String> = page
            .messages
            .iter()
            .flat_map(|m| labels(&m.source, &m.metadata))
            .map(str::to_owned)
            .collect();
        wanted.sort();
        wanted.dedup();
        if wanted.is_empty() {
            return Ok(());
        }
        let mut blocks = self.store.archive().blocks(wanted).await?;
        blocks.retain(|block| {
            page.messages
                .iter()
                .any(|message| block.owner.strip_prefix('@') == Some(&message.source))
        });
        blocks.sort_by(|a, b| a.label.cmp(&b.label));
        let share = page.room / blocks.len().max(1);
        for Block { label, content, .. } in blocks {
            if let (Some(content), Some(room)) =
                (content, share.checked_sub(cost_in_reply(&label) + OUTLINE_TOKENS))
            {
                let shown = fit(&content, room);
                page.blocks.push(ShownBlock {
                    label,
                    truncated: shown.len() < content.len(),
                    content: shown.to_owned(),
                });
            }
        }
        Ok(())
    }
}
