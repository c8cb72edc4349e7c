//! What agents may run.
//!
//! Below full access no shell ever sees the text. It is split into words, the words are checked, and
//! those very words are the argv. So there is nothing to chain, redirect or substitute.

use std::{
    fmt,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;
use tidings_core::{Setup, text::shorten};
use tidings_io::{program::Program, shell::ShellError};

use super::paths::{Paths, Reach};
use crate::program::locate;

/// It has to fit in one argument.
const SCRIPT_BYTES: usize = 100 << 10;
/// Each word is looked up on disk.
const WORDS_BYTES: usize = 8 << 10;

/// Programs, each with the letters of the options that it may be given. None of these options
/// writes, runs another program, names a file, or reads files beneath a folder.
const READERS: [(&str, &str); 13] = [
    ("cat", "AbEensTtv"),
    ("df", "hikP"),
    ("du", "acdhks"),
    ("echo", "n"),
    ("grep", "ABCEFHILabcehilmnoqsvwx"),
    ("head", "cnq"),
    ("ls", "AFRSadhilrst"),
    ("pwd", ""),
    ("stat", ""),
    ("tail", "Fcfnq"),
    ("uname", "amnrs"),
    ("wc", "clmw"),
    ("whoami", ""),
];
const WRITERS: [(&str, &str); 6] =
    [("cp", "Rnpr"), ("mkdir", "p"), ("mv", "fn"), ("rm", "Rfr"), ("rmdir", ""), ("touch", "c")];

/// Finds what is quoted or escaped, or else a character that only a shell would act on.
static SHELL_SYNTAX: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?s)'[^']*'|"(?:\\.|[^"\\])*"|\\.|(?<bare>[;&|<>()$`*\n])"#)
        .expect("the pattern is valid")
});

/// What agents may run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Level {
    ReadOnly,
    ReadWrite,
    Admin,
}

pub(crate) struct Policy {
    pub(crate) level: Level,
    pub(crate) listed: Vec<Pattern>,
    pub(crate) paths: Paths,
    pub(crate) denied: Vec<String>,
}

/// How an allowed command is carried out.
pub(super) enum Plan {
    Script { text: String, shell: Program },
    Program(Program),
    Enter(PathBuf),
}

impl Policy {
    /// `place` has the folder and the variables that the command is to have.
    pub(super) fn plan(&self, command: &str, place: Program) -> Result<Plan, ShellError> {
        let limit = if self.level == Level::Admin { SCRIPT_BYTES } else { WORDS_BYTES };
        if command.len() > limit || command.contains('\0') {
            let limit = limit >> 10;
            return Err(ShellError::Invalid(format!(
                "a command is at most {limit} KiB, and has no NUL"
            )));
        }
        let text = command.replace("\r\n", "\n");
        if let Some(denied) = self.denied.iter().find(|&denied| text.contains(denied)) {
            return Err(ShellError::Denied(format!(
                "commands with {denied:?} in them are refused"
            )));
        }
        if self.level == Level::Admin {
            let bash = Program { path: "bash".into(), ..place };
            let shell = if bash.is_executable() {
                bash
            } else {
                Program { path: "/bin/sh".into(), ..bash }
            };
            return Ok(Plan::Script { text, shell });
        }

        let mut args = words(text.trim())?;
        if args.is_empty() {
            return Err(ShellError::Invalid("the command is empty".into()));
        }
        let (name, cwd) = (args.remove(0), place.cwd.clone().unwrap_or_default());
        if name == "cd" {
            return self.folder(&args, &cwd).map(Plan::Enter);
        }
        let path = self.admit(&name, &args, &cwd)?;
        Ok(Plan::Program(Program { path, args, ..place }))
    }

    /// Returns the program to run.
    fn admit(&self, name: &str, args: &[String], cwd: &Path) -> Result<PathBuf, ShellError> {
        let listed = |pattern: &Pattern| Some((pattern.program.clone(), pattern.free(name, args)?));
        if let Some((program, free)) = self.listed.iter().find_map(listed) {
            for word in free.into_iter().flat_map(possible_paths) {
                self.paths.check(word, cwd, Reach::Beneath)?;
            }
            return Ok(program);
        }
        let Some((_, letters, reach)) = self.built_in().find(|&(known, ..)| known == name) else {
            return Err(ShellError::Denied(format!("that command is not allowed. {self}")));
        };
        let is_allowed = |letter: char| letter.is_ascii_digit() || letters.contains(letter);
        for word in args {
            if word.strip_prefix('-').is_some_and(|options| !options.chars().all(is_allowed)) {
                let (word, taken) = (shorten(word, 80), format!("only -{letters}"));
                let taken = if letters.is_empty() { "no options" } else { &taken };
                return Err(ShellError::Denied(format!("{name} takes {taken}, not {word:?}")));
            }
            if name != "echo" {
                self.paths.check(word, cwd, reach)?;
            }
        }
        Ok(name.into())
    }

