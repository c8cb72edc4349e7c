//! For putting a message's text together from the pieces that its service sends.

use serde_json::Value;

/// What is no list has none.
pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// A line or more for each piece that is not blank.
pub fn lines(pieces: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(pieces.into_iter().filter(|piece| !piece.trim().is_empty())).join("\n")
}
