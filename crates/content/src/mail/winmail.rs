//! Opens Outlook's winmail.dat, as MS-OXTNEF describes it.

use mail_parser::Encoding;

use super::walk::Attachment;
use crate::{charset, outlook};

/// The type of the attachment that stands for a body which is not plain text.
pub(super) const BODY: &str = "application/x-outlook-body";

const SIGNATURE: &[u8] = b"\x78\x9F\x3E\x22";
const CODE_PAGE: u32 = 0x0006_9007;
const PLAIN_BODY: u32 = 0x0002_800C;
const MAIL_PROPERTIES: u32 = 0x0006_9003;
const NEXT_FILE: u32 = 0x0006_9002;
const FILE_NAME: u32 = 0x0001_8010;
const FILE_DATA: u32 = 0x0006_800F;
const FILE_PROPERTIES: u32 = 0x0006_9005;

/// Its plain text and its files. `None` if it is damaged, or has neither.
pub(super) fn open(bytes: &[u8]) -> Option<(String, Vec<Attachment<'static>>)> {
    let mut rest = Bytes(bytes.strip_prefix(SIGNATURE)?.get(2..)?);
    let (mut label, mut text, mut body, mut files) = (None, String::new(), None, Vec::new());
    // Each attribute is a level, an id, a length, its value and a checksum.
    while rest.0.len() >= 9 {
        let (_, id, length) = (rest.take(1)?, rest.number()?, rest.number()?);
        let (value, _) = (rest.take(length as usize)?, rest.take(2)?);
        let narrow = || charset::decode(value, label.as_deref()).trim_end_matches('\0').to_owned();
        let property = |id| properties(value).find(|property| property.0 == id);
        let words =
            |id| property(id).map(|(_, kind, value)| outlook::text(kind, value, label.as_deref()));
        match (id, files.last_mut()) {
            (CODE_PAGE, _) => label = Some(format!("windows-{}", Bytes(value).number()?)),
            (PLAIN_BODY, _) => text = narrow(),
            (MAIL_PROPERTIES, _) => {
                text = words(outlook::PLAIN_BODY).unwrap_or(text);
                body = outlook::rich_body(|id| property(id).map(|(.., value)| value.to_vec()));
            }
            (NEXT_FILE, _) => files.push(file("application/octet-stream", None, Vec::new())),
            (FILE_NAME, Some(file)) => file.file_name = Some(narrow()),
            (FILE_DATA, Some(file)) => file.encoded = value.to_vec().into(),
            (FILE_PROPERTIES, Some(file)) => {
                file.file_name = words(outlook::LONG_NAME).or(file.file_name.take());
            }
            _ => {}
        }
    }
    let body = body.filter(|_| text.trim().is_empty());
    files.splice(..0, body.map(|(name, bytes)| file(BODY, Some(name.into()), bytes)));
    (!text.is_empty() || !files.is_empty()).then_some((text, files))
}

fn file(media_type: &str, file_name: Option<String>, bytes: Vec<u8>) -> Attachment<'static> {
    Attachment {
        media_type: media_type.into(),
        file_name,
        content_id: None,
        charset: None,
        is_inline: false,
        encoded: bytes.into(),
        encoding: Encoding::None,
    }
}

/// The id, type and last value of each property, up to the first that makes no sense.
fn properties(list: &[u8]) -> impl Iterator<Item = (u16, u16, &[u8])> {
    const SEVERAL: u16 = 0x1000;
    const FIRST_NAMED: u16 = 0x8000;
    let mut rest = Bytes(list.get(4..).unwrap_or_default());
    std::iter::from_fn(move || {
        let tag = rest.number()?;
        let (id, kind) = ((tag >> 16) as u16, tag as u16);
        if id >= FIRST_NAMED {
            let (_guid, is_text) = (rest.take(16)?, rest.number()? != 0);
            if is_text { rest.counted() } else { rest.take(4) }?;
        }
        let size = match kind & !SEVERAL {
            0x0D | 0x1E | 0x1F | 0x102 => None,
            0x05..=0x07 | 0x14 | 0x40 => Some(8),
            0x48 => Some(16),
            _ => Some(4),
        };
        let count = if size.is_none() || kind & SEVERAL != 0 { rest.number()? } else { 1 };
        let next = |_, _| match size {
            Some(size) => rest.take(size),
            None => rest.counted(),
        };
        Some((id, kind, (0..count).try_fold(&[][..], next)?))
    })
}

struct Bytes<'a>(&'a [u8]);

impl<'a> Bytes<'a> {
    fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }

    fn number(&mut self) -> Option<u32> {
        self.take(4)?.first_chunk().copied().map(u32::from_le_bytes)
    }

    /// A length, and that many bytes, padded to a multiple of four.
    fn counted(&mut self) -> Option<&'a [u8]> {
        let length = self.number()? as usize;
        self.take(length.checked_next_multiple_of(4)?)?.get(..length)
    }
}
