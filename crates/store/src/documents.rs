//! Files and blocks: their versions, and the edits that have yet to be written.

pub(crate) mod blocks;
pub(crate) mod held;
pub(crate) mod versions;
