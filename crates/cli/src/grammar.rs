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

#[cfg(test)]
mod tests {
    use super::*;

    fn unexplained(command: &Command) -> Vec<String> {
        let is_bare = |help: String| help.is_empty() || help.starts_with("[default");
        let own = command
            .get_arguments()
            .filter(|it| {
                !it.is_hide_set() && it.get_help().is_none_or(|help| is_bare(help.to_string()))
            })
            .map(|it| it.get_id().to_string());
        let all = own.chain(command.get_subcommands().flat_map(unexplained));
        all.map(|rest| format!("{} {rest}", command.get_name())).collect()
    }

    #[test]
    fn every_argument_has_help() {
        assert_eq!(unexplained(&grammar()), [""; 0]);
    }
}
