//! Keeps the messages about a document from readers, once the document is out of their view.
//!
//! It is applied wherever messages are loaded, so that no way of reading passes it by. They are not
//! removed, since a slip in a config must destroy nothing.

use std::{collections::BTreeMap, sync::Arc};

use tidings_core::Metadata;

use crate::{
    Message, Result, Store,
    backend::sql::{AnyOf, Tx, values},
    documents::versions,
};

const WITHHELD: &str = "A change to a file that is out of view";

pub type HidesPath = Arc<dyn Fn(&str) -> bool + Send + Sync>;
/// For each source of documents, which of its paths the config hides.
pub type Veil = BTreeMap<String, HidesPath>;

#[derive(PartialEq)]
enum Sight {
    Shown,
    /// It has been deleted, or moved to where it may not be seen, since the change. Its name was seen, and its text is not.
    Gone,
    Hidden,
}

impl Store {
    /// The same store, read through a veil.
    pub fn behind(self, veil: Veil) -> Self {
        Self { veil: Some(Arc::new(veil)).filter(|veil| !veil.is_empty()), ..self }
    }
}

fn sight(tx: &mut Tx, source: &str, path: Option<&str>, metadata: &Metadata) -> Result<Sight> {
    let Some((hides, path)) = tx.veil.as_ref().and_then(|veil| veil.get(source)).zip(path) else {
        return Ok(Sight::Shown);
    };
    if hides(path) {
        return Ok(Sight::Hidden);
    }
    let sql = "SELECT count(*) FROM documents WHERE source = $1 AND path = $2 AND hash IS NOT NULL";
    let from = metadata.get("from_version").and_then(|version| version.as_i64()).unwrap_or(0);
    let is_shown = tx.one(sql, &values![source, path])?
        && from >= versions::last_taken_away(tx, source, path)?;
    Ok(if is_shown { Sight::Shown } else { Sight::Gone })
}

pub(crate) fn draw(tx: &mut Tx, message: &mut Message) -> Result<()> {
    let sight = sight(tx, &message.source, message.thread.as_deref(), &message.metadata)?;
    if sight == Sight::Hidden {
        (message.id, message.summary) = (message.seq.to_string(), WITHHELD.into());
        (message.metadata, message.thread, message.handle) = Default::default();
    }
    if sight != Sight::Shown {
        (message.content, message.condensed) = (message.summary.clone(), None);
    }
    Ok(())
}

/// Those of a source's messages whose text may be seen. That another matches a search would tell what it says.
pub(crate) fn in_view(tx: &mut Tx, source: &str, seqs: Vec<i64>) -> Result<Vec<i64>> {
    if !tx.veil.as_ref().is_some_and(|veil| veil.contains_key(source)) {
        return Ok(seqs);
    }
    let (sql, mut shown) =
        ("SELECT seq, thread, metadata FROM messages WHERE seq = ANY($1)", Vec::new());
    for (seq, (path, metadata)) in
        tx.all::<(i64, (Option<String>, Metadata))>(sql, &values![AnyOf(&seqs)])?
    {
        shown.extend(
            (sight(tx, source, path.as_deref(), &metadata)? == Sight::Shown).then_some(seq),
        );
    }
    Ok(shown)
}
