//! The whole command line.

use std::path::PathBuf;

use clap::{Args, Command, Subcommand};

use crate::{commands::Own, help, made};

#[derive(Args)]
#[command(next_help_heading = "Global options")]
pub(crate) struct Globals {
    /// The folder of the database, the config and the operator token [default: ~/.tidings]
    #[arg(long, global = true, env = "TIDINGS_HOME", value_name = "DIR")]
    pub(crate) home: Option<PathBuf>,
    /// The config, YAML or TOML by its ending [default: tidings.yaml in the home]
    #[arg(long, global = true, env = "TIDINGS_CONFIG", value_name = "FILE")]
    pub(crate) config: Option<PathBuf>,
    /// Print the result as JSON
    #[arg(long, global = true)]
    pub(crate) json: bool,
}

pub(crate) fn grammar() -> Command {
    let commands = made::add_to(Own::augment_subcommands(Command::new("tidings")));
    help::in_sections(Globals::augment_args(commands))
        .version(env!("CARGO_PKG_VERSION"))
        .about("An inbox for AI agents")
        .subcommand_required(true)
        .arg_required_else_help(true)
}
