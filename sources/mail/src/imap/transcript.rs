//! What a report may have of IMAP's lines: no login, no mail, and no name of a mailbox or a keyword.

use tidings_io::transcript::Transcript;

/// The replies whose every word is the protocol's or the server's own.
const PLAIN: [&str; 9] =
    ["OK", "NO", "BAD", "BYE", "PREAUTH", "CAPABILITY", "SEARCH", "ESEARCH", "FETCH"];

pub(super) fn sent(transcript: &mut Transcript, line: &str, is_secret: bool) {
    let verb = Vec::from_iter(line.split(' ').take(2));
    match verb[..] {
        _ if !is_secret => transcript.add(&format!("> {line}")),
        [tag, verb @ ("LOGIN" | "AUTHENTICATE")] => transcript.add(&format!("> {tag} {verb} …")),
        _ => transcript.add("> …"),
    }
}

pub(super) fn received(transcript: &mut Transcript, frame: &[u8]) {
    let frame = String::from_utf8_lossy(frame);
    let (line, literals) = frame.split_once('\n').unwrap_or((&frame, ""));
    let kind = line
        .split_whitespace()
        .skip(1)
        .find(|word| word.parse::<u64>().is_err())
        .unwrap_or_default();
    let end_of_kind = line.find(kind).map_or(0, |at| at + kind.len());
    let (shown, private) = match kind.to_uppercase() {
        kind if PLAIN.contains(&&*kind) => (line, ""),
        kind if kind == "LIST" => line.split_at(line.find(')').map_or(end_of_kind, |at| at + 1)),
        _ => line.split_at(end_of_kind),
    };
    let keywords = shown.split("FLAGS (").skip(1).filter_map(|list| list.split(')').next());
    let keywords = keywords.flat_map(str::split_whitespace).filter(|flag| !flag.starts_with('\\'));
    keywords.chain([private, literals]).for_each(|text| transcript.withhold(text));
    transcript.add(&format!(
        "< {}{}",
        shown.trim_end(),
        if private.trim().is_empty() { "" } else { " …" }
    ));
}
