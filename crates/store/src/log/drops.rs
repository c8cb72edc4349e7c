//! Tells a source's hook of each dropped record once.

use std::collections::HashSet;

use crate::{
    Result,
    backend::sql::{AnyOf, Tx, values},
    tasks::queue::{self, NewTask},
};

/// The kind of task whose payload is the input of one run of a hook.
pub const DROP_HOOK: &str = "drop_hook";
/// How many drops of one source are remembered, so that a re-listed one is not reported again.
const REMEMBERED: usize = 4096;
/// A batch with more than this reaches the hook in several runs.
const INPUT_BYTES: usize = 16 << 20;

/// What the hook is told of one dropped record.
#[derive(Debug, Clone)]
pub struct DropNotice {
    /// A notice is queued once for each key.
    pub key: String,
    pub line: String,
}

pub(crate) fn queue(tx: &mut Tx, source: &str, notices: &[DropNotice]) -> Result<()> {
    if notices.is_empty() {
        return Ok(());
    }
    let keys: Vec<&str> = notices.iter().map(|notice| notice.key.as_str()).collect();
    let sql = "SELECT key FROM drops WHERE source = $1 AND key = ANY($2)";
    let mut known: HashSet<String> =
        tx.all(sql, &values![source, AnyOf(&keys)])?.into_iter().collect();
    let fresh: Vec<_> = notices.iter().filter(|notice| known.insert(notice.key.clone())).collect();
    if fresh.is_empty() {
        return Ok(());
    }
    let numbered: Vec<_> = (tx.take_numbers("drop", fresh.len())?..).zip(fresh).collect();
    let rows =
        numbered.iter().map(|(number, notice)| Vec::from(values![source, *number, notice.key]));
    tx.db.insert("drops", "source, number, key", &rows.collect::<Vec<_>>(), "")?;
    let sql = "DELETE FROM drops WHERE source = $1 AND number <= (SELECT number FROM drops
        WHERE source = $1 ORDER BY number DESC LIMIT 1 OFFSET $2)";
    tx.execute(sql, &values![source, REMEMBERED])?;

    let mut inputs: Vec<(i64, String)> = Vec::new();
    for (number, DropNotice { line, .. }) in numbered {
        match inputs.last_mut().filter(|(_, input)| input.len() + line.len() < INPUT_BYTES) {
            Some((_, input)) => input.extend([line, "\n"]),
            None => inputs.push((number, format!("{line}\n"))),
        }
    }
    for &(number, ref payload) in &inputs {
        queue::add(tx, NewTask { kind: DROP_HOOK, key: source, number, hold: None, payload })?;
    }
    tx.announce(source)
}
