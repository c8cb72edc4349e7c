//! Reads Nerve's database.

use std::{fs, io, path::Path, time::Duration};

use anyhow::{Context, Result, ensure};
use jiff::{Timestamp, tz::TimeZone};
use rusqlite::{Connection, Row, types::ValueRef};
use tempfile::TempDir;
use tidings_core::{Metadata, Record, text::count, time};

const ROWS_AT_ONCE: usize = 500;
const BYTES_AT_ONCE: usize = 16 << 20;

pub(super) struct NerveDb {
    database: Connection,
    _copy: TempDir,
}

#[derive(Debug)]
pub(super) struct ConsumerCursor {
    pub(super) consumer: String,
    pub(super) source: String,
    row: i64,
    moved_at: Option<Timestamp>,
}

impl NerveDb {
    /// It reads a copy, since SQLite writes beside even a database that it opens read-only.
    pub(super) fn copy_of(folder: &Path, scratch: &Path) -> Result<Self> {
        let original = folder.join("nerve.db");
        ensure!(
            original.is_file(),
            "there is no {}; name Nerve's home, usually ~/.nerve",
            original.display()
        );
        let copy = TempDir::new_in(scratch)?;
        for name in
            ["nerve.db", "nerve.db-wal"].into_iter().filter(|name| folder.join(name).exists())
        {
            let copied = || {
                io::copy(
                    &mut fs::File::open(folder.join(name))?,
                    &mut fs::File::create(copy.path().join(name))?,
                )
            };
            copied().with_context(|| format!("cannot copy {}", folder.join(name).display()))?;
        }
        let database = Connection::open(copy.path().join("nerve.db"))?;
        let indexed =
            database.execute("CREATE INDEX tidings_by_source ON source_messages (source)", []);
        indexed.with_context(|| {
            format!(
                "{} is not a database of Nerve's, or Nerve is writing to it",
                original.display()
            )
        })?;
        Ok(Self { database, _copy: copy })
    }

    /// The sources that have messages or a cursor. Those of Codex feed no inbox.
    pub(super) fn sources(&self) -> Result<Vec<String>> {
        let sql = "SELECT source FROM source_messages UNION SELECT source FROM sync_cursors WHERE source NOT LIKE 'codex:%'";
        self.all(sql, [], |row| text(row, 0))
    }

    /// In order of consumer. One that has expired still says what its consumer has not read.
    pub(super) fn consumer_cursors(&self) -> Result<Vec<ConsumerCursor>> {
        self.all(
            "SELECT consumer, source, cursor_seq, updated_at FROM consumer_cursors ORDER BY 1, 2",
            [],
            |row| {
                Ok(ConsumerCursor {
                    consumer: text(row, 0)?,
                    source: text(row, 1)?,
                    row: row.get(2)?,
                    moved_at: moment(&text(row, 3)?),
                })
            },
        )
    }

    pub(super) fn sync_cursor(&self, source: &str) -> Result<Option<String>> {
        let cursors =
            self.all("SELECT cursor FROM sync_cursors WHERE source = ?1", [source], |row| {
                text(row, 0)
            })?;
        Ok(cursors.into_iter().find(|cursor| !cursor.is_empty()))
    }

    /// A source's last row, and the latest of its messages' own times that had come when they were stored.
    pub(super) fn newest(&self, source: &str) -> Result<(i64, Option<Timestamp>)> {
        let sql = "SELECT rowid, timestamp, created_at FROM source_messages WHERE source = ?1";
        let rows = self.all(sql, [source], |row| {
            Ok((row.get(0)?, moment(&text(row, 1)?).min(moment(&text(row, 2)?))))
        })?;
        Ok(rows
            .into_iter()
            .fold((0, None), |(last, latest), (row, at)| (last.max(row), latest.max(at))))
    }

    /// The row up to which a consumer has read. A cursor beyond every row means that rows were numbered
    /// anew, and then only the times tell what came after it.
    pub(super) fn last_read(&self, cursor: &ConsumerCursor) -> Result<i64> {
        let top: i64 = self.database.query_row(
            "SELECT coalesce(max(rowid), 0) FROM source_messages",
            [],
            |row| row.get(0),
        )?;
        let Some(moved_at) = cursor.moved_at.filter(|_| cursor.row > top) else {
            return Ok(cursor.row);
        };
        let sql = "SELECT rowid, created_at FROM source_messages WHERE source = ?1 ORDER BY rowid";
        let rows: Vec<(i64, _)> =
            self.all(sql, [&cursor.source], |row| Ok((row.get(0)?, moment(&text(row, 1)?))))?;
        Ok(rows
            .into_iter()
            .find(|&(_, stored_at)| stored_at > Some(moved_at))
            .map_or(top, |(row, _)| row - 1))
    }

