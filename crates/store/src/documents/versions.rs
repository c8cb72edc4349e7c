//! The versions of documents. What a delta means is up to the caller.

use jiff::Timestamp;

use crate::{
    Archive, Fence, Result,
    backend::sql::{Tx, columns, values},
    tasks::held,
};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DocumentKey {
    pub source: String,
    pub path: String,
}

/// What is known of a document's newest version. One never seen has the default.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Head {
    pub version: i64,
    /// `None` if it does not exist.
    pub hash: Option<Vec<u8>>,
    pub stamp: Option<i64>,
    /// A write that was begun, and is not yet a version.
    pub intent: Option<String>,
}
columns!(Head: version, hash, stamp, intent);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Version {
    pub version: i64,
    /// The version whose delta stands alone, and on which this one's builds.
    pub chain: i64,
    pub author: String,
    pub note: String,
    pub created_at: Timestamp,
    /// `None` for a deletion.
    pub hash: Option<Vec<u8>>,
}
columns!(Version: version, chain, author, note, created_at, hash);

#[derive(Debug, Clone)]
pub struct NewVersion {
    pub version: Version,
    pub delta: Vec<u8>,
    /// Whether [`Store::outside_changes`] lists it.
    pub from_outside: bool,
}

/// What a scan found at a path that needs no lock: nothing new, or a file never seen before.
#[derive(Debug, Clone)]
pub struct Sighted {
    pub path: String,
    pub stamp: Option<i64>,
    /// The version that the scan compared it with.
    pub version: i64,
    pub first: Option<NewVersion>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OutsideChange {
    pub change: i64,
    pub path: String,
    pub version: i64,
}
columns!(OutsideChange: change, path, version);

const KEY: &str = "source = $1 AND path = $2";
const LAST_OUTSIDE: &str = "(SELECT max(version) FROM versions
    WHERE source = $1 AND path = $2 AND change IS NOT NULL AND version > 1)";

impl Archive {
    pub async fn document(&self, key: DocumentKey) -> Result<Head> {
        let sql = format!("SELECT {} FROM documents WHERE {KEY}", Head::COLUMNS);
        self.0
            .read(move |tx| Ok(tx.first(&sql, &values![key.source, key.path])?.unwrap_or_default()))
            .await
    }

    /// The newest versions of all documents, each with its source and path. First sightings are left out.
    pub async fn recent_edits(&self, limit: usize) -> Result<Vec<(String, String, Version)>> {
        let sql = format!(
            "SELECT source, path, {} FROM versions WHERE version > 1 OR author <> 'outside'
             ORDER BY created_at DESC LIMIT $1",
            Version::COLUMNS
        );
        self.0.read(move |tx| tx.all(&sql, &values![limit])).await
    }

    /// Every document that a source has ever had, by path.
    pub async fn documents(&self, source: &str) -> Result<Vec<(String, Head)>> {
        let (sql, source) = (
            format!("SELECT path, {} FROM documents WHERE source = $1", Head::COLUMNS),
            source.to_owned(),
        );
        self.0.read(move |tx| tx.all(&sql, &values![source])).await
    }

    /// Notes a write before it is made, or with `None` that it was not made after all.
    pub async fn set_intent(
        &self,
        key: DocumentKey,
        intent: Option<String>,
        fence: Fence,
    ) -> Result<()> {
        self.0
            .write(&[], move |tx| {
                tx.check(&fence)?;
                let sql = "INSERT INTO documents (source, path, intent) VALUES ($1, $2, $3)
                ON CONFLICT (source, path) DO UPDATE SET intent = $3, stamp = NULL";
                tx.execute(sql, &values![key.source, key.path, intent]).map(drop)
            })
            .await
    }

    /// Adds versions, the last of which becomes the head, and clears the intent. Chains that end
    /// more than `keep` versions back are removed, but for those that a held edit builds on, and
    /// those of the last outside change, which may not have reached the inbox yet.
    ///
    /// Returns false, adding nothing, if the first of them is not the next version.
    pub async fn add_versions(
        &self,
        key: DocumentKey,
        versions: Vec<NewVersion>,
        keep: u32,
        fence: Fence,
    ) -> Result<bool> {
        self.0
            .write(&[], move |tx| {
                tx.check(&fence)?;
                for new in &versions {
                    if !add(tx, &key.source, &key.path, new, "")? {
                        return Ok(false);
                    }
                }
                let oldest_kept =
                    versions.last().map_or(0, |new| new.version.version) - i64::from(keep) + 1;
                let sql = format!(
                    "DELETE FROM versions WHERE {KEY}
                    AND version < (SELECT chain FROM versions WHERE {KEY} AND version = $3)
                    AND chain NOT IN (SELECT chain FROM versions WHERE {KEY}
                        AND version IN (SELECT base FROM held_edits WHERE {KEY}
                            UNION SELECT {LAST_OUTSIDE} UNION SELECT {LAST_OUTSIDE} - 1))"
                );
                tx.execute(&sql, &values![key.source, key.path, oldest_kept])?;
                Ok(true)
            })
            .await
    }

