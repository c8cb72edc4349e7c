//! One SQLite connection, speaking the store's shared SQL.

use std::{path::Path, time::Duration};

use jiff::Timestamp;
use rusqlite::{ErrorCode, Statement, types::ValueRef};

use crate::{
    Fence, Result, StoreError,
    backend::{
        Connection, group_columns,
        sql::{AnyOf, Row, Value, values},
    },
    log::search::query::{Expression, Syntax},
};

/// Another process's write is waited for in steps of a millisecond, for about 20 s in all.
/// SQLite's own steps grow to 100 ms, and would miss every gap in a bulk push.
const BUSY_STEPS: i32 = 20_000;

pub(super) const DAMAGED: &str = "restore it from a backup";

pub(super) struct Database(rusqlite::Connection);

impl Database {
    pub(super) fn open(path: &Path) -> Result<Self> {
        let open = || {
            let mut connection = rusqlite::Connection::open(path)?;
            connection.set_prepared_statement_cache_capacity(128);
            connection.busy_handler(Some(|step| {
                std::thread::sleep(Duration::from_millis(1));
                step < BUSY_STEPS
            }))?;
            connection.execute_batch(
                "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA temp_store = MEMORY;
                 PRAGMA journal_size_limit = 33554432; PRAGMA secure_delete = ON",
            )?;
            Ok(Self(connection))
        };
        open().map_err(|error: rusqlite::Error| {
            classify(&error, format!("{}: {error}", path.display()))
        })
    }

    pub(super) fn run(&mut self, sql: &str) -> Result<()> {
        self.0.prepare_cached(sql)?.raw_execute()?;
        Ok(())
    }

    pub(super) fn run_script(&mut self, sql: &str) -> Result<()> {
        Ok(self.0.execute_batch(sql)?)
    }

    pub(super) fn number(&mut self, sql: &str) -> Result<i64> {
        Ok(self.0.prepare_cached(sql)?.query_row([], |row| row.get(0))?)
    }

    /// Some errors, such as a full disk, end the transaction by themselves.
    pub(super) fn in_transaction(&self) -> bool {
        !self.0.is_autocommit()
    }

    pub(super) fn roll_back(&mut self) -> Result<()> {
        if self.in_transaction() { self.run("ROLLBACK") } else { Ok(()) }
    }

    /// Runs a statement once, or once for each item if a parameter is a list.
    fn for_each_binding(
        &self,
        sql: &str,
        params: &[Value],
        mut run: impl FnMut(&mut Statement) -> Result<()>,
    ) -> Result<()> {
        let mut statement =
            self.0.prepare_cached(&sql.replace("= ANY(", "= (").replace('$', "?"))?;
        let mut list = None;
        for (number, param) in (1..).zip(params) {
            match param {
                Value::List(items) => list = Some((number, items)),
                value => bind(&mut statement, number, value)?,
            }
        }
        let Some((number, items)) = list else { return run(&mut statement) };
        items.iter().try_for_each(|item| {
            bind(&mut statement, number, item)?;
            run(&mut statement)
        })
    }
}

impl Connection for Database {
    fn execute(&mut self, sql: &str, params: &[Value]) -> Result<u64> {
        let mut changed = 0;
        self.for_each_binding(sql, params, |statement| {
            changed += statement.raw_execute()? as u64;
            Ok(())
        })?;
        Ok(changed)
    }

    fn scan(
        &mut self,
        sql: &str,
        params: &[Value],
        each: &mut dyn FnMut(Row) -> Result<()>,
    ) -> Result<()> {
        self.for_each_binding(sql, params, |statement| {
            let width = statement.column_count();
            let mut rows = statement.raw_query();
            while let Some(row) = rows.next()? {
                let columns = (0..width).map(|column| owned(row.get_ref(column)?));
                each(Row::new(columns.collect::<Result<_>>()?))?;
            }
            Ok(())
        })
    }

