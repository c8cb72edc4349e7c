//! The operations that make a block's next content from its present one. None checks anything:
//! whatever they propose passes through the one edit function.

use regex::Regex;
use serde_json::Value;
use tidings_core::limits::BLOCK_BYTES;

use super::{Op, Request, Shape};

pub(super) fn apply(shape: &Shape, content: &str, request: &Request) -> Result<String, String> {
    let mut whole = shape.parse(content)?;
    let value = match &request.section {
        Some(section) => {
            whole.get_mut(section).ok_or_else(|| format!("it has no section {section:?}"))?
        }
        None => &mut whole,
    };
    let given = request.content.clone();
    match (request.op, value) {
        (Op::Write, value) => *value = needed(given, "content")?,
        (Op::SetField, Value::Object(map)) => {
            match (needed(request.field.clone(), "field")?, given) {
                (field, Some(given)) => drop(map.insert(field, given)),
                (field, None) => drop(map.shift_remove(&field)),
            }
        }
        (Op::SetField, _) => return Err("only a map has fields".into()),
        (Op::Append, Value::Object(map)) => {
            let field = needed(request.field.clone(), "field or section")?;
            append(
                map.get_mut(&field).ok_or_else(|| format!("it has no field {field:?} yet"))?,
                needed(given, "content")?,
            )?;
        }
        (Op::Append, value) => append(value, needed(given, "content")?)?,
        (_, Value::String(text)) => *text = rewrite_text(text, request)?,
        (_, value) => {
            let rewritten = rewrite_text(&format!("{value:#}\n"), request)?;
            *value = serde_json::from_str(&rewritten)
                .map_err(|error| format!("it would no longer be JSON: {error}"))?;
        }
    }
    Ok(shape.print(&whole))
}

pub(super) fn needed<T>(argument: Option<T>, name: &str) -> Result<T, String> {
    argument.ok_or_else(|| format!("this op needs {name}"))
}

/// Text gains a line, a list an item, and a counter a number.
fn append(value: &mut Value, more: Value) -> Result<(), String> {
    match (&mut *value, more) {
        (Value::String(text), Value::String(more)) => {
            let on_new_line = text.is_empty() || text.ends_with('\n') || more.starts_with('\n');
            text.extend([if on_new_line { "" } else { "\n" }, &more]);
        }
        (Value::Array(items), more) => items.push(more),
        (Value::Number(count), more) => {
            let sum =
                count.as_i64().zip(more.as_i64()).and_then(|(count, more)| count.checked_add(more));
            *value = sum.ok_or("only a whole number can be added to a counter")?.into();
        }
        _ => return Err("that cannot be appended to it".into()),
    }
    Ok(())
}

fn rewrite_text(text: &str, request: &Request) -> Result<String, String> {
    let content = || needed(request.content.as_ref().and_then(Value::as_str), "content, as text");
    match request.op {
        Op::Patch => {
            let patch = format!("{}\n", content()?.trim_end_matches('\n'));
            let patch = diffy::Patch::from_str(&patch)
                .map_err(|error| format!("that is not a unified diff: {error}"))?;
            if patch.hunks().is_empty() {
                return Err("that diff has no hunk in it".into());
            }
            diffy::apply(text, &patch).map_err(|error| format!("the diff does not fit: {error}"))
        }
        Op::EditRange => {
            let lines: Vec<&str> = text.split_inclusive('\n').collect();
            let start = needed(request.offset, "offset")?.saturating_sub(1);
            let end = start.saturating_add(request.limit.unwrap_or(1));
            let replaced = lines
                .get(start..end)
                .ok_or_else(|| format!("it has only {} lines", lines.len()))?;
            let (new, ends_line) = (
                content()?,
                end < lines.len() || replaced.last().is_some_and(|line| line.ends_with('\n')),
            );
            let line_end =
                if ends_line && !new.is_empty() && !new.ends_with('\n') { "\n" } else { "" };
            Ok([&lines[..start].concat(), new, line_end, &lines[end..].concat()].concat())
        }
        _ => replace(text, request),
    }
}

fn replace(text: &str, request: &Request) -> Result<String, String> {
    let (old, new) = (
        needed(request.old.as_deref().filter(|old| !old.is_empty()), "old")?,
        needed(request.new.as_deref(), "new")?,
    );
    let is_regex = request.regex == Some(true);
    let pattern = Regex::new(&if is_regex { old.to_owned() } else { regex::escape(old) })
        .map_err(|error| error.to_string())?;
    let (skipped, most) = (
        request.nth.unwrap_or(1).saturating_sub(1),
        if request.all == Some(true) { usize::MAX } else { 1 },
    );
    let (mut replaced, mut copied_to) = (String::new(), None);
    for found in pattern.captures_iter(text).skip(skipped).take(most) {
        let whole = found.get_match();
        replaced.push_str(&text[copied_to.unwrap_or(0)..whole.start()]);
        if is_regex {
            found.expand(new, &mut replaced)
        } else {
            replaced.push_str(new)
        }
        copied_to = Some(whole.end());
        if replaced.len() > BLOCK_BYTES {
            return Err("the result would be too large for a block".into());
        }
    }
    Ok(replaced + &text[copied_to.ok_or("`old` does not occur in it, or not that often")?..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_mangled_edit_panics() {
        let samples = [
            r#"{"op":"patch","content":"@@ -1,2 +1,2 @@\n é\n-b\n+c\n"}"#,
            r#"{"op":"replace","old":"(é|b)*","new":"$1","regex":true,"nth":2}"#,
            r#"{"op":"edit_range","offset":2,"limit":1,"content":"c"}"#,
        ];
        tidings_testkit::fuzz(&samples, 3000, |json| {
            if let Ok(request) = serde_json::from_slice(json) {
                drop(apply(&Shape::default(), "é\nb\n", &request));
            }
        });
    }
}
