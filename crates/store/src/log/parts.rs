//! What came attached to messages.

use tidings_core::Part;

use crate::{
    Message, Result,
    backend::sql::{AnyOf, Tx, columns, values},
};

/// A part without its text.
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
}

columns!(PartOutline: part, name, media_type, bytes, characters, problem);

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
            part.text
        ])
    });
    let columns = format!("seq, {}, text", PartOutline::COLUMNS);
    tx.db.insert("parts", &columns, &rows.collect::<Vec<_>>(), "")
}

pub(crate) fn whole(tx: &mut Tx, seq: i64) -> Result<Vec<Part>> {
    let sql =
        format!("SELECT {}, text FROM parts WHERE seq = $1 ORDER BY part", PartOutline::COLUMNS);
    let part = |(PartOutline { name, media_type, bytes, problem, .. }, text)| Part {
        name,
        media_type,
        bytes,
        text,
        problem,
    };
    Ok(tx.all(&sql, &values![seq])?.into_iter().map(part).collect())
}

/// Gives the messages with these seqs their outlines.
pub(crate) fn outline(tx: &mut Tx, messages: &mut [Message], seqs: &[i64]) -> Result<()> {
    if seqs.is_empty() {
        return Ok(());
    }
    let sql = format!("SELECT seq, {} FROM parts WHERE seq = ANY($1)", PartOutline::COLUMNS);
    let mut outlines: Vec<(i64, PartOutline)> = tx.all(&sql, &values![AnyOf(seqs)])?;
    outlines.sort_by_key(|(_, outline)| outline.part);
    for message in messages {
        let own = outlines.extract_if(.., |(seq, _)| *seq == message.seq);
        message.parts = own.map(|(_, outline)| outline).collect();
    }
    Ok(())
}
