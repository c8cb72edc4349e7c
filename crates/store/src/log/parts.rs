//! What came attached to messages.

use tidings_core::Part;

use crate::{
    Message, Result, Store,
    backend::sql::{AnyOf, FromRow, Row, Tx, columns, values},
    log::{search::mends, sources},
};

/// A part, with only the start of its text.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, schemars::JsonSchema)]
pub struct PartOutline {
    /// From 1.
    pub part: u32,
    pub name: String,
    #[serde(rename = "type")]
    pub media_type: String,
    pub bytes: u64,
    /// Of its text.
    pub characters: u64,
    /// Why its text is missing or incomplete.
    pub problem: Option<String>,
    /// Its start. get_message has the rest.
    pub text: String,
}

columns!(PartOutline: part, name, media_type, bytes, characters, problem, text);

const START_CHARS: usize = 300;

impl Store {
    /// Nothing, if it has gone.
    pub async fn part_text(&self, seq: i64, part: u32) -> Result<String> {
        let sql = "SELECT text FROM parts WHERE seq = $1 AND part = $2";
        self.read(move |tx| Ok(tx.first(sql, &values![seq, part])?.unwrap_or_default())).await
    }

    /// Whole, with the files that were fetched for them.
    pub async fn parts(&self, seq: i64) -> Result<Vec<Part>> {
        self.read(move |tx| whole(tx, seq)).await
    }
}

/// It does nothing if the message has gone.
pub(crate) fn replace(tx: &mut Tx, seq: i64, parts: &[Part]) -> Result<()> {
    let Some((source, size)) = tx.first::<(String, u64)>(
        "SELECT source, size FROM messages WHERE seq = $1",
        &values![seq],
    )?
    else {
        return Ok(());
    };
    let bytes = |parts: &[Part]| parts.iter().map(|part| part.size() as u64).sum::<u64>();
    let (before, after) = (bytes(&whole(tx, seq)?), bytes(parts));
    tx.execute("DELETE FROM parts WHERE seq = $1", &values![seq])?;
    insert(tx, seq, parts)?;
    tx.execute(
        "UPDATE messages SET size = $2, has_parts = $3 WHERE seq = $1",
        &values![seq, size + after - before, !parts.is_empty()],
    )?;
    let mut state = sources::find_or_add(tx, &source)?;
    state.bytes = state.bytes + after - before;
    sources::save(tx, &source, &state)?;
    mends::owe_rewording(tx, seq)
}

pub(crate) fn insert(tx: &mut Tx, seq: i64, parts: &[Part]) -> Result<()> {
    let counted: Vec<_> = (1u32..)
        .zip(parts)
        .map(|(number, part)| (number, part.text.chars().count(), part))
        .collect();
    let rows = counted.iter().map(|(number, characters, part)| {
        Vec::from(values![
            seq,
            *number,
            part.name,
            part.media_type,
            part.bytes,
            *characters,
            part.problem,
            part.text,
            part.handle,
            part.file
        ])
    });
    let columns = format!("seq, {}, handle, file", PartOutline::COLUMNS);
    tx.db.insert("parts", &columns, &rows.collect::<Vec<_>>(), "")
}

pub(crate) fn whole(tx: &mut Tx, seq: i64) -> Result<Vec<Part>> {
    let sql = "SELECT name, media_type, bytes, text, problem, handle, file FROM parts WHERE seq = $1 ORDER BY part";
    tx.all(sql, &values![seq])
}

impl FromRow for Part {
    fn from_row(row: &mut Row) -> Result<Self> {
        Ok(Self {
            name: row.take()?,
            media_type: row.take()?,
            bytes: row.take()?,
            text: row.take()?,
            problem: row.take()?,
            handle: row.take()?,
            file: row.take()?,
        })
    }
}

/// Gives the messages with these seqs their outlines.
pub(crate) fn outline(tx: &mut Tx, messages: &mut [Message], seqs: &[i64]) -> Result<()> {
    if seqs.is_empty() {
        return Ok(());
    }
    let columns = PartOutline::COLUMNS.replace("text", &format!("substr(text, 1, {START_CHARS})"));
    let sql = format!("SELECT seq, {columns} FROM parts WHERE seq = ANY($1)");
    let mut outlines: Vec<(i64, PartOutline)> = tx.all(&sql, &values![AnyOf(seqs)])?;
    outlines.sort_by_key(|(_, outline)| outline.part);
    for message in messages {
        let own = outlines.extract_if(.., |(seq, _)| *seq == message.seq);
        message.parts = own.map(|(_, outline)| outline).collect();
    }
    Ok(())
}
