//! Finds quoted text in earlier mail, however it has been wrapped, marked and linked since.

use std::sync::{LazyLock, OnceLock};

use memchr::memmem;
use regex::{Captures, Regex};

use super::{Line, links::LINK, pattern};

/// A shorter text could be anyone's words, and is known only where a mail opens with it.
const TELLING_BYTES: usize = 20;
/// They bound the time that a mail takes.
const MOST_SEARCHES: usize = 400;
const MOST_PLACES: usize = 32;

/// What mail programs add when they turn HTML into plain text.
static ADDED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"[<(\[](?:mailto|tel|cid):[^\s>)\]]*[>)\]]|\[image: "));

/// Where an ornament says something: in a comparison, or as the mark in a box.
static MEANT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\w +[<>=]+ *[-$€£]?[0-9]|\w [<>=]+ \w|[0-9][<>=]+[0-9]|\[[*-]\]"));

/// A mail that came before.
pub struct Earlier {
    /// Its From header.
    pub(super) from: String,
    body: String,
    letters: OnceLock<Letters>,
}

impl Earlier {
    pub fn new(from: String, body: String) -> Self {
        Self { from, body, letters: OnceLock::new() }
    }

    fn letters(&self) -> &Letters {
        self.letters.get_or_init(|| Letters::of(&Vec::from_iter(self.body.lines().map(Line::of))))
    }

    pub(super) fn has(&self, text: &Letters) -> bool {
        self.has_links_of(text) && self.letters().text.contains(&text.text)
    }

    fn has_links_of(&self, text: &Letters) -> bool {
        text.links.iter().all(|link| self.body.contains(link))
    }

    /// How many of the paragraphs it has, one after the other, from and to the edge of a line or a sentence.
    fn run_of(&self, paragraphs: &[Letters]) -> usize {
        let Letters { text, edges, .. } = self.letters();
        let is_edge = |at: usize| edges.binary_search(&at).is_ok();
        let run_from = |start: usize| {
            let (mut end, mut run) = (start, 0);
            for (count, next) in (1..).zip(paragraphs) {
                if !text[end..].starts_with(&next.text) || !self.has_links_of(next) {
                    break;
                }
                end += next.text.len();
                if is_edge(end) && (start == 0 || end - start >= TELLING_BYTES) {
                    run = count;
                }
            }
            run
        };
        let first = paragraphs.iter().map(|it| &it.text).find(|it| !it.is_empty());
        let places = memmem::find_iter(text.as_bytes(), first.map_or("", String::as_str));
        places.filter(|&at| is_edge(at)).take(MOST_PLACES).map(run_from).max().unwrap_or(0)
    }
}

/// Text without its white space, its ornaments and its links.
pub(super) struct Letters {
    text: String,
    /// Where its lines and sentences start and end, in order.
    edges: Vec<usize>,
    /// Without their schemes, which a program adds when it makes a link of a name.
    links: Vec<String>,
}

impl Letters {
    pub(super) fn of(lines: &[Line]) -> Self {
        let mut letters = Self { text: String::new(), edges: vec![0], links: Vec::new() };
        for line in lines {
            let line = ADDED.replace_all(line.text, " ");
            let bare = |link: &str| {
                link.split_once("//")
                    .unwrap_or_default()
                    .1
                    .trim_end_matches(['/', '.', ',', '*'])
                    .to_owned()
            };
            letters.links.extend(LINK.find_iter(&line).map(|link| bare(link.as_str())));
            letters.add(&MEANT.replace_all(&LINK.replace_all(&line, " "), |sign: &Captures| {
                sign[0]
                    .replace('<', "≺")
                    .replace('>', "≻")
                    .replace('=', "≡")
                    .replace("[*]", "✓")
                    .replace("[-]", "✗")
            }));
        }
        letters
    }

    fn add(&mut self, line: &str) {
        let (mut characters, mut is_apart) = (line.chars().peekable(), true);
        while let Some(character) = characters.next() {
            let next = characters.peek();
            let is_sign = character == '-' && next.is_some_and(char::is_ascii_digit);
            if !is_sign
                && (character.is_whitespace()
                    || "*_|<>()[]\"'“”‘’«»•·-–—=#^/\\`".contains(character))
            {
                is_apart = true;
                continue;
            }
            // Or 1/2 would pass for 12.
            if character.is_ascii_digit() && is_apart {
                self.text.push(' ');
            }
            self.text.push(character);
            is_apart = false;
            if ".!?:".contains(character) && next.is_none_or(|it| it.is_whitespace())
                || "。！？".contains(character)
            {
                self.edges.push(self.text.len());
            }
        }
        self.edges.push(self.text.len());
    }
}

/// Says of each paragraph of a quote whether an earlier mail has it.
pub(super) fn find(paragraphs: &[Letters], earlier: &[&Earlier]) -> Vec<bool> {
    let mut are_known = Vec::new();
    for _ in 0..MOST_SEARCHES {
        let rest @ [_, ..] = &paragraphs[are_known.len()..] else { break };
        match earlier.iter().map(|mail| mail.run_of(rest)).max().unwrap_or(0) {
            0 => are_known.push(false),
            run => are_known.extend(std::iter::repeat_n(true, run)),
        }
    }
    are_known.resize(paragraphs.len(), false);
    are_known
}
