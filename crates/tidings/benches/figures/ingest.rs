//! `tidings push` against bare inserts: one table with a unique key and a read index, with the same
//! durability and the same batches. The baseline's rows are made beforehand; the push reads a file.

use std::time::{Duration, Instant};

use crate::{Backend, content, json_lines, quantile};

const RECORDS: usize = 100_000;
const BATCH: usize = 1000;
const ROUNDS: usize = 5;

type Rows = [(String, String)];

pub(crate) async fn run(backend: Backend) {
    let lines = json_lines(0..RECORDS);
    let rows: Vec<_> =
        (0..RECORDS).map(|number| (format!("id-{number}"), content(number))).collect();
    let (mut ours, mut bare) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        let (home, store) = backend.home();
        home.write("records.jsonl", &lines);
        std::fs::File::open(home.path("records.jsonl")).unwrap().sync_all().unwrap();
        let started = Instant::now();
        let stored = home.json(&["push", "feed", "records.jsonl"]);
        ours.push(started.elapsed());
        assert_eq!(stored["results"]["feed"]["records_ingested"], RECORDS);
        bare.push(match backend {
            Backend::Sqlite => bare_sqlite(&home.path("bare.db"), &rows),
            Backend::Postgres => bare_postgres(&store, &rows).await,
        });
    }
    let [ours, bare] =
        [ours, bare].map(|mut times| RECORDS as f64 / quantile(&mut times, 0.5).as_secs_f64());
    println!(
        "  push of {RECORDS} records of 1 KB: {ours:.0}/s; bare inserts {bare:.0}/s; ratio {:.2}",
        ours / bare
    );
}

fn table(seq: &str) -> String {
    format!(
        "CREATE TABLE bare (seq {seq} PRIMARY KEY, source TEXT, id TEXT, content TEXT, UNIQUE (source, id));
         CREATE INDEX bare_by_source ON bare (source, seq)"
    )
}

fn bare_sqlite(path: &std::path::Path, rows: &Rows) -> Duration {
    let mut database = rusqlite::Connection::open(path).unwrap();
    database
        .execute_batch(&format!(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; {}",
            table("INTEGER")
        ))
        .unwrap();
    let started = Instant::now();
    for batch in rows.chunks(BATCH) {
        let transaction = database.transaction().unwrap();
        let mut insert = transaction
            .prepare_cached("INSERT INTO bare (source, id, content) VALUES ('feed', ?1, ?2)")
            .unwrap();
        for (id, content) in batch {
            insert.execute((id, content)).unwrap();
        }
        drop(insert);
        transaction.commit().unwrap();
    }
    started.elapsed()
}

async fn bare_postgres(url: &str, rows: &Rows) -> Duration {
    let (client, connection) = tokio_postgres::connect(url, tokio_postgres::NoTls).await.unwrap();
    tokio::spawn(connection);
    client.batch_execute(&table("BIGSERIAL")).await.unwrap();
    let sql = "INSERT INTO bare (source, id, content) SELECT 'feed', * FROM unnest($1::text[], $2::text[])";
    let insert = client.prepare(sql).await.unwrap();
    let started = Instant::now();
    for batch in rows.chunks(BATCH) {
        let (ids, contents): (Vec<&String>, Vec<&String>) =
            batch.iter().map(|(id, content)| (id, content)).unzip();
        client.execute(&insert, &[&ids, &contents]).await.unwrap();
    }
    started.elapsed()
}
