use std::sync::Arc;
use std::{
    collections::VecDeque,
    sync::{Mutex, MutexGuard, PoisonError},
};

use serde_json::Value;
use tidings_core::Glob;
use tidings_core::block::{AttachedBlock, BlockSchemas, Permission};
use tidings_documents::blocks::{self, Op, Request};

use super::{
    error::{Public, Result},
    notification::Notification,
    registration::Registration,
};

const MOST_CACHED: usize = 1000;

/// A block that is ready for [`Agent::create_block`](crate::Agent::create_block), which makes it the
/// agent's for good, or for [`Notification::block`](crate::Notification::block), which makes it an
/// ephemeral one of a source.
#[derive(Debug, Clone)]
pub struct Block {
    request: Request,
    text: String,
}

/// Made by [`Block::builder`].
#[derive(Debug, Clone)]
#[must_use]
pub struct BlockBuilder {
    request: Request,
    schema: Option<Value>,
}

impl Block {
    /// An empty block of text. For a source's block, the label is upstream's own name for the thing.
    pub fn builder(label: impl Into<String>) -> BlockBuilder {
        BlockBuilder {
            request: Request { op: Op::Create, label: Some(label.into()), ..Request::default() },
            schema: None,
        }
    }

    pub(super) fn request(&self) -> Request {
        self.request.clone()
    }

    fn attached(&self) -> AttachedBlock {
        let Request { label, description, permission, schema, .. } = self.request();
        AttachedBlock {
            id: label.unwrap_or_default(),
            content: self.text.clone(),
            description: description.unwrap_or_default(),
            permission: permission.unwrap_or_default(),
            schema: schema.map(Value::from),
            ..AttachedBlock::default()
        }
    }
}

impl BlockBuilder {
    /// What it is for, in a line.
    pub fn description(mut self, description: impl Into<String>) -> Self {
        self.request.description = Some(description.into());
        self
    }

    /// What it may hold, as the `block` tool takes that: `json!({"type": "log", "show": 5})`.
    pub fn schema(self, schema: Value) -> Self {
        Self { schema: Some(schema), ..self }
    }

    /// What it starts with: text, or JSON that fits its schema.
    pub fn content(mut self, content: impl Into<Value>) -> Self {
        self.request.content = Some(content.into());
        self
    }

    /// What agents may do to it. Unless set, that is everything for an agent's own and reading for a source's.
    pub fn permission(mut self, permission: Permission) -> Self {
        self.request.permission = Some(permission);
        self
    }

    /// Puts an agent's own block in what the `context` tool gives. A source's is never pinned.
    pub fn pinned(mut self) -> Self {
        self.request.pinned = Some(true);
        self
    }

    /// Checks the schema, and the content against it.
    pub fn build(self) -> Result<Block> {
        let text =
            blocks::first_text(self.schema.clone(), self.request.content.clone()).public()?;
        let schema = self.schema.and_then(|schema| schema.as_object().cloned());
        Ok(Block { request: Request { schema, ..self.request }, text })
    }
}

/// Spares a source the making of a block that it has made lately, such as a profile that takes a
/// request. It keeps the 1,000 that were used last. What agents have written to a block is in the
/// store, and stays whether or not the block is made again.
#[derive(Debug, Default)]
pub struct BlockCache(Mutex<VecDeque<(String, Block)>>);

impl BlockCache {
    /// The block for an id. `create` runs only if there is none, and its failure is not remembered.
    pub async fn get_or_create<E>(
        &self,
        id: &str,
        create: impl AsyncFnOnce() -> Result<Block, E>,
    ) -> Result<Block, E> {
        let known =
            self.blocks().iter().find(|(known, _)| known == id).map(|(_, block)| block.clone());
        let block = match known {
            Some(block) => block,
            None => create().await?,
        };
        let mut blocks = self.blocks();
        blocks.retain(|(known, _)| known != id);
        blocks.push_front((id.to_owned(), block.clone()));
        blocks.truncate(MOST_CACHED);
        Ok(block)
    }

    fn blocks(&self) -> MutexGuard<'_, VecDeque<(String, Block)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Notification {
    /// Refers to a block, which is delivered with it and belongs to its source. The block has the newest
    /// content that it was given until an agent edits it, and expires with the last message that refers to it.
    pub fn block(mut self, block: &Block) -> Self {
        self.0.blocks.push(block.attached());
        self
    }
}

/// Each pattern for labels, with its schema.
struct Declared(Vec<(Glob, Value)>);

impl BlockSchemas for Declared {
    fn fit(&self, block: &mut AttachedBlock) -> Result<(), String> {
        let refuse = |why| {
            format!("the block {:?} {why}; correct the source or its block_schemas", block.id)
        };
        let declared = self.0.iter().find(|(pattern, _)| pattern.matches(&block.id));
        let (_, schema) = declared.ok_or_else(|| refuse("has no declared schema".into()))?;
        let content = blocks::text_fitting(schema, &block.content);
        block.content =
            content.map_err(|error| refuse(format!("does not fit its schema: {error}")))?;
        block.schema = Some(schema.clone());
        Ok(())
    }
}

impl Registration {
    /// Declares the source's blocks, each by a pattern for its label, such as `user-*`, and a
    /// [schema](BlockBuilder::schema). The first that matches applies. A batch with a block that matches
    /// none, or does not fit, fails whole and is fetched again.
    pub fn block_schemas<'a>(
        mut self,
        schemas: impl IntoIterator<Item = (&'a str, Value)>,
    ) -> Result<Self> {
        let read = |(pattern, schema): (&str, Value)| {
            blocks::text_fitting(&schema, "")?;
            let pattern = Glob::new(pattern)
                .map_err(|error| tidings_engine::Error::Invalid(error.to_string()))?;
            Ok::<_, tidings_engine::Error>((pattern, schema))
        };
        let declared = schemas.into_iter().map(read).collect::<Result<_, _>>().public()?;
        self.adapter.extras.put::<dyn BlockSchemas>(Arc::new(Declared(declared)));
        Ok(self)
    }
}
