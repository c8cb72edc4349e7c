//! One transaction on PostgreSQL, run from a thread that may block.

use std::{
    borrow::Cow,
    collections::BTreeMap,
    convert::identity,
    error::Error,
    fmt::Write,
    pin::pin,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use deadpool_postgres::ClientWrapper;
use futures::{
    FutureExt, TryFutureExt, TryStreamExt,
    executor::block_on,
    future::{LocalBoxFuture, join, join_all},
};
use jiff::Timestamp;
use tidings_core::{Clock, time};
use tokio::time::Instant;
use tokio_postgres::{
    SimpleQueryMessage, Statement, binary_copy::BinaryCopyInWriter, error::SqlState,
};
use tokio_util::sync::CancellationToken;

use super::{MIGRATIONS, listener::CHANNEL, pooler, values::owned};
use crate::{
    Fence, Result, StoreError,
    backend::{
        Access, Connection, Region, check_format, group_columns,
        sql::{AnyOf, Row, Tx, Value, values},
    },
    log::search::query::{Expression, Syntax},
};

/// The first half of the key of our advisory locks: "tidi" in ASCII.
const LOCK_SPACE: i32 = 0x7469_6469;
const FIRST_CONSUMER_LOCK: i32 = 64;

/// A `tsvector` holds no position beyond this, and no more than so many for one word.
const LAST_POSITION: usize = 16_383;
const POSITIONS_PER_WORD: usize = 255;
/// A copy takes a round trip more than an insert, and less for each row.
const COPY_FROM_ROWS: usize = 64;
/// A posted write is kept as a copy until it is sent, so a large one is sent at once.
const POSTED_BYTES: usize = 256 << 10;
const MOST_UNSENT: usize = 32;

/// How long the server's clock is gone by without asking it again.
const TIME_HOLDS_FOR: Duration = Duration::from_secs(2);

/// What the server's clock last said, and when.
#[derive(Default)]
pub(super) struct ServerTime(Mutex<Option<(Timestamp, Instant)>>);

impl ServerTime {
    fn told(&self) -> MutexGuard<'_, Option<(Timestamp, Instant)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn estimate(&self) -> Option<Timestamp> {
        let (told, at) = self.told().filter(|(_, at)| at.elapsed() < TIME_HOLDS_FOR)?;
        Some(time::after(told, at.elapsed()))
    }
}

pub(super) struct Session<'a> {
    client: &'a ClientWrapper,
    is_pooled: bool,
    given_up: CancellationToken,
    heard_at: &'a Mutex<Instant>,
    /// The beginning and the posted writes, which go with the next statement that is waited for.
    unsent: Vec<LocalBoxFuture<'a, Result<()>>>,
    idle: bool,
    stirred: bool,
}

impl<'a> Session<'a> {
    pub(super) fn new(
        client: &'a ClientWrapper,
        is_pooled: bool,
        given_up: CancellationToken,
        heard_at: &'a Mutex<Instant>,
    ) -> Self {
        Self {
            client,
            is_pooled,
            given_up,
            heard_at,
            unsent: Vec::new(),
            idle: true,
            stirred: false,
        }
    }

    /// Returns whether the connection is known to be outside any transaction, and so fit to use again.
    pub(super) fn end(self) -> bool {
        self.idle
    }

