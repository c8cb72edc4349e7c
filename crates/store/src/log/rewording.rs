//! Gives a stored message other words.

use std::time::Duration;

use tidings_core::{Metadata, time};

use crate::{
    Message, NewMessage, Result, Task,
    backend::sql::{Tx, values},
    log::{append, messages, parts, search::mends, sources},
};

/// What a message is to say instead. It becomes a revision if a reader may have seen the message.
#[derive(Debug, Clone)]
pub struct Reworded {
    pub summary: String,
    pub content: String,
    pub metadata: Metadata,
    /// How long after the commit readers stop waiting for it.
    pub awaited_for: Duration,
}

pub(crate) fn reword(tx: &mut Tx, task: &Task, reworded: Reworded) -> Result<()> {
    let Task { number: seq, key: source, .. } = task;
    let Some(old) = messages::load(tx, &[*seq], |_| true)?.pop() else { return Ok(()) };
    let Reworded { summary, content, metadata, awaited_for } = reworded;
    let Message { id, record_type, timestamp, thread, handle, priority, quiet, .. } = old;
    let (arrived_at, sender, turn) =
        tx.one("SELECT arrived_at, sender, turn FROM messages WHERE seq = $1", &values![seq])?;
    let new = NewMessage {
        metadata: serde_json::Value::Object(metadata).to_string(),
        raw: messages::raw(tx, *seq)?,
        parts: parts::whole(tx, *seq)?,
        thread,
        handle,
        hash: seq.to_be_bytes().into(),
        id,
        record_type,
        summary,
        content,
        timestamp,
        priority,
        quiet,
        arrived_at,
        sender,
        turn,
        ..NewMessage::default()
    };
    let sql = "SELECT count(*) FROM positions WHERE source = $1 AND seq >= $2";
    let was_handed_out = tx.one::<bool>(sql, &values![source, seq])?;
    let mut state = sources::find_or_add(tx, source)?;
    if was_handed_out || time::between(task.created_at, tx.now) >= awaited_for {
        // The id keeps the hash of what upstream has, so that listing it again is still no news.
        let which = "WHERE source = $1 AND id = $2";
        let hash: Vec<u8> =
            tx.one(&format!("SELECT hash FROM sightings {which}"), &values![source, new.id])?;
        append::append(tx, &task.run()?, &[&new], &mut state)?;
        tx.execute(
            &format!("UPDATE sightings SET hash = $3 {which}"),
            &values![source, new.id, hash],
        )?;
    } else {
        let size = new.size();
        state.bytes += size;
        state.bytes -= tx.one::<u64>("SELECT size FROM messages WHERE seq = $1", &values![seq])?;
        let sql = "UPDATE messages SET summary = $2, content = $3, metadata = $4, size = $5 WHERE seq = $1";
        tx.execute(sql, &values![seq, new.summary, new.content, new.metadata, size])?;
        mends::owe_rewording(tx, *seq)?;
    }
    sources::save(tx, source, &state)
}
