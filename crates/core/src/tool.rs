//! A tool that a source brings with it.

use std::{pin::Pin, sync::Arc};

use serde_json::{Map, Value};

/// A result, or a refusal in words that an agent can act on.
pub type Answer = Pin<Box<dyn Future<Output = Result<Value, String>> + Send>>;

#[derive(Clone)]
pub struct SourceTool {
    pub name: &'static str,
    pub description: &'static str,
    /// The JSON Schema of its arguments.
    pub input: Map<String, Value>,
    pub call: Arc<dyn Fn(Value) -> Answer + Send + Sync>,
}
