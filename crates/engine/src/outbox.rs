//! What agents do in the owner's name: drafts, answers, new mail and marks.
//!
//! A caller only adds an entry. Whichever process has the source's secrets then addresses it, guards it
//! and performs it, under the lock of the source's queue:
//!
//! ```text
//! asked ─┬─────────────► queued ─► trying ─► done
//!        ├─► waiting ──────┘ ▲        ├─► failed
//!        ▼      ▼            └─────── unknown
//!     refused  denied, lapsed
//! ```

mod asking;
mod entry;
mod guard;
mod owner;
mod spoken;
mod telling;
mod work;

pub use self::{
    asking::{MarkMessage, Write},
    entry::{Outgoing, State},
};
pub(crate) use self::{
    guard::notes_on,
    spoken::{MOST_PIECES, Spoken},
};