    pub(super) fn transact<T>(
        &mut self,
        access: Access,
        time: &ServerTime,
        clock: Option<&dyn Clock>,
        work: impl FnOnce(&mut Tx) -> Result<T>,
    ) -> Result<T> {
        self.idle = false;
        let only_reads = matches!(access, Access::Read | Access::Search);
        let is_brisk = !self.is_pooled && (only_reads || matches!(access, Access::Deliver(_)));
        let beginning = begin(self.client, access, self.is_pooled);
        let now = match time.estimate().filter(|_| is_brisk) {
            Some(now) => {
                self.unsent.push(beginning.map_ok(drop).boxed_local());
                now
            }
            None => {
                let now = self.block_on(beginning)??;
                time.told().insert((now, Instant::now())).0
            }
        };
        let outcome = work(&mut Tx::new(self, clock.map_or(now, Clock::now)));
        if is_brisk && only_reads && outcome.is_ok() {
            // It is sent at once, and its answer is of no use.
            self.idle = !self.unsent.is_empty()
                || self.client.batch_execute("COMMIT").now_or_never().is_none_or(|it| it.is_ok());
            return outcome;
        }
        let end = match (&outcome, self.stirred) {
            (Ok(_), true) => &format!("NOTIFY {CHANNEL}; COMMIT"),
            (Ok(_), false) => "COMMIT",
            (Err(_), _) => "ROLLBACK",
        };
        if self.is_pooled {
            // This closes the statements while the server's connection is still ours.
            self.client.statement_cache.clear();
        }
        let ended = self.wait(self.client.batch_execute(end));
        self.idle = ended.is_ok();
        outcome.and_then(|value| ended.map(|()| value))
    }

    fn wait<T>(
        &mut self,
        reply: impl Future<Output = Result<T, tokio_postgres::Error>>,
    ) -> Result<T> {
        // Requests are sent in the order in which they are first polled.
        let mut earlier = Vec::new();
        for mut request in self.unsent.drain(..) {
            match (&mut request).now_or_never() {
                // One that could not even be sent has aborted nothing, so no commit may follow it.
                Some(outcome) => outcome?,
                None => earlier.push(request),
            }
        }
        let (outcomes, reply) = self.block_on(join(join_all(earlier), reply))?;
        // The first error is the cause of all after it.
        outcomes.into_iter().try_for_each(identity)?;
        Ok(reply?)
    }

    /// It leaves unsent what is, unless a pooler needs the transaction to have begun.
    fn prepared(&mut self, sql: &str) -> Result<Statement> {
        let statement = self.client.prepare_cached(sql);
        if self.is_pooled { self.wait(statement) } else { Ok(self.block_on(statement)??) }
    }

    fn block_on<T>(&self, reply: impl Future<Output = T>) -> Result<T> {
        let reply = block_on(self.given_up.run_until_cancelled(reply));
        *self.heard_at.lock().unwrap_or_else(PoisonError::into_inner) = Instant::now();
        reply.ok_or_else(|| StoreError::Unavailable("the transaction was given up".into()))
    }
}

/// Begins, takes the locks, and reads the clock and the format, all in one round trip.
///
/// The lock on the log is held until the commit is visible. So seqs appear in order, and a
/// reader that has seen one has seen all before it.
async fn begin(client: &ClientWrapper, access: Access, is_pooled: bool) -> Result<Timestamp> {
    let (isolation, patience, format) = match access {
        Access::Read | Access::Search => ("REPEATABLE READ READ ONLY", "", "0"),
        Access::Write(_) | Access::Deliver(_) | Access::Index => {
            ("READ COMMITTED", "", "(SELECT max(version) FROM schema_version)")
        }
        Access::Exclusive => (
            "READ COMMITTED",
            "SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = '10min';",
            "0",
        ),
    };
    let lock = |key: i32| format!("SELECT pg_advisory_xact_lock({LOCK_SPACE}, {key});");
    let mut locks: String = access.regions().iter().map(|&region| lock(region as i32)).collect();
    if let Access::Deliver(consumers @ 1..) = access {
        locks += &format!(
            "SELECT pg_advisory_xact_lock_shared({LOCK_SPACE}, {});",
            Region::Deliveries as i32
        );
        locks.extend(
            (0..64)
                .filter(|bit| consumers >> bit & 1 == 1)
                .map(|bit| lock(FIRST_CONSUMER_LOCK + bit)),
        );
    }
    let settings = if is_pooled { pooler::settings_of_a_transaction() } else { String::new() };
    let sql = format!(
        "BEGIN ISOLATION LEVEL {isolation}; {settings} {patience} {locks}
        SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint, {format}"
    );
    let told = client.simple_query(&sql).await?.iter().rev().find_map(|reply| match reply {
        SimpleQueryMessage::Row(row) => Some((
            Timestamp::from_microsecond(row.get(0)?.parse().ok()?).ok()?,
            row.get(1)?.parse().ok()?,
        )),
        _ => None,
    });
    let (now, found) =
        told.ok_or_else(|| StoreError::Failed("the database did not tell the time".into()))?;
    check_format("the store", found, MIGRATIONS.len()).map(|()| now)
}

