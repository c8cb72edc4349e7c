//! Keeps the manual's references true: every command, flag, config key, tool and link.

mod pages;

use std::{collections::BTreeSet, fs, path::Path};

use regex::Regex;
use tidings_testkit::manual::manual;

use crate::grammar::grammar;

fn captured(pattern: &str, text: &str) -> BTreeSet<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].to_owned()).collect()
}

fn anchor(heading: &str) -> String {
    let kept = heading.chars().filter(|it| it.is_alphanumeric() || " -_".contains(*it));
    String::from_iter(kept).to_lowercase().replace(' ', "-")
}

#[test]
fn the_references_are_what_the_code_gives() {
    const MARK: &str = "<!-- The rest is made from the code; see CONTRIBUTING.md. -->\n";
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/reference");
    for (name, made) in [
        ("commands.md", pages::commands()),
        ("tools.md", pages::tools()),
        ("keys.md", pages::keys()),
    ] {
        let page = fs::read_to_string(folder.join(name)).unwrap();
        let (opening, rest) = page.split_once(MARK).unwrap();
        match std::env::var_os("TIDINGS_WRITE_REFERENCES") {
            Some(_) => fs::write(folder.join(name), [opening, MARK, &made].concat()).unwrap(),
            None => assert!(
                rest == made,
                "{name} is out of date; run this test with TIDINGS_WRITE_REFERENCES=1"
            ),
        }
    }
}

#[test]
fn the_help_has_each_command_in_one_section() {
    let (cli, mut listed) = (
        grammar(),
        Vec::from_iter(crate::help::SECTIONS.iter().flat_map(|(_, names)| names.iter().copied())),
    );
    let mut commands = Vec::from_iter(cli.get_subcommands().map(|command| command.get_name()));
    listed.sort_unstable();
    commands.sort_unstable();
    assert_eq!(listed, commands);
}

#[test]
fn each_flag_that_the_manual_passes_to_a_command_exists() {
    fn has(command: &clap::Command, flag: &str) -> bool {
        command.get_arguments().any(|argument| argument.get_long() == Some(flag))
            || command.get_subcommands().any(|inner| has(inner, flag))
    }
    let mut cli = grammar();
    cli.build();
    for (page, text) in manual() {
        for line in captured(r"(?m)(?:^|`|\$\(|\| )tidings ([a-z][^`#|\n]*)", &text) {
            let name = line.split([' ', ')']).next().unwrap();
            let command = cli.find_subcommand(name).unwrap_or_else(|| panic!("{page:?}: {line}"));
            for flag in captured(" --([a-z-]+)", &line) {
                assert!(has(command, &flag), "{page:?}: {line}");
            }
        }
    }
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let code = Regex::new("(?s)```.*?```|`[^`]*`").unwrap();
    for (page, text) in manual() {
        let prose = code.replace_all(&text, "");
        for link in captured(r"\]\(([^):]+)\)", &prose) {
            let (file, heading) = link.split_once('#').unwrap_or((&link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            assert!(target.metadata().is_ok_and(|file| file.len() > 0), "{page:?}: {link}");
            if !heading.is_empty() {
                let headings = captured("(?m)^#+ (.*)", &fs::read_to_string(target).unwrap());
                assert!(headings.iter().any(|it| anchor(it) == heading), "{page:?}: {link}");
            }
        }
    }
}
