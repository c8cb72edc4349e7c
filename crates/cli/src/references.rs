//! Keeps the manual's references true: every command, flag, config key, tool and link.

use std::{collections::BTreeSet, fs};

use regex::Regex;
use serde_json::Value;
use tidings_ops::table::built_in_tools;
use tidings_testkit::manual::manual;

use crate::grammar::grammar;

fn captured(pattern: &str, text: &str) -> BTreeSet<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].to_owned()).collect()
}

/// Every word that the manual sets as code.
fn words_in_code() -> BTreeSet<String> {
    let pages = manual().into_iter();
    let code = pages.flat_map(|(_, text)| captured("`([^`]+)`", &text.replace("```", "`")));
    captured(r"(\w+)", &Vec::from_iter(code).join(" "))
}

fn add_keys(schema: &Value, keys: &mut BTreeSet<String>) {
    let properties = schema["properties"].as_object().into_iter().flatten();
    keys.extend(properties.map(|(key, _)| key.clone()));
    let inner = schema.as_object().into_iter().flat_map(|keywords| keywords.values());
    inner.chain(schema.as_array().into_iter().flatten()).for_each(|inner| add_keys(inner, keys));
}

#[test]
fn the_table_of_commands_has_them_all_and_no_other() {
    let table = include_str!("../../../docs/reference/commands.md").lines();
    let cells = table.filter_map(|row| Some(row.strip_prefix("| ")?.split_once(" | ")?.0));
    let listed = captured("`([a-z-]+)[^`]*`", &Vec::from_iter(cells).join(" "));
    let cli = grammar();
    let shown = cli.get_subcommands().filter(|command| !command.is_hide_set());
    assert_eq!(listed, shown.map(|command| command.get_name().to_owned()).collect());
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
fn every_config_key_tool_and_argument_is_in_the_manual() {
    let mut names = BTreeSet::new();
    add_keys(&tidings_config::schema(), &mut names);
    for tool in built_in_tools() {
        names.insert(tool.name.to_owned());
        add_keys(&tool.input.clone().into(), &mut names);
    }
    assert!(names.len() > 100);
    assert_eq!(Vec::from_iter(&names - &words_in_code()), [""; 0]);
}

#[test]
fn the_tables_of_keys_have_none_that_the_config_lacks() {
    let mut keys = BTreeSet::new();
    add_keys(&tidings_config::schema(), &mut keys);
    let mut checked = 0;
    for (page, text) in manual() {
        for table in captured(r"(?m)^\| Key\b.*\| Default.*\n((?:\|.*\n)+)", &text) {
            let cells = Vec::from_iter(captured(r"(?m)^\| ([^|]*)", &table)).join(" ");
            let listed = captured(r"([a-z_]+)`", &cells);
            assert_eq!(Vec::from_iter(&listed - &keys), [""; 0], "{page:?}");
            checked += listed.len();
        }
    }
    assert!(checked > 100);
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let anchor = |heading: &String| {
        let kept = heading.chars().filter(|it| it.is_alphanumeric() || " -_".contains(*it));
        String::from_iter(kept).to_lowercase().replace(' ', "-")
    };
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