impl Connection for Session<'_> {
    fn execute(&mut self, sql: &str, params: &[Value]) -> Result<u64> {
        let client = self.client;
        self.wait(async { client.execute_raw(&client.prepare_cached(sql).await?, params).await })
    }

    fn post(&mut self, sql: &str, params: &[Value]) -> Result<()> {
        // Behind a pooler, a statement must be closed before the commit, and so be done with.
        if self.is_pooled
            || self.unsent.len() >= MOST_UNSENT
            || params.iter().map(Value::bytes).sum::<usize>() > POSTED_BYTES
        {
            return self.execute(sql, params).map(drop);
        }
        let (client, statement) = (self.client, self.prepared(sql)?);
        let params = Vec::from_iter(params.iter().map(Value::to_static));
        let write = async move { Ok(client.execute_raw(&statement, params).await.map(drop)?) };
        self.unsent.push(write.boxed_local());
        Ok(())
    }

    fn scan(
        &mut self,
        sql: &str,
        params: &[Value],
        each: &mut dyn FnMut(Row) -> Result<()>,
    ) -> Result<()> {
        let (client, sql) = (self.client, once_for_each_item(sql, params));
        let rows = self
            .wait(async { client.query_raw(&client.prepare_cached(&sql).await?, params).await })?;
        let mut rows = pin!(rows);
        while let Some(row) = self.wait(rows.try_next())? {
            each(Row::new(
                (0..row.len()).map(|column| owned(&row, column)).collect::<Result<_, _>>()?,
            ))?;
        }
        Ok(())
    }

    /// Any number of rows is one statement: a copy, or else an insert with an array for each column.
    fn insert(
        &mut self,
        table: &str,
        columns: &str,
        rows: &[Vec<Value>],
        then: &str,
    ) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let (client, shape) =
            (self.client, self.prepared(&format!("SELECT {columns} FROM {table}"))?);
        let types = Vec::from_iter(shape.columns().iter().map(|column| column.type_().clone()));
        if then.is_empty() && rows.len() >= COPY_FROM_ROWS {
            let copy = self.prepared(&format!("COPY {table} ({columns}) FROM STDIN BINARY"))?;
            return self.wait(async {
                let mut writer =
                    pin!(BinaryCopyInWriter::new(client.copy_in(&copy).await?, &types));
                for row in rows {
                    writer.as_mut().write_raw(row).await?;
                }
                writer.finish().await.map(drop)
            });
        }
        let arrays =
            Vec::from_iter((1..).zip(&types).map(|(number, kind)| format!("${number}::{kind}[]")));
        let sql = format!(
            "INSERT INTO {table} ({columns}) SELECT * FROM unnest({}) {then}",
            arrays.join(", ")
        );
        let column =
            |index: usize| Value::List(rows.iter().map(|row| row[index].borrowed()).collect());
        self.post(&sql, &Vec::from_iter((0..types.len()).map(column)))
    }

    /// Given a plain `=`, the planner drops `source` from the order and may then prefer the primary key.
    fn source_is(&self) -> &'static str {
        "source = ANY(ARRAY[$1])"
    }

    fn tables(&mut self) -> Result<Vec<(String, Vec<String>)>> {
        let sql = "SELECT t.relname::text, c.attname::text FROM pg_class t JOIN pg_attribute c ON c.attrelid = t.oid
            WHERE t.relnamespace = current_schema()::regnamespace AND t.relkind = 'r' AND c.attnum > 0
                AND NOT c.attisdropped AND t.relname NOT LIKE 'search%' AND t.relname NOT IN ('locks', 'schema_version')
            ORDER BY 1, c.attnum";
        group_columns(self.query(sql, &[])?)
    }

    /// Locking the row makes a takeover wait for this transaction, so the answer cannot go stale.
    fn holds(&mut self, fence: &Fence, now: Timestamp) -> Result<bool> {
        let sql =
            "SELECT turn FROM locks WHERE name = $1 AND turn = $2 AND expires_at > $3 FOR SHARE";
        Ok(!self.query(sql, &values![fence.name, fence.turn, now])?.is_empty())
    }

    fn stir(&mut self) -> Result<()> {
        self.stirred = true;
        Ok(())
    }

    fn index_counters(&self) -> &'static str {
        "counters"
    }

    fn index(&mut self, documents: &[(i64, String)]) -> Result<()> {
        let (seqs, vectors): (Vec<i64>, Vec<String>) = documents
            .iter()
            .map(|(seq, words)| {
                let blocks = BLOCK_BITS.map(|bits| block(*seq, bits)).join(" ");
                (*seq, tsvector(&format!("{words} {blocks}")))
            })
            .unzip();
        let sql = "INSERT INTO search SELECT seq, words::tsvector FROM unnest($1::bigint[], $2::text[]) AS new (seq, words)";
        self.execute(sql, &values![AnyOf(&seqs), AnyOf(&vectors)]).map(drop)
    }

    fn unindex(&mut self, seqs: &[i64]) -> Result<()> {
        self.execute("DELETE FROM search WHERE seq = ANY($1)", &values![AnyOf(seqs)]).map(drop)
    }

    /// The index gives all its matches or none, so it is first asked about the newest blocks alone.
    fn matching(&mut self, expression: &Expression, before: i64, limit: usize) -> Result<Vec<i64>> {
        let phrase = |terms: &[String], is_open| {
            format!("'{}'{}", terms.join("' <-> '"), if is_open { ":*" } else { "" })
        };
        let syntax = Syntax { and: " & ", or: " | ", and_not: " & !", phrase };
        let sql = "SELECT seq FROM search WHERE words @@ $1::text::tsquery AND seq + 0 < $2 ORDER BY seq + 0 DESC LIMIT $3";
        let newest =
            BLOCK_BITS.into_iter().filter(|bits| before >> bits >= BLOCKS_AT_ONCE).map(|bits| {
                let blocks = Expression::any_term(
                    (0..BLOCKS_AT_ONCE).map(|back| block(before - (back << bits), bits)),
                );
                Expression::All(vec![expression.clone(), blocks], Vec::new())
            });
        let mut rows = Vec::new();
        for expression in newest.chain([expression.clone()]) {
            rows = self.query(sql, &values![expression.spell(&syntax), before, limit])?;
            if rows.len() == limit {
                break;
            }
        }
        rows.iter_mut().map(Row::take).collect()
    }
}

