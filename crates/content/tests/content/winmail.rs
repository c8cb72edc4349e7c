//! A winmail.dat whose body and names are only among its properties, as Outlook writes them.

use tidings_content::mail::files;
use tidings_testkit::TestMail;

fn attribute(id: u32, value: &[u8]) -> Vec<u8> {
    [&[1][..], &id.to_le_bytes(), &(value.len() as u32).to_le_bytes(), value, &[0, 0]].concat()
}

/// A list with a named number, and then one property of bytes.
fn properties(tag: u32, value: &[u8]) -> Vec<u8> {
    let numbers = [2, 0x8001_0003, 0, 0, 0, 0, 0, 7, 42, tag, 1, value.len() as u32];
    [
        &numbers.map(u32::to_le_bytes).concat(),
        value,
        &[0; 3][..value.len().next_multiple_of(4) - value.len()],
    ]
    .concat()
}

#[test]
fn its_formatted_body_is_a_part_unless_the_mail_has_words_of_its_own() {
    let rtf = r"{\rtf1\ansi Pay 420 by Friday\par}";
    let name = Vec::from_iter("Übersicht März.txt\0".encode_utf16().flat_map(u16::to_le_bytes));
    let winmail = [
        b"\x78\x9F\x3E\x22\0\0".to_vec(),
        attribute(
            0x0006_9003,
            &properties(0x1009_0102, &compressed_rtf::compress_rtf(rtf).unwrap()),
        ),
        attribute(0x0006_9002, &[0; 14]),
        attribute(0x0001_8010, b"UBERSI~1.TXT\0"),
        attribute(0x0006_800F, b"figures"),
        attribute(0x0006_9005, &properties(0x3707_001F, &name)),
    ]
    .concat();
    let read =
        |body| files(&TestMail::new("a").body(body).attach(&[("winmail.dat", &winmail)]).bytes());
    let parts = Vec::from_iter(
        read("").into_iter().map(|file| (file.part.name, String::from_utf8(file.bytes).unwrap())),
    );
    assert_eq!(
        parts,
        [("message.rtf".into(), rtf.into()), ("Übersicht März.txt".into(), "figures".into())]
    );
    assert_eq!(read("Pay 420 by Friday").len(), 1);
}
