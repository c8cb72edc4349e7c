//! The queue of dropped records that wait for their source's hook.

use std::collections::HashSet;

use crate::{
    Result, Store,
    backend::{
        Scope,
        sql::{AnyOf, Tx, values},
    },
};

/// How many drops of one source are remembered, so that a re-listed one is not reported again.
const REMEMBERED: usize = 4096;

/// What the hook is told of one dropped record.
#[derive(Debug, Clone)]
pub struct DropNotice {
    /// A notice is queued once for each key.
    pub key: String,
    pub line: String,
}

/// The notices of one batch.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct QueuedDrops {
    pub lines: Vec<String>,
    last: i64,
}

impl Store {
    /// The oldest batch that the source's hook has not been given. It stays queued until
    /// [`Store::finish_drops`], so a crash does not cost the hook its attempt.
    pub async fn next_drops(&self, source: &str) -> Result<Option<QueuedDrops>> {
        let source = source.to_owned();
        self.read(move |tx| {
            let sql = "SELECT number, batch_end FROM drops
                WHERE source = $1 AND line IS NOT NULL ORDER BY number LIMIT 1";
            let Some((first, last)) = tx.first::<(i64, i64)>(sql, &values![source])? else {
                return Ok(None);
            };
            let sql = "SELECT line FROM drops WHERE source = $1 AND number BETWEEN $2 AND $3 ORDER BY number";
            Ok(Some(QueuedDrops { lines: tx.all(sql, &values![source, first, last])?, last }))
        })
        .await
    }

    pub async fn finish_drops(&self, source: &str, drops: &QueuedDrops) -> Result<()> {
        let (source, last) = (source.to_owned(), drops.last);
        self.write(&[Scope::Log], move |tx| {
            let sql = "UPDATE drops SET line = NULL WHERE source = $1 AND number <= $2 AND line IS NOT NULL";
            tx.execute(sql, &values![source, last])?;
            let sql = "DELETE FROM drops WHERE source = $1 AND number <= (SELECT number FROM drops
                WHERE source = $1 AND number <= $2 ORDER BY number DESC LIMIT 1 OFFSET $3)";
            tx.execute(sql, &values![source, last, REMEMBERED]).map(drop)
        })
        .await
    }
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

    let first = tx.take_numbers("drop", fresh.len())?;
    let numbered: Vec<_> = (first..).zip(fresh).collect();
    let Some(&(last, _)) = numbered.last() else { return Ok(()) };
    let rows = numbered
        .iter()
        .map(|(number, notice)| Vec::from(values![source, *number, last, notice.key, notice.line]));
    tx.db.insert("drops", "source, number, batch_end, key, line", &rows.collect::<Vec<_>>(), "")?;
    tx.announce(source)
}
