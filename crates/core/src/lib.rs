//! The words that every other Tidings crate speaks: records, sources, rules and time.
//!
//! Nothing here does I/O. This crate is internal, and its API may change in any release.

pub mod actions;
mod adapter;
pub mod block;
pub mod chat;
pub mod conversation;
mod extras;
mod fields;
mod glob;
pub mod guardrail;
pub mod limits;
mod login;
mod one_or_many;
mod pushed;
mod record;
mod secret;
mod source;
pub mod text;
pub mod time;
pub mod tool;

pub use adapter::{Adapter, InvalidSetting, Setup, SourceConfig, Suggestion, resolve_path};
pub use extras::Extras;
pub use fields::{Fields, Holds};
pub use glob::{Glob, GlobError};
pub use login::{Login, Person};
pub use one_or_many::OneOrMany;
pub use pushed::PushedRecord;
pub use record::{HIDDEN_KEY, Metadata, Part, Priority, Record, THREAD_KEY};
pub use secret::Secret;
pub use source::{
    Batch, Beyond, Dropped, Files, Note, Posted, Receiver, Refusal, Rehearsal, Shortfall, Sink,
    Source, SourceError, Stream, Unfetched,
};
pub use time::Clock;
