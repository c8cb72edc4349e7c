//! Outlook's `.msg`, in which each property of a mail is a stream of a compound file.

use std::io::{Cursor, Read};

use cfb::CompoundFile;
use tidings_content::outlook::{self, LONG_NAME, PLAIN_BODY, WIDE};

use crate::{Reading, read_any};

const HEADING: [(&str, u16); 4] =
    [("Subject", 0x0037), ("From", 0x0C1A), ("From address", 0x0C1F), ("To", 0x0E04)];
const SHORT_NAME: u16 = 0x3704;
const FILE_DATA: u16 = 0x3701;
const NARROW: u16 = 0x1E;
const BINARY: u16 = 0x102;
const MAIL: u16 = 0x0D;
/// Of mails within mails.
const MOST_DEPTH: usize = 10;

pub(crate) fn is_a_locked_document(bytes: &[u8]) -> bool {
    CompoundFile::open(Cursor::new(bytes)).is_ok_and(|file| file.is_stream("EncryptedPackage"))
}

/// `None` if it is no such file.
pub(crate) fn message(bytes: &[u8]) -> Option<Reading> {
    let file = CompoundFile::open(Cursor::new(bytes)).ok();
    Some(Msg(file.filter(|file| file.is_stream("__properties_version1.0"))?).mail("", 0))
}

struct Msg<'a>(CompoundFile<Cursor<&'a [u8]>>);

impl Msg<'_> {
    /// Its attachments follow its body, each under its name.
    fn mail(&mut self, folder: &str, depth: usize) -> Reading {
        let line = |(name, id)| Some(format!("{name}: {}\n", self.text(folder, id)?));
        let heading = String::from_iter(HEADING.into_iter().filter_map(line));
        let (body, mut problem) = match self.text(folder, PLAIN_BODY) {
            Some(plain) => (plain, None),
            None => outlook::rich_body(|id| self.bytes(folder, id, BINARY))
                .map(|(name, bytes)| read_any(name, bytes))
                .unwrap_or_default(),
        };
        let mut text = format!("{heading}\n{}", body.trim_end());
        let entries = self.0.read_storage(format!("{folder}/")).into_iter().flatten();
        let mut attached = Vec::from_iter(entries.map(|it| it.name().to_owned()));
        attached.retain(|name| name.starts_with("__attach"));
        for folder in attached.iter().map(|name| format!("{folder}/{name}")) {
            let name = self.text(&folder, LONG_NAME).or_else(|| self.text(&folder, SHORT_NAME));
            let (name, inner) = (name.unwrap_or("a mail".into()), path(&folder, FILE_DATA, MAIL));
            let (words, lack) = match self.bytes(&folder, FILE_DATA, BINARY) {
                Some(bytes) => read_any(&name, bytes),
                None if depth < MOST_DEPTH && self.0.is_storage(&inner) => {
                    self.mail(&inner, depth + 1)
                }
                None => (String::new(), Some("it is not in the file".into())),
            };
            let why = lack.as_ref().map(|lack| format!(": {lack}")).unwrap_or_default();
            text += &format!("\n\n[Attached: {name}{why}]\n{}", words.trim_end());
            problem = problem.or(lack.map(|_| "some of its own attachments are not read".into()));
        }
        (text, problem)
    }

    fn text(&mut self, folder: &str, id: u16) -> Option<String> {
        let read = |kind| Some(outlook::text(kind, &self.bytes(folder, id, kind)?, None));
        [WIDE, NARROW].into_iter().find_map(read)
    }

    fn bytes(&mut self, folder: &str, id: u16, kind: u16) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        self.0.open_stream(path(folder, id, kind)).ok()?.read_to_end(&mut bytes).ok()?;
        Some(bytes)
    }
}

fn path(folder: &str, id: u16, kind: u16) -> String {
    format!("{folder}/__substg1.0_{id:04X}{kind:04X}")
}
