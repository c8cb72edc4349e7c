//! A PDF's text, page by page.

use pdf_inspector::{PageMarkdown, PdfError};
use tidings_content::part::{SCAN, SCANNED_PAGES};

use crate::{DAMAGED, PASSWORD, Reading};

pub(crate) fn read(bytes: &[u8]) -> Result<Reading, &'static str> {
    let pages = pages(bytes)?;
    let scanned = pages.iter().filter(|page| is_scanned(page)).count();
    if scanned == pages.len() {
        return Err(SCAN);
    }
    let marked = pages.iter().map(|page| {
        let text = Some(page.markdown.trim()).filter(|text| !text.is_empty());
        format!("[Page {}]\n{}", page.page + 1, text.unwrap_or("[No text can be read here.]"))
    });
    let problem =
        (scanned > 0).then(|| format!("{scanned} of its {} {SCANNED_PAGES}", pages.len()));
    Ok((Vec::from_iter(marked).join("\n\n"), problem))
}

/// Their numbers, from 1.
pub(crate) fn scanned_pages(bytes: &[u8]) -> Vec<u32> {
    pages(bytes)
        .iter()
        .flatten()
        .filter(|page| is_scanned(page))
        .map(|page| page.page + 1)
        .collect()
}

fn pages(bytes: &[u8]) -> Result<Vec<PageMarkdown>, &'static str> {
    match pdf_inspector::extract_pages_markdown_mem(bytes, None) {
        Ok(read) if !read.pages.is_empty() => Ok(read.pages),
        Err(PdfError::Encrypted) => Err(PASSWORD),
        _ => Err(DAMAGED),
    }
}

fn is_scanned(page: &PageMarkdown) -> bool {
    page.needs_ocr && page.markdown.trim().is_empty()
}