    /// Records many findings at once. One whose document has moved on meanwhile is passed over.
    pub async fn note_sighted(&self, source: &str, sighted: Vec<Sighted>) -> Result<()> {
        let source = source.to_owned();
        self.0.write(&[], move |tx| {
            for Sighted { path, stamp, mut version, first } in sighted {
                if let Some(first) = &first {
                    version += i64::from(add(tx, &source, &path, first, "AND documents.intent IS NULL")?);
                }
                let sql = "INSERT INTO documents (source, path, stamp) VALUES ($1, $2, $3) ON CONFLICT (source, path)
                    DO UPDATE SET stamp = $3 WHERE documents.version = $4 AND documents.intent IS NULL";
                tx.execute(sql, &values![source, path, stamp, version])?;
            }
            Ok(())
        })
        .await
    }

    /// A version and the deltas that make it, oldest first, unless it is no longer kept.
    pub async fn version(
        &self,
        key: DocumentKey,
        version: i64,
    ) -> Result<Option<(Version, Vec<Vec<u8>>)>> {
        self.0.read(move |tx| {
            let sql = format!("SELECT {} FROM versions WHERE {KEY} AND version = $3", Version::COLUMNS);
            let Some(found) = tx.first::<Version>(&sql, &values![key.source, key.path, version])? else { return Ok(None) };
            let sql = format!("SELECT delta FROM versions WHERE {KEY} AND version BETWEEN $3 AND $4 ORDER BY version");
            let deltas = tx.all(&sql, &values![key.source, key.path, found.chain, version])?;
            Ok(Some((found, deltas)))
        })
        .await
    }

    /// The newest `limit` versions before the given one.
    pub async fn versions(
        &self,
        key: DocumentKey,
        before: i64,
        limit: usize,
    ) -> Result<Vec<Version>> {
        let sql = format!(
            "SELECT {} FROM versions WHERE {KEY} AND version < $3 ORDER BY version DESC LIMIT $4",
            Version::COLUMNS
        );
        self.0.read(move |tx| tx.all(&sql, &values![key.source, key.path, before, limit])).await
    }

    /// The first `limit` changes made outside after the given one, oldest first.
    pub async fn outside_changes(
        &self,
        source: &str,
        after: i64,
        limit: usize,
    ) -> Result<Vec<OutsideChange>> {
        let sql = format!(
            "SELECT {} FROM versions WHERE source = $1 AND change > $2 ORDER BY change LIMIT $3",
            OutsideChange::COLUMNS
        );
        let source = source.to_owned();
        self.0.read(move |tx| tx.all(&sql, &values![source, after, limit])).await
    }

    /// Every document whose path passes a test, with how many versions of it are kept and the seqs of the
    /// messages about it.
    pub async fn traces(
        &self,
        is_wanted: impl Fn(&str) -> bool + Send + 'static,
    ) -> Result<Vec<(DocumentKey, u64, Vec<i64>)>> {
        self.0
            .read(move |tx| {
                let mut traces = Vec::new();
                for (source, path) in tx.all::<(String, String)>(
                    "SELECT source, path FROM documents ORDER BY source, path",
                    &[],
                )? {
                    if is_wanted(&path) {
                        let versions = tx.one(
                            &format!("SELECT count(*) FROM versions WHERE {KEY}"),
                            &values![source, path],
                        )?;
                        let seqs = tx.all(
                            "SELECT seq FROM messages WHERE source = $1 AND thread = $2",
                            &values![source, path],
                        )?;
                        traces.push((DocumentKey { source, path }, versions, seqs));
                    }
                }
                Ok(traces)
            })
            .await
    }

    /// The version in which its owner last deleted it or moved it away, or 0.
    pub async fn last_taken_away(&self, key: DocumentKey) -> Result<i64> {
        self.0.read(move |tx| last_taken_away(tx, &key.source, &key.path)).await
    }

