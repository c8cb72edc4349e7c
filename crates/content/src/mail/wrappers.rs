//! Opens what some mail programs wrap a mail in.

use mail_parser::Encoding;
use yasna::{BERReaderSeq, Tag};

use super::walk::Attachment;
use crate::charset;

const SIGNED_DATA: [u64; 7] = [1, 2, 840, 113_549, 1, 7, 2];

/// The entity within an opaque S/MIME signature, which is not checked. `None` if it is encrypted.
pub(super) fn signed(bytes: &[u8]) -> Option<Vec<u8>> {
    let skip_rest = |fields: &mut BERReaderSeq| {
        while fields.read_optional(|field| field.read_der())?.is_some() {}
        Ok(())
    };
    let content = yasna::parse_ber(bytes, |whole| {
        whole.read_sequence(|whole| {
            let is_signed = *whole.next().read_oid()?.components() == SIGNED_DATA;
            let content = whole.next().read_tagged(Tag::context(0), |signed| {
                signed.read_sequence(|signed| {
                    // Its version, and its digests.
                    signed.next().read_der().and_then(|_| signed.next().read_der())?;
                    let content = signed.next().read_sequence(|inner| {
                        inner.next().read_oid()?;
                        inner.next().read_tagged(Tag::context(0), |content| content.read_bytes())
                    })?;
                    skip_rest(signed).map(|()| content)
                })
            })?;
            Ok(is_signed.then_some(content))
        })
    });
    content.ok()?
}

/// The plain text and the files in a winmail.dat. `None` if it is damaged, or has neither.
pub(super) fn winmail(bytes: &[u8]) -> Option<(String, Vec<Attachment<'static>>)> {
    const WINMAIL_SIGNATURE: &[u8] = b"\x78\x9F\x3E\x22";
    const CODE_PAGE: u32 = 0x0006_9007;
    const BODY: u32 = 0x0002_800C;
    const NEXT_FILE: u32 = 0x0006_9002;
    const FILE_NAME: u32 = 0x0001_8010;
    const FILE_DATA: u32 = 0x0006_800F;

    let number = |bytes: &[u8]| bytes.first_chunk().copied().map(u32::from_le_bytes);
    let mut rest = bytes.strip_prefix(WINMAIL_SIGNATURE)?.get(2..)?;
    let (mut label, mut body, mut files) = (None, String::new(), Vec::new());
    // Each attribute is a level, an id, a length, its value and a checksum.
    while let Some((head, after)) = rest.split_first_chunk::<9>() {
        let (value, after) = after.split_at_checked(number(&head[5..])? as usize)?;
        rest = after.get(2..)?;
        let text = || charset::decode(value, label.as_deref()).trim_end_matches('\0').to_owned();
        match (number(&head[1..])?, files.last_mut()) {
            (CODE_PAGE, _) => label = Some(format!("windows-{}", number(value)?)),
            (BODY, _) => body = text(),
            (NEXT_FILE, _) => files.push(Attachment {
                media_type: "application/octet-stream".into(),
                file_name: None,
                content_id: None,
                charset: None,
                is_inline: false,
                encoded: Vec::new().into(),
                encoding: Encoding::None,
            }),
            (FILE_NAME, Some(file)) => file.file_name = Some(text()),
            (FILE_DATA, Some(file)) => file.encoded = value.to_vec().into(),
            _ => {}
        }
    }
    (!body.is_empty() || !files.is_empty()).then_some((body, files))
}
