//! Blocks: small documents that live in the store itself.

use jiff::Timestamp;
use tidings_core::block::{OUTSIDE, Renewal};

use crate::{
    Archive, Result,
    backend::sql::{AnyOf, Tx, columns, values},
    documents::versions,
    log::messages,
};

/// The source under which the versions of blocks are kept. No real source's name starts with `@`.
pub const BLOCKS: &str = "@blocks";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Block {
    /// Its owner, a slash and its own name.
    pub label: String,
    /// An agent's name, or `@` and a source's.
    pub owner: String,
    /// Its schema, permissions and pinning, as JSON.
    pub settings: String,
    /// `None` if it has been deleted.
    pub content: Option<String>,
}
columns!(Block: label, owner, settings, content);

/// A block that a message refers to.
#[derive(Debug, Clone)]
pub struct Attachment {
    pub block: Block,
    pub renewal: Renewal,
}

impl Archive {
    /// Those of the labels that exist.
    pub async fn blocks(&self, labels: Vec<String>) -> Result<Vec<Block>> {
        let sql = format!("SELECT {} FROM blocks WHERE label = ANY($1)", Block::COLUMNS);
        self.0.read(move |tx| tx.all(&sql, &values![AnyOf(&labels)])).await
    }

    /// Every block that an agent owns, by label.
    pub async fn agents_blocks(&self) -> Result<Vec<Block>> {
        let sql = format!(
            "SELECT {} FROM blocks WHERE referred_at IS NULL ORDER BY label",
            Block::COLUMNS
        );
        self.0.read(move |tx| tx.all(&sql, &[])).await
    }

    /// Those that are deleted do not count.
    pub async fn count_blocks(&self, owner: String) -> Result<u64> {
        let sql = "SELECT count(*) FROM blocks WHERE referred_at IS NULL AND owner = $1 AND content IS NOT NULL";
        self.0.read(move |tx| tx.one(sql, &values![owner])).await
    }

    /// The label and the length of the blocks whose labels hold `part`, agents' own first.
    pub async fn block_labels(
        &self,
        part: String,
        offset: usize,
        limit: usize,
    ) -> Result<Vec<(String, u64)>> {
        let sql = "SELECT label, CAST(length(content) AS BIGINT) FROM blocks
            WHERE content IS NOT NULL AND ($1 = '' OR replace(label, $1, '') <> label)
            ORDER BY referred_at IS NOT NULL, label LIMIT $2 OFFSET $3";
        self.0.read(move |tx| tx.all(sql, &values![part, limit, offset])).await
    }

    /// Saves a block's settings, creating it without content if it is new.
    pub async fn set_block_settings(&self, block: Block) -> Result<()> {
        let sql = "INSERT INTO blocks (label, owner, settings) VALUES ($1, $2, $3) ON CONFLICT (label) DO UPDATE SET settings = $3";
        self.0
            .write(&[], move |tx| {
                tx.execute(sql, &values![block.label, block.owner, block.settings]).map(drop)
            })
            .await
    }

    /// Returns false if there is no such block any more.
    pub async fn set_block_content(&self, label: String, content: Option<String>) -> Result<bool> {
        let sql = "UPDATE blocks SET content = $2 WHERE label = $1";
        self.0.write(&[], move |tx| Ok(tx.execute(sql, &values![label, content])? > 0)).await
    }
}

/// Creates those that are new, and keeps all from expiring before the messages that refer to them.
/// A repeated message renews none, since it may be older than what the block holds.
pub(crate) fn attach(tx: &mut Tx, attachments: &[Attachment], is_news: bool) -> Result<()> {
    let now = tx.now;
    let sql = format!(
        "INSERT INTO blocks ({}, referred_at) VALUES ($1, $2, $3, $4, $5)
        ON CONFLICT (label) DO UPDATE SET referred_at = $5 RETURNING content",
        Block::COLUMNS
    );
    for Attachment { block: Block { label, owner, settings, content }, renewal } in attachments {
        let stored: Option<String> =
            tx.one(&sql, &values![label, owner, settings, content, now])?;
        if is_news
            && let Some(renewed) = stored
                .zip(content.as_ref())
                .and_then(|(stored, attached)| renewal.apply(&stored, attached))
            && !(*renewal == Renewal::UnlessEdited && is_edited(tx, label)?)
        {
            tx.execute(
                "UPDATE blocks SET content = $2 WHERE label = $1",
                &values![label, renewed],
            )?;
        }
    }
    Ok(())
}

/// A write that has been begun counts.
fn is_edited(tx: &mut Tx, label: &str) -> Result<bool> {
    let sql = "SELECT version FROM versions WHERE source = $1 AND path = $2 AND author <> $3
        UNION ALL SELECT version FROM documents WHERE source = $1 AND path = $2 AND intent IS NOT NULL";
    Ok(tx.first::<i64>(sql, &values![BLOCKS, label, OUTSIDE])?.is_some())
}

/// Removes a source's blocks that were last referred to by a time, and by no message that it still has.
pub(crate) fn expire(tx: &mut Tx, source: &str, referred_by: Timestamp) -> Result<()> {
    let oldest = messages::seqs_after(tx, source, 0, 1)?;
    let oldest =
        tx.first("SELECT created_at FROM messages WHERE seq = ANY($1)", &values![AnyOf(&oldest)])?;
    let sql = "DELETE FROM blocks WHERE owner = $1 AND referred_at <= $2 AND referred_at < $3 RETURNING label";
    let labels: Vec<String> =
        tx.all(sql, &values![format!("@{source}"), referred_by, oldest.unwrap_or(Timestamp::MAX)])?;
    labels.iter().try_for_each(|label| versions::forget(tx, BLOCKS, label))
}
