//! The limits on one record. `docs/reference/limits.md` lists them for users.

/// The most that is read for one record: a line of JSON, a text file or a whole mail.
pub const INPUT_BYTES: usize = 64 << 20;

/// Longer content is cut and marked. The whole text stays as the raw content.
pub const CONTENT_BYTES: usize = 4 << 20;

/// A longer summary is cut and ends in an ellipsis.
pub const SUMMARY_CHARS: usize = 500;

/// The longest id, record type, version or thread.
pub const NAME_BYTES: usize = 1024;

/// The most metadata, as JSON.
pub const METADATA_BYTES: usize = 256 << 10;

/// The deepest nesting of metadata.
pub const METADATA_DEPTH: usize = 64;

/// The largest file that agents can read or edit.
pub const FILE_BYTES: usize = 4 << 20;

/// The largest block.
pub const BLOCK_BYTES: usize = 1 << 20;

/// The most blocks that one record refers to.
pub const BLOCKS_ATTACHED: usize = 20;

/// The longest handle.
pub const HANDLE_BYTES: usize = 64 << 10;

/// The most parts of one record.
pub const PARTS: usize = 1000;

/// How long a message is kept, unless its source's type or the owner says otherwise.
pub const KEPT_DAYS: u64 = 90;

/// The same for what comes in floods, and is soon stale.
pub const BRIEFLY_KEPT_DAYS: u64 = 7;
