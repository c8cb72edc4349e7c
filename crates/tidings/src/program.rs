//! The `tidings` command, from its arguments to its exit code.

use std::{io, process::ExitCode, time::Duration};

use clap::Parser;
use tidings_engine::Error;

use crate::{
    cli::Cli,
    commands,
    config::ConfigError,
    output::{self, AlreadyReported},
};

/// Runs the `tidings` command. It is public only for that binary.
pub fn main() -> ExitCode {
    let cli = Cli::parse();
    output::start_logging(cli.command.runs_for_long(), cli.command.log_level());
    let outcome = tokio::runtime::Runtime::new().map_err(anyhow::Error::from).and_then(|runtime| {
        let outcome = runtime.block_on(commands::run(cli));
        // A thread may be reading standard input, which would never end by itself.
        runtime.shutdown_timeout(Duration::from_millis(200));
        outcome
    });
    let Err(error) = outcome else { return ExitCode::SUCCESS };

    let reader_left = error
        .downcast_ref::<io::Error>()
        .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe);
    if !reader_left && !error.is::<AlreadyReported>() {
        eprintln!("error: {error:#}");
    }
    let bad_usage =
        matches!(error.downcast_ref(), Some(Error::Invalid(_) | Error::NoSuchSource(_)));
    if bad_usage || error.is::<ConfigError>() { ExitCode::from(2) } else { ExitCode::FAILURE }
}
