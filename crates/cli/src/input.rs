//! Reads records from the files that users push.

mod item;
mod lines;

use std::{
    fs::File,
    io::{self, BufReader, Read},
    os::fd::AsFd,
    path::{Path, PathBuf},
};

use clap::ValueEnum;
use jiff::tz::TimeZone;
use tidings_config::{file::decoded, registry};
use tidings_content::mail::ReadMail;
use tidings_core::{PushedRecord, Record, limits::INPUT_BYTES};
use tidings_engine::SourceSpec;

use self::item::{Item, not_utf8, too_long};

const BUFFER_BYTES: usize = 256 << 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Format {
    /// One mail
    Eml,
    /// Many mails
    Mbox,
    /// A JSON record on each line
    #[value(alias = "ndjson")]
    Jsonl,
    /// A JSON record, or an array of them
    Json,
    /// One record of plain text
    #[value(alias = "txt")]
    Text,
}

/// A file, or standard input.
#[derive(Debug, Clone)]
pub(crate) struct Input {
    path: PathBuf,
    format: Format,
}

impl Input {
    /// `-` is standard input. Without a format, the file's ending tells, and the default is text.
    pub(crate) fn new(path: PathBuf, format: Option<Format>) -> Self {
        let by_ending =
            path.extension().and_then(|ending| Format::from_str(ending.to_str()?, true).ok());
        Self { format: format.or(by_ending).unwrap_or(Format::Text), path }
    }

    pub(crate) fn name(&self) -> String {
        if self.is_stdin() { "standard input".into() } else { self.path.display().to_string() }
    }

    fn is_stdin(&self) -> bool {
        self.path == Path::new("-")
    }

    /// `None` if it is not known beforehand.
    pub(crate) fn size(&self) -> Option<u64> {
        self.path
            .metadata()
            .ok()
            .filter(|metadata| metadata.is_file() && !self.is_stdin())
            .map(|metadata| metadata.len())
    }

    pub(crate) fn open(&self) -> io::Result<File> {
        if self.is_stdin() {
            Ok(io::stdin().as_fd().try_clone_to_owned()?.into())
        } else {
            File::open(&self.path)
        }
    }

    /// Its records, one at a time, so that memory does not grow with the file.
    pub(crate) fn records<'a>(
        &self,
        bytes: impl Read + 'a,
        source: &SourceSpec,
        zone: &'a TimeZone,
    ) -> Box<dyn Iterator<Item = Item> + 'a> {
        let read_mail = source
            .adapter
            .extras
            .get::<ReadMail>()
            .cloned()
            .unwrap_or_else(|| registry::mail_reader(&source.name));
        match self.format {
            Format::Eml => {
                Box::new(std::iter::once(whole(bytes).and_then(|raw| mail(raw, &*read_mail))))
            }
            Format::Mbox => {
                let mails = (1..).zip(tidings_content::mail::mbox(BufReader::with_capacity(
                    BUFFER_BYTES,
                    bytes,
                )));
                Box::new(mails.map(move |(number, raw): (u64, _)| {
                    raw.map(&*read_mail).map_err(|error| format!("mail {number}: {error}"))
                }))
            }
            Format::Jsonl => Box::new(lines::records(
                BufReader::with_capacity(BUFFER_BYTES, decoded(bytes)),
                zone,
            )),
            Format::Json => {
                Box::new(json(bytes, zone).unwrap_or_else(|problem| vec![Err(problem)]).into_iter())
            }
            Format::Text => {
                Box::new(std::iter::once(text(bytes).map(|content| Record::new("", content))))
            }
        }
    }
}

fn whole(bytes: impl Read) -> Result<Vec<u8>, String> {
    let mut all = Vec::new();
    bytes.take(INPUT_BYTES as u64 + 1).read_to_end(&mut all).map_err(|error| error.to_string())?;
    match all.trim_ascii().len() {
        _ if all.len() > INPUT_BYTES => Err(too_long()),
        0 => Err("it is empty".into()),
        _ => Ok(all),
    }
}

fn mail(raw: Vec<u8>, read_mail: &ReadMail) -> Item {
    tidings_content::mail::check_line_ends(&raw).map_err(|error| error.to_string())?;
    if !tidings_content::mail::looks_like_mail(&raw) {
        return Err(
            "it does not start with mail headers; if it is plain text, pass --format text".into()
        );
    }
    Ok(read_mail(raw))
}

fn text(bytes: impl Read) -> Result<String, String> {
    let text = String::from_utf8(whole(decoded(bytes))?).map_err(|_| not_utf8())?;
    Ok(text.trim_start_matches(['\r', '\n']).trim_end().to_owned())
}

fn json(bytes: impl Read, zone: &TimeZone) -> Result<Vec<Item>, String> {
    let advice = |error| format!("{error}; if it has a record on each line, pass --format jsonl");
    let values = match serde_json::from_str(&text(bytes)?).map_err(advice)? {
        serde_json::Value::Array(values) => values,
        value => vec![value],
    };
    let record = |(number, value): (usize, _)| {
        PushedRecord::read_value(value, zone)
            .map_err(|problem| format!("record {number}: {problem}"))
    };
    Ok((1..).zip(values).map(record).collect())
}
