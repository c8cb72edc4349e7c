//! The tool that runs commands.

use tidings_engine::shell;

use super::{Effect, Tool};

pub(super) fn tool() -> Tool {
    let description = "Run commands. execute waits, in a session that keeps its directory and variables. \
        spawn starts a task whose output goes to the inbox and a block. \
        status says what you may run, and lists tasks.";
    Tool::new("shell", Effect::Runs, description, |inbox, args| async move {
        Ok((shell::run(&inbox, args).await?, None))
    })
    .offered_for(|source| source.shell.is_some())
}
