//! PDF and Office files as text. The readers may panic, loop or inflate a bomb, so they get a process of
//! their own. This crate is internal, and its API may change in any release.

mod margins;
mod outlook;
mod pdf;
mod scans;

use std::io::{self, Read, Write};

use anydoc::{ConvertError, Format};
use base64::prelude::{BASE64_STANDARD, Engine};
use rustix::process::{Resource, Rlimit, setrlimit};
use tidings_content::part::{self, File};
use tidings_core::Part;

const MEMORY_BYTES: u64 = 1 << 30;
const PASSWORD: &str = "it has a password";
const DAMAGED: &str = "it is damaged";

/// A file's text, and what that lacks.
type Reading = (String, Option<String>);

/// Reads a file from standard input, and prints its problem, if any, on the first line, and then its text.
/// With `wants_scans` it prints a line for each scanned page instead: its number, and its picture in base64.
pub fn serve(wants_scans: bool) -> io::Result<()> {
    for (resource, most) in [(Resource::Data, MEMORY_BYTES), (Resource::Core, 0)] {
        // It fails only where the limit is lower already, or the system has none.
        setrlimit(resource, Rlimit { current: Some(most), maximum: Some(most) }).ok();
    }
    let (mut bytes, mut out) = (Vec::new(), io::stdout());
    io::stdin().read_to_end(&mut bytes)?;
    if wants_scans {
        let mut scans = scans::of(&bytes, &pdf::scanned_pages(&bytes)).into_iter();
        return scans.try_for_each(|(page, picture)| {
            writeln!(out, "{page} {}", BASE64_STANDARD.encode(picture))
        });
    }
    let (text, problem) = read(&bytes);
    let (text, problem) = part::within_limit(text, problem);
    write!(out, "{}\n{text}", problem.unwrap_or_default())
}

fn read(bytes: &[u8]) -> Reading {
    let read = match Format::from_bytes(bytes) {
        _ if let Some(mail) = outlook::message(bytes) => Ok(mail),
        Some(Format::Pdf) => pdf::read(bytes),
        Some(format) => match anydoc::to_markdown_bytes(bytes, format) {
            Ok(text)
                if matches!(format, Format::Docx | Format::Odt)
                    && let lines @ [_, ..] = &margins::lines(bytes)[..] =>
            {
                Ok((
                    format!("{}\n\n[Header and footer]\n{}", text.trim_end(), lines.join("\n")),
                    None,
                ))
            }
            Ok(text) => Ok((text, None)),
            Err(ConvertError::Encrypted) => Err(PASSWORD),
            Err(ConvertError::ResourceLimit { .. }) => Err("it is too large once unpacked"),
            Err(_) => Err(DAMAGED),
        },
        None if outlook::is_a_locked_document(bytes) => Err(PASSWORD),
        None => Err("it is of a kind that cannot be read, or is damaged"),
    };
    read.unwrap_or_else(|problem| (String::new(), Some(problem.into())))
}

/// A file within a file, which may be plain text too.
fn read_any(name: &str, bytes: Vec<u8>) -> Reading {
    let mut file =
        File { part: Part { name: name.into(), ..Part::default() }, bytes, charset: None };
    match file.read_if_plain() {
        true if part::has_unread_pictures(&file.part) => {
            (String::new(), Some("it is a picture".into()))
        }
        true => (file.part.text, file.part.problem),
        false => read(&file.bytes),
    }
}
