//! A PDF's text, page by page.

use std::collections::HashMap;

use pdf_inspector::{PageMarkdown, PdfError};
use tidings_content::part::{SCAN, SCANNED_PAGES};

use crate::{DAMAGED, PASSWORD, Reading};

const WHOLE_PAGE: [f32; 4] = [-1e5, -1e5, 1e5, 1e5];
/// Fewer words than this beside a picture are a scanner's stamp.
const STAMP_WORDS: usize = 6;

struct Page {
    /// From 1.
    number: u32,
    text: String,
    is_scanned: bool,
}

pub(crate) fn read(bytes: &[u8]) -> Result<Reading, &'static str> {
    let pages = pages(bytes)?;
    if pages.iter().all(|page| page.is_scanned && page.text.is_empty()) {
        return Err(SCAN);
    }
    let marked = pages.iter().map(|Page { number, text, .. }| {
        format!(
            "[Page {number}]\n{}",
            if text.is_empty() { "[No text can be read here.]" } else { text }
        )
    });
    let scanned = pages.iter().filter(|page| page.is_scanned).count();
    let problem =
        (scanned > 0).then(|| format!("{scanned} of its {} {SCANNED_PAGES}", pages.len()));
    Ok((Vec::from_iter(marked).join("\n\n"), problem))
}

/// Their numbers, from 1.
pub(crate) fn scanned_pages(bytes: &[u8]) -> Vec<u32> {
    pages(bytes).iter().flatten().filter(|page| page.is_scanned).map(|page| page.number).collect()
}

/// The reader's layout keeps tables, but passes over what looks to it like a page's number or a scan. Its bare lines have those.
fn pages(bytes: &[u8]) -> Result<Vec<Page>, &'static str> {
    let laid_out = match pdf_inspector::extract_pages_markdown_mem(bytes, None) {
        Ok(read) if !read.pages.is_empty() => read.pages,
        Err(PdfError::Encrypted) => return Err(PASSWORD),
        _ => return Err(DAMAGED),
    };
    let regions = Vec::from_iter(laid_out.iter().map(|page| (page.page, vec![WHOLE_PAGE])));
    let bare = pdf_inspector::extract_text_in_regions_mem(bytes, &regions).map_err(|_| DAMAGED)?;
    let page = |(PageMarkdown { page, markdown, needs_ocr, .. }, bare): (
        _,
        pdf_inspector::PageRegionResult,
    )| {
        let lines = bare
            .regions
            .into_iter()
            .find(|it| it.ocr_reason.is_none())
            .map(|it| without_pictures(&it.text))
            .unwrap_or_default();
        let text = completed(markdown.trim(), lines.trim(), page + 1);
        Page {
            number: page + 1,
            is_scanned: needs_ocr && text.split_whitespace().count() < STAMP_WORDS,
            text,
        }
    };
    Ok(laid_out.into_iter().zip(bare).map(page).collect())
}

/// The bare lines name each picture as the file does, which no reader of the page sees.
fn without_pictures(bare: &str) -> String {
    let mut pieces = bare.split("[Image: ");
    let first = pieces.next();
    first
        .into_iter()
        .chain(pieces.map(|it| it.split_once(']').map_or(it, |(_, rest)| rest)))
        .collect()
}

fn completed(laid_out: &str, bare: &str, page: u32) -> String {
    let mut lacking = HashMap::<&str, i32>::new();
    for (text, step) in [(bare, 1), (laid_out, -1)] {
        numbers(text).for_each(|number| *lacking.entry(number).or_default() += step);
    }
    let (lines, page) = (Vec::from_iter(bare.lines().map(str::trim)), page.to_string());
    let is_lost = |&at: &usize| {
        let is_the_pages =
            [0, lines.len() - 1].contains(&at) && numbers(lines[at]).any(|it| it == page);
        !is_the_pages
            && lines[at].split_whitespace().count() <= 4
            && numbers(lines[at]).any(|it| lacking[it] > 0)
    };
    let lost = Vec::from_iter((0..lines.len()).filter(is_lost));
    if laid_out.is_empty() || !lost.is_empty() && !laid_out.contains("\n|") {
        return bare.into();
    }
    let in_context = |at: usize| {
        format!("\n\n[Also on this page] {}", lines[at.saturating_sub(1)..=at].join(" / "))
    };
    laid_out.to_owned() + &String::from_iter(lost.into_iter().map(in_context))
}

fn numbers(text: &str) -> impl Iterator<Item = &str> {
    text.split(|it: char| !it.is_ascii_digit()).filter(|digits| !digits.is_empty())
}
