//! The headers and footers of a Word or OpenDocument text, which its reader leaves out. Letterheads keep their numbers there.

use std::io::{BufReader, Cursor, Read};

use quick_xml::{Reader, escape::unescape, events::Event};
use zip::ZipArchive;

const XML_BYTES: u64 = 8 << 20;

/// Each line once. What cannot be read is passed over, since the document's own reader has taken the file.
pub(crate) fn lines(bytes: &[u8]) -> Vec<String> {
    let Ok(mut package) = ZipArchive::new(Cursor::new(bytes)) else { return Vec::new() };
    let has_margins = |name: &&str| {
        *name == "styles.xml"
            || ["word/header", "word/footer"].iter().any(|it| name.starts_with(it))
    };
    let (mut names, mut lines) =
        (Vec::from_iter(package.file_names().filter(has_margins).map(String::from)), Vec::new());
    names.sort_by(|a, b| b.cmp(a));
    for name in names {
        let text =
            package.by_name(&name).map(|file| text_of(file.take(XML_BYTES))).unwrap_or_default();
        for line in text.lines().map(str::trim).filter(|line| line.contains(char::is_alphanumeric))
        {
            if !lines.iter().any(|known| known == line) {
                lines.push(line.to_owned());
            }
        }
    }
    lines
}

fn text_of(xml: impl Read) -> String {
    let (mut reader, mut buffer, mut text) =
        (Reader::from_reader(BufReader::new(xml)), Vec::new(), String::new());
    // The open elements, by their local names.
    let mut open = Vec::<Vec<u8>>::new();
    loop {
        let is_in =
            |names: &[&str]| open.iter().any(|name| names.iter().any(|it| it.as_bytes() == name));
        let is_shown = is_in(&["hdr", "ftr", "header", "footer", "header-first", "footer-first"])
            && !is_in(&["instrText", "delText", "Fallback", "posOffset", "align", "page-number"]);
        match reader.read_event_into(&mut buffer) {
            Ok(Event::Start(element)) => open.push(element.local_name().as_ref().into()),
            Ok(Event::End(_)) => text.extend(open.pop().filter(|name| name == b"p").map(|_| '\n')),
            Ok(Event::Empty(element))
                if matches!(
                    element.local_name().as_ref(),
                    b"tab" | b"br" | b"s" | b"line-break"
                ) =>
            {
                text.push(' ')
            }
            Ok(Event::Text(words)) if is_shown => text += &String::from_utf8_lossy(&words),
            Ok(Event::GeneralRef(name)) if is_shown => {
                text +=
                    &unescape(&format!("&{};", String::from_utf8_lossy(&name))).unwrap_or_default()
            }
            Ok(Event::Eof) | Err(_) => return text,
            Ok(_) => {}
        }
        buffer.clear();
    }
}