/// Turns a select with a list into one index probe for each item. Left to itself, the planner of a
/// new table compares the list with every row, and keeps that plan as the table grows.
fn once_for_each_item<'a>(sql: &'a str, params: &[Value]) -> Cow<'a, str> {
    let list = (1..).zip(params).find_map(|(number, param): (usize, _)| match param {
        Value::List(items) => {
            Some((number, if let Some(Value::Int(_)) = items.first() { "bigint" } else { "text" }))
        }
        _ => None,
    });
    let is_empty = params.contains(&Value::List(Vec::new()));
    let Some((number, kind)) = list.filter(|_| sql.starts_with("SELECT") && !is_empty) else {
        return sql.into();
    };
    let probe = sql.replace(&format!("ANY(${number})"), "list.item");
    format!("SELECT found.* FROM unnest(${number}::{kind}[]) AS list (item), LATERAL ({probe} OFFSET 0) found").into()
}

/// Each message is also indexed by the blocks of 2,048, 16,384 and 131,072 seqs that it is in.
const BLOCK_BITS: [u32; 3] = [11, 14, 17];
const BLOCKS_AT_ONCE: i64 = 3;

fn block(seq: i64, bits: u32) -> String {
    format!("§b{bits}x{}", seq >> bits)
}

/// Spells out the words and their positions, so that the server's own parser has no say in them.
fn tsvector(words: &str) -> String {
    let mut positions = BTreeMap::<&str, Vec<usize>>::new();
    for (position, word) in (1..).zip(words.split_ascii_whitespace()) {
        let seen = positions.entry(word).or_default();
        if seen.is_empty() || (seen.len() < POSITIONS_PER_WORD && position < LAST_POSITION) {
            seen.push(LAST_POSITION.min(position));
        }
    }
    let mut vector = String::new();
    for (word, seen) in positions {
        let seen: Vec<String> = seen.iter().map(usize::to_string).collect();
        // Writing to a string cannot fail.
        write!(vector, "'{word}':{} ", seen.join(",")).ok();
    }
    vector
}