    fn built_in(&self) -> impl Iterator<Item = (&'static str, &'static str, Reach)> {
        let writers = if self.level == Level::ReadWrite { &WRITERS[..] } else { &[] };
        let readers = READERS.iter().map(|&(name, letters)| (name, letters, Reach::Itself));
        readers.chain(writers.iter().map(|&(name, letters)| (name, letters, Reach::Beneath)))
    }

    fn folder(&self, args: &[String], cwd: &Path) -> Result<PathBuf, ShellError> {
        let [word] = args else { return Err(ShellError::Invalid("cd takes one folder".into())) };
        let missing =
            || ShellError::Invalid(format!("there is no folder {:?}", shorten(word, 200)));
        Some(self.paths.check(word, cwd, Reach::Itself)?)
            .filter(|path| path.is_dir())
            .ok_or_else(missing)
    }
}

impl fmt::Display for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.level == Level::Admin {
            return f.write_str("You may run any shell command.");
        }
        let built_in = self.built_in().map(|(name, ..)| name);
        let listed = self.listed.iter().map(|pattern| pattern.written.as_str());
        let commands = ["cd"].into_iter().chain(built_in).chain(listed).collect::<Vec<_>>();
        let (commands, paths) = (commands.join(", "), self.paths.describe());
        write!(f, "You may run one of these at a time, on paths within {paths}: {commands}")
    }
}

/// Splits a command as a shell would. What only a shell could do is refused, not passed on as text.
fn words(command: &str) -> Result<Vec<String>, ShellError> {
    let words = shlex::split(command)
        .ok_or_else(|| ShellError::Invalid("the command has a quote that is not closed".into()))?;
    match SHELL_SYNTAX.captures_iter(command).find_map(|found| found.name("bare")) {
        Some(bare) => Err(ShellError::Denied(format!(
            "{:?} needs a shell, and here a command is one program with plain arguments; quote it if it is text",
            bare.as_str()
        ))),
        None => Ok(words),
    }
}

/// The word itself, and what follows an option in it: `--file=PATH`, `-xfPATH`, `HEAD:PATH`.
fn possible_paths(word: &str) -> impl Iterator<Item = &str> {
    let is_short = word.starts_with('-') && !word.starts_with("--");
    let letters = word.bytes().skip(1).take_while(|byte| is_short && byte.is_ascii_alphanumeric());
    let attached = (2..2 + letters.count()).map(|at| &word[at..]);
    let values = ['=', ':']
        .into_iter()
        .filter_map(|sign| Some(word.split_once(sign)?.1).filter(|value| !value.starts_with("//")))
        .chain(attached);
    values.filter(|value| !value.is_empty()).chain([word])
}

/// An entry of `allow_commands`: exact words, `*` for one word that is no option, and a last `...`
/// for any further words.
pub(crate) struct Pattern {
    written: String,
    name: String,
    /// Fixed here, so that `./tool` is the same file in whatever folder a session is.
    program: PathBuf,
    args: Vec<String>,
    takes_more: bool,
}

impl Pattern {
    pub(crate) fn new(written: &str, setup: &Setup) -> Result<Self, String> {
        let mut args = shlex::split(written)
            .ok_or_else(|| format!("{written:?} has a quote that is not closed"))?;
        let takes_more = args.pop_if(|last| last == "...").is_some();
        if args.first().is_none_or(|name| name == "*") || args.iter().any(|word| word == "...") {
            return Err(format!("{written:?} must start with a program, and may only end in ..."));
        }
        let name = args.remove(0);
        Ok(Self { written: written.into(), program: locate(&name, setup), name, args, takes_more })
    }

    /// If a command matches, the words of it that the caller was free to choose.
    fn free<'a>(&self, name: &str, args: &'a [String]) -> Option<Vec<&'a str>> {
        let (fixed, more) = args.split_at_checked(self.args.len())?;
        let mut free: Vec<&str> = more.iter().map(String::as_str).collect();
        for (given, expected) in fixed.iter().zip(&self.args) {
            match expected.as_str() {
                "*" if !given.starts_with('-') => free.push(given),
                exact if exact == given => {}
                _ => return None,
            }
        }
        (name == self.name && (self.takes_more || more.is_empty())).then_some(free)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_word_of_a_mangled_command_is_checked_as_a_path() {
        let samples =
            [r#"grep -n '; t' "a b" c\ d"#, "tar -xfé.tar --file=../x | sh", "echo $(id)"];
        tidings_testkit::fuzz_text(&samples, 2000, |command| {
            for word in words(command).unwrap_or_default() {
                assert_eq!(possible_paths(&word).last(), Some(word.as_str()));
                assert!(possible_paths(&word).all(|path| word.ends_with(path)));
            }
        });
    }
}
