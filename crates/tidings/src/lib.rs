//! An inbox for AI agents, to embed in a program. It needs a Tokio runtime.
//!
//! ```
//! use tidings::{Notification, Tidings};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?; let home = folder.path();
//! let tidings = Tidings::builder(home).open().await?;
//! tidings.push("local", [Notification::new("The build is red")]).await?;
//!
//! let delivery = tidings.agent("inbox")?.poll(std::time::Duration::ZERO).await?;
//! assert_eq!(delivery.messages()[0].content, "The build is red");
//! delivery.acknowledge().await?;
//! # Ok(()) }
//! ```
//!
//! - [`Tidings`] is the operator's side: it lists, pauses, pulls and follows sources, and runs them.
//! - [`Agent`] is one agent's side: its messages, files, blocks and tools, under their permissions.
//! - A [`Source`], a [`Stream`] or [`Documents`] of your own is added by a [`Registration`]. With the
//!   feature `suite`, the module `suite` has the tests that every built-in source passes.
//!
//! This is the only crate of Tidings whose API is kept stable.
#![warn(missing_docs)]

mod library;

pub use jiff::Timestamp;
pub use serde_json::{Value, json};
pub use tidings_core::{Priority, SourceError, block::Permission};
#[cfg(feature = "documents")]
pub use tidings_documents::source::{Feedback, Resolution};

#[cfg(feature = "suite")]
pub use self::library::suite;
pub use self::library::{
    agent::{Agent, Delivery},
    error::{Error, ErrorKind, Result},
    inbox::{Builder, Counts, Running, SourceInfo, Tidings},
    message::{Message, Subscription},
    notification::{Batch, Notification},
    registration::Registration,
    source::{Sink, Source, Stream},
};
#[cfg(feature = "documents")]
pub use self::library::{
    block::{Block, BlockBuilder, BlockCache},
    document::{Document, Outcome, Reconciliation, Version},
    document_source::Documents,
};
