//! Files and blocks: the agent's tools, and what the owner does by hand.

mod owner;
mod todo;

use tidings_documents::{blocks, files, reply, source::documents_of};
use tidings_engine::inbox::Inbox;

pub use self::owner::{Conflict, conflicts};
use crate::{
    op::{Effect, Op},
    outcome::told_as_displayed,
};

pub(crate) fn ops() -> Vec<Op> {
    /// A tool that is one function of an inbox and its arguments.
    macro_rules! tool {
        ($name:literal, $effect:ident, $function:path, $summary:literal) => {
            Op::tool($name, Effect::$effect, $summary, |inbox: Inbox, arguments| async move {
                $function(&inbox, arguments).await
            })
        };
    }
    let of_files = [
        tool!("file_list", Reads, files::list, "List files, with what you may do to each."),
        tool!("file_search", Reads, files::search, "Find the lines of files that hold a text."),
        tool!("file_read", Reads, files::read, "Read a file, or some of its lines."),
        tool!(
            "file_write",
            Edits,
            files::write,
            "Create a file, or replace its text. Changes made since base_version are merged."
        ),
        tool!("file_edit", Edits, files::replace, "Replace a piece of a file, or append to it."),
        tool!("file_delete", Edits, files::delete, "Delete a file. file_rollback restores it."),
        tool!("file_save", Edits, files::save, "Write your staged edit of a file."),
        tool!("file_history", Reads, files::history, "List a file's versions, newest first."),
        tool!("file_diff", Reads, files::diff, "Compare two versions of a file."),
        tool!("file_rollback", Edits, files::rollback, "Restore an earlier version, as a new one."),
        tool!(
            "file_reconcile",
            Edits,
            files::reconcile,
            "Settle your staged or conflicting edits against the disk."
        ),
    ];
    let of_blocks = [
        tool!("block", Edits, blocks::run, "Keep lasting notes in labelled, versioned blocks.")
            .only_reading_when(|arguments| {
                let op = arguments.get("op").and_then(|op| serde_json::from_value(op.clone()).ok());
                op.is_some_and(blocks::Op::only_reads)
            }),
        tool!("context", Reads, blocks::context, "Get your pinned blocks."),
    ];
    let of_files = of_files.map(|tool| tool.offered_for(|source| documents_of(source).is_some()));
    of_files.into_iter().chain(of_blocks).chain(owner::ops()).chain(todo::ops()).collect()
}

told_as_displayed!(
    blocks::BlockReply,
    blocks::Context,
    files::FileList,
    files::Reconciled,
    reply::Diff,
    reply::History,
    files::Matches,
    reply::Window,
);
