//! Work that follows a commit, and what waits for a person.

pub(crate) mod held;
pub(crate) mod model_use;
pub(crate) mod outbox;
pub(crate) mod queue;