impl From<tokio_postgres::Error> for StoreError {
    fn from(error: tokio_postgres::Error) -> Self {
        // Only the message: the server's detail may quote a row.
        let text = error
            .as_db_error()
            .map_or_else(|| tidings_io::with_causes(&error), |error| error.message().to_owned());
        let text = match error.code() == Some(&SqlState::INSUFFICIENT_PRIVILEGE) {
            true => format!(
                "{text}; the user must own the database, as after `createdb -O USER` or `ALTER DATABASE … OWNER TO USER`"
            ),
            false => text,
        };
        let lost =
            error.is_closed() || error.source().is_some_and(|cause| cause.is::<std::io::Error>());
        // Connection, transaction state, rollback, resources, locks, operator and system errors.
        let passing = error.code().is_some_and(|state| {
            ["08", "25", "40", "53", "55", "57", "58"].contains(&&state.code()[..2])
        });
        if lost || passing { Self::Unavailable(text) } else { Self::Failed(text) }
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use tidings_testkit::{Pgbouncer, Postgres};

    use super::*;
    use crate::{PostgresUrl, Store};

    const ADD: &str = "INSERT INTO numbers VALUES ($1)";

    async fn with_a_table(url: &str) -> Store {
        Postgres::sql(url, "CREATE TABLE numbers (number bigint)");
        Store::postgres(&PostgresUrl::parse(url, Path::new("")).unwrap(), None).await.unwrap()
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn a_write_that_cannot_be_sent_undoes_those_before_it() {
        let url = Postgres::shared().database();
        let store = with_a_table(&url).await;
        let written = store.write(&[], |tx| {
            tx.post(ADD, &values![1i64])?;
            tx.post(ADD, &values!["no number"])
        });
        assert!(written.await.is_err());
        store.write(&[], |tx| tx.post(ADD, &values![2i64])).await.unwrap();
        assert_eq!(Postgres::sql(&url, "SELECT number FROM numbers"), "2");
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn no_statement_is_left_on_a_poolers_connection() {
        let settings = "pool_mode = transaction\ndefault_pool_size = 2\nserver_round_robin = 1";
        let pooler = Pgbouncer::before(&Postgres::shared().database(), settings).await;
        let store = with_a_table(&pooler.url).await;
        let url = pooler.url.clone();
        let written = store.write(&[], move |tx| {
            // This opens the other connection, which whatever follows the commit then goes to.
            Postgres::sql(&url, "SELECT 1");
            tx.post(ADD, &values![1i64])
        });
        written.await.unwrap();
        let sql = "SELECT (SELECT count(*) FROM numbers), count(*) FROM pg_prepared_statements";
        assert_eq!([(); 2].map(|()| Postgres::sql(&pooler.url, sql)), ["1|0"; 2]);
    }
}
