//! A language model, as the few parts of Tidings that can use one see it.

use std::time::Duration;

use async_trait::async_trait;
use serde_json::Value;
use tidings_content::image::Image;
use tidings_store::Usage;

/// One question, with no tools and no earlier turns.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Question {
    /// In place of the configured model's name.
    pub model: Option<String>,
    /// What the owner wants. Outside text never goes here.
    pub instructions: Option<String>,
    pub text: String,
    pub image: Option<Image>,
    /// A JSON Schema of the answer, for servers that can hold a model to one.
    pub form: Option<Value>,
    /// For the answer. A model that reasons gets room for that besides.
    pub max_tokens: u32,
}

/// An answer that was refused or cut off is paid for all the same.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Answer {
    /// Whole, and never blank.
    pub text: Result<String, ModelError>,
    pub usage: Usage,
}

impl From<ModelError> for Answer {
    fn from(error: ModelError) -> Self {
        Self { text: Err(error), usage: Usage::default() }
    }
}

/// Why there is no answer, by what has to happen next. The text never holds a secret.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ModelError {
    /// Do without: this question will get none, though others may.
    #[error("{0}")]
    Unanswerable(String),
    /// Ask again later.
    #[error("{0}")]
    Unavailable(String),
    /// Ask again after this long, however often that has been said. It is no question's fault.
    #[error("{cause}")]
    Wait { cause: String, wait: Duration },
    /// No question gets one until a person acts.
    #[error("{cause}; {remedy}")]
    Fix { cause: String, remedy: String },
}

#[async_trait]
pub trait Model: Send + Sync {
    /// Tries again where that is quick. The caller sets the deadline, by dropping the future.
    async fn ask(&self, question: &Question) -> Answer;
}