    pub(super) fn ids_after(&self, source: &str, row: i64) -> Result<Vec<String>> {
        let sql = "SELECT id FROM source_messages WHERE source = ?1 AND rowid > ?2";
        self.all(sql, (source, row), |row| text(row, 0))
    }

    pub(super) fn has(&self, source: &str, id: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM source_messages WHERE source = ?1 AND id = ?2";
        Ok(!self.all(sql, [source, id], |_| Ok(()))?.is_empty())
    }

    /// The next rows after one, for as long as they are of one source: its name, the last row, and the records.
    pub(super) fn next_records(&self, after: i64) -> Result<Option<(String, i64, Vec<Record>)>> {
        let sql = "SELECT rowid, source, id, record_type, summary, content, timestamp, created_at, metadata, raw_content
            FROM source_messages WHERE rowid > ?1 ORDER BY rowid";
        let mut statement = self.database.prepare_cached(sql)?;
        let (mut rows, mut bytes) = (statement.query([after])?, 0);
        let mut run: Option<(String, i64, Vec<Record>)> = None;
        while let Some(row) = rows.next()? {
            let source = text(row, 1)?;
            let (name, last, records) =
                run.get_or_insert_with(|| (source.clone(), after, Vec::new()));
            if *name != source || records.len() == ROWS_AT_ONCE || bytes > BYTES_AT_ONCE {
                break;
            }
            let record = record(row)?;
            bytes += record.content.len() + record.raw.as_ref().map_or(0, Vec::len);
            records.push(record);
            *last = row.get(0)?;
        }
        Ok(run)
    }

    /// Warnings of chat messages that Nerve has buffered and not yet moved to its inbox.
    pub(super) fn left_behind(&self) -> Result<Vec<String>> {
        if !self.database.table_exists(None, "channel_observations")? {
            return Ok(Vec::new());
        }
        let sql = "SELECT channel, count(*) FROM channel_observations o WHERE id >
            coalesce((SELECT CAST(cursor AS INTEGER) FROM sync_cursors WHERE source IN (o.channel || ':observed', o.channel) ORDER BY source DESC), 0)
            GROUP BY channel";
        self.all(sql, [], |row| {
            let (channel, waiting) = (text(row, 0)?, count(row.get::<_, i64>(1)?.unsigned_abs(), "message"));
            Ok(format!("Nerve's buffer still holds {waiting} of {channel}. Let it sync once more, and import again."))
        })
    }

    fn all<T>(
        &self,
        sql: &str,
        params: impl rusqlite::Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        Ok(self.database.prepare(sql)?.query_map(params, read)?.collect::<Result<_, _>>()?)
    }
}

fn record(row: &Row) -> rusqlite::Result<Record> {
    let (record_type, metadata) = (text(row, 3)?, text(row, 8)?);
    let timestamp = moment(&text(row, 6)?).or(moment(&text(row, 7)?));
    // Our adapters word records otherwise, so one that is listed again must not pass for a change.
    // Only a thread does change, and then it has a later time than this version.
    let is_thread = record_type == "github_notification";
    let version = timestamp
        .filter(|_| is_thread)
        .map(|at| time::after(at, Duration::from_millis(1)).to_string());
    Ok(Record {
        summary: text(row, 4)?,
        metadata: match serde_json::from_str(&metadata) {
            Ok(parsed) => parsed,
            Err(_) => Metadata::from_iter(
                (!metadata.is_empty()).then(|| ("unparsed".to_owned(), metadata.into())),
            ),
        },
        raw: Some(text(row, 9)?.into_bytes()).filter(|raw| !raw.is_empty()),
        immutable: !is_thread,
        record_type,
        timestamp,
        version,
        ..Record::new(text(row, 2)?, text(row, 5)?)
    })
}

/// SQLite lets any column hold anything. NULL is empty.
fn text(row: &Row, column: usize) -> rusqlite::Result<String> {
    Ok(match row.get_ref(column)? {
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => {
            String::from_utf8_lossy(bytes).into_owned()
        }
        ValueRef::Integer(number) => number.to_string(),
        ValueRef::Real(number) => number.to_string(),
        ValueRef::Null => String::new(),
    })
}

pub(super) fn moment(text: &str) -> Option<Timestamp> {
    time::parse_timestamp(text, &TimeZone::UTC).ok()
}
