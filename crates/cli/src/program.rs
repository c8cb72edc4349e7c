//! The `tidings` command, from its arguments to its exit code.

use std::{ffi::OsString, io, process::ExitCode, time::Duration};

use clap::{ArgMatches, FromArgMatches};
use tidings_config::{ConfigError, Home};
use tidings_engine::Error;
use tracing::Level;

use crate::{
    commands::Own,
    door::CommandLine,
    grammar::{Globals, grammar},
    made::Usage,
    output::{self, AlreadyReported, Output},
};

pub fn main() -> ExitCode {
    if std::env::args_os().nth(1).is_some_and(|word| word == tidings_engine::READ_DOCUMENT) {
        return tidings_extract::serve(std::env::args_os().len() > 2)
            .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS);
    }
    let matches = grammar().get_matches_from(arguments());
    let command = matches.subcommand_name();
    // The demo tells what happens in its own words.
    let level = if command == Some("demo") { Level::ERROR } else { Level::INFO };
    output::start_logging(matches!(command, Some("serve" | "mcp")), level);
    let outcome = tokio::runtime::Runtime::new().map_err(anyhow::Error::from).and_then(|runtime| {
        let outcome = runtime.block_on(run(&matches));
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

/// In a search, `-word` is a word to leave out and no flag. With a space before it, it is read as that.
fn arguments() -> impl Iterator<Item = OsString> {
    let mut is_search = false;
    std::env::args_os().map(move |argument| {
        is_search |= argument == "search";
        match argument.to_str().and_then(|word| word.strip_prefix('-')) {
            Some(word)
                if is_search
                    && word != "h"
                    && word.starts_with(|it: char| it.is_alphabetic() || it == '"') =>
            {
                format!(" -{word}").into()
            }
            _ => argument,
        }
    })
}

async fn run(matches: &ArgMatches) -> anyhow::Result<()> {
    let Globals { home, config, json } = Globals::from_arg_matches(matches)?;
    let (door, out) = (CommandLine::new(Home::locate(home, config)?, !json), Output { json });
    match Usage::chosen(matches) {
        Some(usage) => usage.run(matches, door, out).await,
        None => Own::from_arg_matches(matches)?.run(grammar, door, out).await,
    }
}