    pub async fn awaits_approval(&self, key: DocumentKey) -> Result<bool> {
        let sql = format!(
            "SELECT count(*) FROM tasks WHERE hold IS NOT NULL AND number IN (SELECT id FROM held_edits WHERE {KEY})"
        );
        self.0.read(move |tx| Ok(tx.one::<u64>(&sql, &values![key.source, key.path])? > 0)).await
    }

    /// Removes a document's versions before one, and the edits that wait on them. With `None`, all of it.
    pub async fn forget_versions(&self, key: DocumentKey, before: Option<i64>) -> Result<()> {
        self.0
            .write(&[], move |tx| match before {
                None => forget(tx, &key.source, &key.path),
                Some(before) => {
                    release_held(tx, &key.source, &key.path)?;
                    tx.execute(
                        &format!("DELETE FROM versions WHERE {KEY} AND version < $3"),
                        &values![key.source, key.path, before],
                    )
                    .map(drop)
                }
            })
            .await
    }

    /// The host that has a source's documents. `claimant` becomes it if there is none yet.
    pub async fn document_host(
        &self,
        source: &str,
        claimant: Option<String>,
    ) -> Result<Option<String>> {
        let source = source.to_owned();
        self.0.write(&[], move |tx| {
            if let Some(host) = claimant {
                let sql = "INSERT INTO document_hosts (source, host) VALUES ($1, $2) ON CONFLICT DO NOTHING";
                tx.execute(sql, &values![source, host])?;
            }
            tx.first("SELECT host FROM document_hosts WHERE source = $1", &values![source])
        })
        .await
    }
}

/// Returns false if it is not the next version, or the further condition does not hold.
fn add(tx: &mut Tx, source: &str, path: &str, new: &NewVersion, only_if: &str) -> Result<bool> {
    let Version { version, chain, author, note, created_at, hash } = &new.version;
    // The counter's row is locked first, and until the commit, so changes appear in their order.
    let change = new.from_outside.then(|| tx.take_numbers("change", 1)).transpose()?;
    let sql = format!(
        "INSERT INTO documents (source, path, version, hash) VALUES ($1, $2, $3, $4)
         ON CONFLICT (source, path) DO UPDATE SET version = $3, hash = $4, stamp = NULL, intent = NULL
         WHERE documents.version + 1 = $3 {only_if}"
    );
    if tx.execute(&sql, &values![source, path, version, hash])? == 0 {
        return Ok(false);
    }
    let row =
        values![source, path, version, chain, author, note, created_at, hash, change, new.delta];
    tx.db.insert(
        "versions",
        &format!("source, path, {}, change, delta", Version::COLUMNS),
        &[row.into()],
        "",
    )?;
    Ok(true)
}

/// Forgets the documents that were deleted before a time, unless an edit is held for them.
pub(crate) fn forget_deleted(tx: &mut Tx, before: Timestamp) -> Result<()> {
    let sql = "SELECT d.source, d.path FROM documents d
        JOIN versions v ON v.source = d.source AND v.path = d.path AND v.version = d.version
        WHERE d.hash IS NULL AND d.intent IS NULL AND v.created_at < $1
            AND NOT EXISTS (SELECT 1 FROM held_edits e WHERE e.source = d.source AND e.path = d.path)";
    tx.all::<(String, String)>(sql, &values![before])?
        .iter()
        .try_for_each(|(source, path)| forget(tx, source, path))
}

/// The last version that is a deletion from outside, or 0.
pub(crate) fn last_taken_away(tx: &mut Tx, source: &str, path: &str) -> Result<i64> {
    let sql = format!(
        "SELECT coalesce(max(version), 0) FROM versions WHERE {KEY} AND hash IS NULL AND change IS NOT NULL"
    );
    tx.one(&sql, &values![source, path])
}

fn release_held(tx: &mut Tx, source: &str, path: &str) -> Result<()> {
    let ids = tx.all(&format!("SELECT id FROM held_edits WHERE {KEY}"), &values![source, path])?;
    ids.into_iter().try_for_each(|id| held::release(tx, id))
}

pub(crate) fn forget(tx: &mut Tx, source: &str, path: &str) -> Result<()> {
    release_held(tx, source, path)?;
    for table in ["documents", "versions"] {
        tx.execute(&format!("DELETE FROM {table} WHERE {KEY}"), &values![source, path])?;
    }
    Ok(())
}
