//! Context that travels with a record, and what agents may do to it.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// The author of a change that was not made through Tidings.
pub const OUTSIDE: &str = "outside";

/// What an agent may do to a document. Every level may read it. The strictest is first.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Permission {
    #[default]
    ReadOnly,
    Partner,
    Human,
    Append,
    ReadWrite,
    Admin,
}

impl fmt::Display for Permission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Context that travels with a record, such as its author's profile. The block is created the first
/// time its id is seen, belongs to the record's source, and expires with its last message.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AttachedBlock {
    /// Upstream's own name for it.
    pub id: String,
    /// It replaces what the block has, unless an agent has edited that.
    #[serde(default)]
    pub content: String,
    #[serde(default)]
    pub description: String,
    /// What agents may do to it. Default read_only.
    #[serde(default)]
    pub permission: Permission,
    #[serde(skip)]
    pub renewal: Renewal,
    /// One that the content has been checked against. Text if absent.
    #[serde(skip)]
    pub schema: Option<serde_json::Value>,
}

/// What becomes of an attached block's content when the block exists already.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Renewal {
    /// It replaces what the block has, unless it is empty or somebody has edited the block.
    #[default]
    UnlessEdited,
    /// It replaces what the block has.
    Whole,
    /// Both are JSON objects, and it replaces this one member, unless that is empty.
    Member(&'static str),
}

impl Renewal {
    /// What a block that holds `stored` is to hold instead, if anything.
    pub fn apply(self, stored: &str, attached: &str) -> Option<String> {
        let renewed = match self {
            Self::UnlessEdited if attached.is_empty() => return None,
            Self::UnlessEdited | Self::Whole => attached.to_owned(),
            Self::Member(name) => {
                let read = |text| serde_json::from_str::<Map<String, Value>>(text).ok();
                let fresh = read(attached)?.remove(name).filter(|fresh| fresh != "")?;
                let mut members = read(stored)?;
                members.insert(name.to_owned(), fresh);
                format!("{:#}\n", Value::Object(members))
            }
        };
        (renewed != stored).then_some(renewed)
    }
}

/// Holds the blocks of a source's records to what it has declared.
pub trait BlockSchemas: Send + Sync {
    /// Gives a block its schema, or says why it does not fit.
    fn fit(&self, block: &mut AttachedBlock) -> Result<(), String>;
}
