//! Cuts a text to the size of a chat's messages.

/// Pieces of at most `limit` UTF-16 units, the strictest way in which a service counts.
///
/// A cut falls at the last paragraph, line or word that leaves its piece at least half full. Only
/// white space at a cut is left out, and no piece is blank.
pub fn split(text: &str, limit: usize) -> Vec<String> {
    let mut pieces = Vec::new();
    let mut rest = text;
    while !rest.is_empty() {
        let (piece, after) = rest.split_at(cut(rest, limit));
        let piece = piece.trim_start_matches(['\r', '\n']).trim_end();
        if !piece.is_empty() {
            pieces.push(piece.to_owned());
        }
        rest = after;
    }
    pieces
}

fn cut(text: &str, limit: usize) -> usize {
    let mut units = 0;
    let overflow = text.char_indices().find(|&(at, character)| {
        units += character.len_utf16();
        units > limit && at > 0
    });
    let Some((end, _)) = overflow else { return text.len() };
    let after = |gap: &str| text[..end].rfind(gap).map(|at| at + gap.len());
    ["\n\n", "\n", " "].into_iter().filter_map(after).find(|&at| at > end / 2).unwrap_or(end)
}
