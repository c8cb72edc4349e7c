//! PDF and Office files as text. The readers may panic, loop or inflate a bomb, so they get a process of
//! their own. This crate is internal, and its API may change in any release.

mod outlook;

use std::io::{self, Read, Write};

use anydoc::{ConvertError, Format};
use pdf_inspector::PdfError;
use rustix::process::{Resource, Rlimit, setrlimit};
use tidings_content::part;

const MEMORY_BYTES: u64 = 1 << 30;
const PASSWORD: &str = "it has a password";
const DAMAGED: &str = "it is damaged";

/// Reads a file from standard input. Prints its problem, if any, on the first line, and then its text.
pub fn serve() -> io::Result<()> {
    for (resource, most) in [(Resource::Data, MEMORY_BYTES), (Resource::Core, 0)] {
        // It fails only where the limit is lower already, or the system has none.
        setrlimit(resource, Rlimit { current: Some(most), maximum: Some(most) }).ok();
    }
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes)?;
    let (text, problem) =
        read(&bytes).unwrap_or_else(|problem| (String::new(), Some(problem.into())));
    let (text, problem) = part::within_limit(text, problem);
    write!(io::stdout(), "{}\n{text}", problem.unwrap_or_default())
}

/// The text, and what it lacks.
fn read(bytes: &[u8]) -> Result<(String, Option<String>), &'static str> {
    if let Some(mail) = outlook::message(bytes) {
        return Ok(mail);
    }
    match Format::from_bytes(bytes) {
        Some(Format::Pdf) => pdf(bytes),
        Some(format) => match anydoc::to_markdown_bytes(bytes, format) {
            Ok(text) => Ok((text, None)),
            Err(ConvertError::Encrypted) => Err(PASSWORD),
            Err(ConvertError::ResourceLimit { .. }) => Err("it is too large once unpacked"),
            Err(_) => Err(DAMAGED),
        },
        None if outlook::is_a_locked_document(bytes) => Err(PASSWORD),
        None => Err("it is of a kind that cannot be read, or is damaged"),
    }
}

fn pdf(bytes: &[u8]) -> Result<(String, Option<String>), &'static str> {
    let pages = match pdf_inspector::extract_pages_markdown_mem(bytes, None) {
        Ok(read) => read.pages,
        Err(PdfError::Encrypted) => return Err(PASSWORD),
        Err(_) => return Err(DAMAGED),
    };
    let unread =
        pages.iter().filter(|page| page.markdown.trim().is_empty() && page.needs_ocr).count();
    if unread == pages.len() {
        return Err("it has only pictures, or letters that cannot be made out");
    }
    let marked = pages.iter().map(|page| {
        let text = Some(page.markdown.trim()).filter(|text| !text.is_empty());
        format!("[Page {}]\n{}", page.page + 1, text.unwrap_or("[No text can be read here.]"))
    });
    let problem = (unread > 0)
        .then(|| format!("{unread} of its {} pages have no text that can be read", pages.len()));
    Ok((Vec::from_iter(marked).join("\n\n"), problem))
}
