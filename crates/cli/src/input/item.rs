//! What an input is read into.

use tidings_core::{Record, limits::INPUT_BYTES};

/// A record, or what is wrong with it, starting with where it is in its file.
pub(crate) type Item = Result<Record, String>;

pub(super) fn too_long() -> String {
    format!("it is over {} MiB, the most for one record; split it", INPUT_BYTES >> 20)
}

pub(super) fn not_utf8() -> String {
    "it is not UTF-8 text; save it as UTF-8".into()
}