    fn insert(
        &mut self,
        table: &str,
        columns: &str,
        rows: &[Vec<Value>],
        then: &str,
    ) -> Result<()> {
        let Some(first) = rows.first() else { return Ok(()) };
        let marks = vec!["?"; first.len()].join(", ");
        let mut statement = self
            .0
            .prepare_cached(&format!("INSERT INTO {table} ({columns}) VALUES ({marks}) {then}"))?;
        for row in rows {
            (1..).zip(row).try_for_each(|(number, value)| bind(&mut statement, number, value))?;
            statement.raw_execute()?;
        }
        Ok(())
    }

    fn source_is(&self) -> &'static str {
        "source = $1"
    }

    fn tables(&mut self) -> Result<Vec<(String, Vec<String>)>> {
        let sql = "SELECT t.name, c.name FROM pragma_table_list t, pragma_table_info(t.name) c
            WHERE t.schema = 'main' AND t.type = 'table' AND t.name NOT LIKE 'sqlite%'
                AND t.name NOT LIKE 'search%'
            ORDER BY t.name, c.cid";
        group_columns(self.query(sql, &[])?)
    }

    /// A file lock is held for as long as its process wants it.
    fn holds(&mut self, _: &Fence, _: Timestamp) -> Result<bool> {
        Ok(true)
    }

    /// Other processes notice a commit by themselves.
    fn stir(&mut self) -> Result<()> {
        Ok(())
    }

    fn index_counters(&self) -> &'static str {
        "finder.counters"
    }

    fn index(&mut self, documents: &[(i64, String)]) -> Result<()> {
        let rows: Vec<_> =
            documents.iter().map(|(seq, words)| values![*seq, *words].into()).collect();
        self.insert("search", "rowid, words", &rows, "")
    }

    fn unindex(&mut self, seqs: &[i64]) -> Result<()> {
        self.execute("DELETE FROM search WHERE rowid = ANY($1)", &values![AnyOf(seqs)]).map(drop)
    }

    fn matching(&mut self, expression: &Expression, before: i64, limit: usize) -> Result<Vec<i64>> {
        let phrase = |terms: &[String], is_open| {
            format!("\"{}\"{}", terms.join(" "), if is_open { "*" } else { "" })
        };
        let query =
            expression.spell(&Syntax { and: " AND ", or: " OR ", and_not: " NOT ", phrase });
        let sql = "SELECT rowid FROM search WHERE search MATCH $1 AND rowid < $2 ORDER BY rowid DESC LIMIT $3";
        self.query(sql, &values![query, before, limit])?.iter_mut().map(Row::take).collect()
    }
}

fn bind(statement: &mut Statement, number: usize, value: &Value) -> Result<()> {
    let value = match value {
        Value::Null => ValueRef::Null,
        Value::Int(number) => ValueRef::Integer(*number),
        Value::Text(text) => ValueRef::Text(text.as_bytes()),
        Value::Blob(bytes) => ValueRef::Blob(bytes),
        Value::List(_) => return Err(StoreError::Failed("a list cannot be a column".into())),
    };
    Ok(statement.raw_bind_parameter(number, value)?)
}

fn owned(value: ValueRef) -> Result<Value<'static>> {
    Ok(match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => Value::Int(number),
        ValueRef::Text(text) => Value::Text(String::from_utf8_lossy(text).into_owned().into()),
        ValueRef::Blob(bytes) => Value::Blob(bytes.to_vec().into()),
        ValueRef::Real(_) => return Err(StoreError::Failed("a column holds a fraction".into())),
    })
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        classify(&error, error.to_string())
    }
}

fn classify(error: &rusqlite::Error, text: String) -> StoreError {
    match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
            StoreError::Unavailable(format!("{text}; another program is holding it"))
        }
        Some(ErrorCode::DiskFull) => StoreError::Unavailable(format!("{text}; free some space")),
        Some(ErrorCode::SystemIoFailure | ErrorCode::CannotOpen | ErrorCode::ReadOnly) => {
            StoreError::Unavailable(format!("{text}; check the disk and the file's permissions"))
        }
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
            StoreError::Failed(format!("{text}; {DAMAGED}"))
        }
        _ => StoreError::Failed(text),
    }
}
