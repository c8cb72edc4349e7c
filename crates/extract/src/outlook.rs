//! Outlook's `.msg`, in which each property of a mail is a stream of a compound file.

use std::io::{Cursor, Read};

use cfb::CompoundFile;
use tidings_content::charset;

const HEADING: [(&str, &str); 4] =
    [("Subject", "0037"), ("From", "0C1A"), ("From address", "0C1F"), ("To", "0E04")];
const BODY: &str = "1000";

pub(crate) fn is_a_locked_document(bytes: &[u8]) -> bool {
    CompoundFile::open(Cursor::new(bytes)).is_ok_and(|file| file.is_stream("EncryptedPackage"))
}

/// Its text, and what that lacks. `None` if it is no such file.
pub(crate) fn message(bytes: &[u8]) -> Option<(String, Option<String>)> {
    let mut file = CompoundFile::open(Cursor::new(bytes))
        .ok()
        .filter(|file| file.is_stream("__properties_version1.0"))?;
    let attached =
        file.read_root_storage().filter(|entry| entry.name().starts_with("__attach")).count();
    let mut property = |tag: &str| {
        [("001F", true), ("001E", false)].into_iter().find_map(|(kind, is_wide)| {
            let mut bytes = Vec::new();
            file.open_stream(format!("__substg1.0_{tag}{kind}"))
                .ok()?
                .read_to_end(&mut bytes)
                .ok()?;
            let text = if is_wide {
                encoding_rs::UTF_16LE.decode(&bytes).0.into_owned()
            } else {
                charset::decode(&bytes, None)
            };
            Some(text.trim_end_matches('\0').to_owned())
        })
    };
    let heading = String::from_iter(
        HEADING.iter().filter_map(|(name, tag)| Some(format!("{name}: {}\n", property(tag)?))),
    );
    let body = property(BODY);
    let problem = match (&body, attached) {
        (None, _) => Some("it has no plain body".into()),
        (_, 0) => None,
        _ => Some("its own attachments are not read".into()),
    };
    Some((format!("{heading}\n{}", body.unwrap_or_default()), problem))
}
