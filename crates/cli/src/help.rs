//! The list of commands in `--help`, by what the user is doing.

use clap::Command;

pub(crate) const SECTIONS: [(&str, &[&str]); 8] = [
    ("Start here", &["demo", "add", "connect", "serve", "doctor"]),
    (
        "Collecting",
        &["sources", "sync", "push", "login", "health", "pause", "resume", "runs", "cursor"],
    ),
    (
        "Reading",
        &[
            "poll", "ack", "read", "show", "search", "threads", "thread", "tail", "messages",
            "get", "tasks",
        ],
    ),
    ("Keeping things out", &["dropped", "release", "explain", "forget", "purge"]),
    ("Approving and undoing", &["approvals", "outbox", "undo", "documents", "open"]),
    ("Agents", &["mcp", "tool", "jobs", "consumers", "seek", "dead-letters", "token"]),
    ("Setting up", &["init", "config", "reload", "service", "import", "completions"]),
    ("Upkeep", &["overview", "stats", "metrics", "cleanup", "backup", "migrate"]),
];

/// Clap has headings for options, and none for commands.
pub(crate) fn in_sections(root: Command) -> Command {
    let style = *root.get_styles().get_header();
    let line =
        |name: &&str| Some(format!("  {name:<14}{}\n", root.find_subcommand(name)?.get_about()?));
    let section = |(title, names): (&str, &[&str])| {
        format!("{style}{title}:{style:#}\n{}\n", String::from_iter(names.iter().filter_map(line)))
    };
    let commands = SECTIONS.map(section).concat();
    root.help_template(format!("{{about}}\n\n{{usage-heading}} {{usage}}\n\n{commands}{style}Options:{style:#}\n{{options}}\n"))
}
