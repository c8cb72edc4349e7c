//! The form that the model fills in, and its checks.

use serde::Deserialize;
use serde_json::{Value, json};
use tidings_core::text;

const TEXT_CHARS: usize = 400;
/// One message may well hold several tasks, but not hundreds.
const ITEMS_PER_MESSAGE: usize = 10;

#[derive(Deserialize)]
struct Form {
    items: Vec<Item>,
}

#[derive(Debug, PartialEq, Eq, Deserialize)]
pub(super) struct Item {
    pub(super) kind: Kind,
    pub(super) messages: Vec<i64>,
    #[serde(default)]
    pub(super) text: Option<String>,
    #[serde(default)]
    pub(super) open_task: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Kind {
    Task,
    Fact,
    Noise,
}

pub(super) fn schema(seqs: &[i64], open_tasks: &[u64]) -> Value {
    let open_tasks: Value = open_tasks.iter().map(|&id| json!(id)).chain([Value::Null]).collect();
    let item = json!({
        "type": "object",
        "properties": {
            "kind": {"enum": ["task", "fact", "noise"]},
            "messages": {"type": "array", "items": {"enum": seqs}, "minItems": 1, "maxItems": seqs.len()},
            "text": {"type": "string", "minLength": 1, "maxLength": TEXT_CHARS},
            "open_task": {"enum": open_tasks},
        },
        "required": ["kind", "messages", "text", "open_task"],
        "additionalProperties": false,
    });
    let items = json!({"type": "array", "items": item, "minItems": 1, "maxItems": 3 * seqs.len()});
    json!({"type": "object", "properties": {"items": items}, "required": ["items"], "additionalProperties": false})
}

/// The items of an answer, or what is wrong with it, in words that the model can act on.
pub(super) fn read(answer: &str, seqs: &[i64], open_tasks: &[u64]) -> Result<Vec<Item>, String> {
    // Models put a code fence or a few words around it.
    let json = &answer[answer.find('{').ok_or("it holds no JSON object")?..];
    let Form { mut items } = Form::deserialize(&mut serde_json::Deserializer::from_str(json))
        .map_err(|error| {
            format!("it is not the JSON asked for: {}", text::shorten(&error.to_string(), 200))
        })?;
    if items.len() > ITEMS_PER_MESSAGE * seqs.len() {
        return Err("it has too many items".into());
    }
    for item in &mut items {
        let words = text::one_line(item.text.as_deref().unwrap_or_default());
        let is_wordless = !words.contains(char::is_alphanumeric);
        if item.messages.is_empty() || (is_wordless && item.kind != Kind::Noise) {
            return Err("an item lacks its messages or its text".into());
        }
        if let Some(seq) = item.messages.iter().find(|seq| !seqs.contains(seq)) {
            return Err(format!("there is no message with seq {seq}"));
        }
        item.open_task.take_if(|_| item.kind != Kind::Task);
        if let Some(id) = item.open_task.filter(|id| !open_tasks.contains(id)) {
            return Err(format!("there is no open task {id}"));
        }
        item.text = Some(text::shorten(&words, TEXT_CHARS).into_owned());
    }
    let is_left_out = |seq: &&i64| items.iter().all(|item| !item.messages.contains(seq));
    match seqs.iter().filter(is_left_out).take(50).collect::<Vec<_>>() {
        left_out if left_out.is_empty() => Ok(without_repeats(items)),
        left_out => Err(format!("no item has the messages {left_out:?}")),
    }
}

/// Small models say the same thing several times.
fn without_repeats(items: Vec<Item>) -> Vec<Item> {
    let mut kept: Vec<Item> = Vec::new();
    for item in items {
        let is_same = |earlier: &&mut Item| {
            (earlier.kind, &earlier.text, earlier.open_task)
                == (item.kind, &item.text, item.open_task)
        };
        match kept.iter_mut().find(is_same) {
            Some(earlier) => earlier.messages.extend(item.messages),
            None => kept.push(item),
        }
    }
    for item in &mut kept {
        item.messages.sort_unstable();
        item.messages.dedup();
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_is_taken_only_if_it_accounts_for_the_batch_and_invents_nothing() {
        let form =
            |item: &str| format!(r#"{{"items": [{item}, {{"kind": "noise", "messages": [2]}}]}}"#);
        let good =
            form(r#"{"kind": "task", "messages": [1, 1], "text": "Pay\n it", "open_task": 7}"#);
        let task = Item {
            kind: Kind::Task,
            messages: vec![1],
            text: Some("Pay it".into()),
            open_task: Some(7),
        };
        assert_eq!(read(&format!("Here:\n```json\n{good}\n```"), &[1, 2], &[7]).unwrap()[0], task);

        for (answer, problem) in [
            ("Sure!".into(), "no JSON"),
            ("{}".into(), "missing field `items`"),
            (good[..30].into(), "EOF"),
            (form(r#"{"kind": "order", "messages": [1]}"#), "unknown variant"),
            (form(r#"{"kind": "task", "messages": [1]}"#), "lacks"),
            (form(r#"{"kind": "task", "messages": [1], "text": "..."}"#), "lacks"),
            (form(r#"{"kind": "fact", "messages": [], "text": "x"}"#), "lacks"),
            (form(r#"{"kind": "noise", "messages": [1, 3]}"#), "no message with seq 3"),
            (form(r#"{"kind": "noise", "messages": [2]}"#), "no item has the messages [1]"),
            (good.replace('7', "8"), "no open task 8"),
            (form(&[r#"{"kind": "noise", "messages": [1]}"#; 20].join(",")), "too many"),
        ] {
            let refusal = read(&answer, &[1, 2], &[7]).unwrap_err();
            assert!(refusal.contains(problem), "{answer}: {refusal}");
        }
    }
}
