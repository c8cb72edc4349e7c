//! Clients take `@path` in a prompt for a file to attach, with no tool and no consent.

/// Puts a backslash before each `@` that starts a word. An address stays as it is.
pub fn escape(text: &str) -> String {
    escape_after(text, |before| !before.is_ascii_alphanumeric())
}

/// For a client that finds a mention in the middle of a word too.
pub(crate) fn escape_all(text: &str) -> String {
    escape_after(text, |_| true)
}

/// The same JSON value, spelt with no `@`.
pub fn escape_in_json(json: &serde_json::Value) -> String {
    json.to_string().replace('@', r"\u0040")
}

fn escape_after(text: &str, starts_one: fn(char) -> bool) -> String {
    let (mut escaped, mut before) = (String::with_capacity(text.len()), '\n');
    for character in text.chars() {
        if character == '@' && before != '\\' && starts_one(before) {
            escaped.push('\\');
        }
        escaped.push(character);
        before = character;
    }
    escaped
}
