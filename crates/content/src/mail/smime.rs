//! Opens an opaque S/MIME signature.

use yasna::{BERReaderSeq, Tag};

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
