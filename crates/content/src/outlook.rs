//! The properties of an Outlook mail, which a winmail.dat and a `.msg` file both hold.

use crate::charset;

pub const PLAIN_BODY: u16 = 0x1000;
pub const LONG_NAME: u16 = 0x3707;
const RTF_BODY: u16 = 0x1009;
const HTML_BODY: u16 = 0x1013;
/// The type of a text in UTF-16.
pub const WIDE: u16 = 0x1F;
/// It grows at most eightfold.
const PACKED_BYTES: usize = 8 << 20;

/// A value of that type, as text.
pub fn text(kind: u16, value: &[u8], label: Option<&str>) -> String {
    let text = match kind {
        WIDE => encoding_rs::UTF_16LE.decode(value).0.into_owned(),
        _ => charset::decode(value, label),
    };
    text.trim_end_matches('\0').to_owned()
}

/// The formatted body as a file with a name, given the mail's binary properties by their ids.
pub fn rich_body(
    mut property: impl FnMut(u16) -> Option<Vec<u8>>,
) -> Option<(&'static str, Vec<u8>)> {
    if let Some(html) = property(HTML_BODY) {
        return Some(("message.html", html));
    }
    let packed = property(RTF_BODY).filter(|packed| packed.len() <= PACKED_BYTES)?;
    // The unpacker sets aside as much room as the header claims.
    let claimed = u32::from_le_bytes(*packed.get(4..)?.first_chunk()?) as usize;
    let rtf =
        (claimed <= 8 * PACKED_BYTES).then(|| compressed_rtf::decompress_rtf(&packed).ok())??;
    Some(("message.rtf", rtf.into_bytes()))
}
