//! Work that follows a commit.

pub(crate) mod model_tasks;
pub(crate) mod model_use;
