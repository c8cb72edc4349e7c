//! The bare addresses in a header, however carelessly or craftily it is written.

use mail_parser::{Addr, HeaderValue, parsers::MessageStream};

/// Parses an address header for [`bare`].
///
/// The parser glues together all that looks like an address between two commas. So a closing
/// bracket gets a comma, and an opening one is doubled to show where the real address starts.
/// In a quoted name or a comment neither does harm.
pub(super) fn parse(written: &[u8]) -> HeaderValue<'static> {
    let mut marked = Vec::with_capacity(written.len());
    for &byte in written {
        match byte {
            b'<' => marked.extend(b"<<"),
            b'>' => marked.extend(b">,"),
            b'\r' | b'\n' => {}
            b'\t' => marked.push(b' '),
            _ => marked.push(byte),
        }
    }
    marked.push(b'\n');
    MessageStream::new(&marked).parse_address().into_owned()
}

pub(super) fn bare<'a>(parsed: &'a HeaderValue<'_>) -> impl Iterator<Item = &'a str> {
    parsed
        .as_address()
        .into_iter()
        .flat_map(|list| list.iter().filter_map(Addr::address))
        .filter_map(|marked| marked.rsplit('<').next())
        .flat_map(|written| {
            // Addresses with no comma between them come as one, which could match a rule for either.
            let several = written.matches('@').count() > 1;
            written
                .split(move |character| several && matches!(character, ' ' | ',' | ';'))
                .filter(move |word| !several || word.contains('@'))
        })
        .map(up_to_end_of_domain)
}

/// Words or a dot after the domain would take the address past a rule for that domain.
fn up_to_end_of_domain(address: &str) -> &str {
    let Some(at) = address.rfind('@') else { return address };
    let domain = address[at + 1..].trim_start();
    let rest = domain.find([' ', ',', ';']).map_or(0, |end| domain.len() - end);
    address[..address.len() - rest].trim_end_matches('.')
}

/// Each word with an `@` in it, in lower case. That is more than there are, and takes linear time.
pub(super) fn likely(written: &str) -> Vec<String> {
    let words = written.split(|it: char| it.is_whitespace() || "<>(),;:\"".contains(it));
    words
        .filter(|word| word.contains('@'))
        .map(|word| up_to_end_of_domain(word).to_lowercase())
        .collect()
}
