//! `tidings push` against bare inserts: one table with a unique key and a read index, with the same
//! durability, checkpoints and batches. The baseline's rows are made beforehand; the push reads a file.

use std::{
    process::Stdio,
    time::{Duration, Instant},
};

use crate::{Backend, content, index_all, json_lines, quantile, support::Home, usage::Usage};

const RECORDS: usize = 200_000;
const BATCH: usize = 1000;
const ROUNDS: usize = 3;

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

    let [(_, few), (home, many)] =
        [RECORDS / 10, RECORDS].map(|records| peak_of_push(backend, records));
    let started = Instant::now();
    index_all(&home);
    println!(
        "  its peak memory: {many:.0} MB, and {few:.0} MB for a tenth of them; indexing afterwards {:.0}/s",
        RECORDS as f64 / started.elapsed().as_secs_f64()
    );
}

fn peak_of_push(backend: Backend, records: usize) -> (Home, f64) {
    let (home, _) = backend.home();
    home.write("records.jsonl", json_lines(0..records));
    let mut push =
        home.command(&["push", "feed", "records.jsonl"]).stdout(Stdio::null()).spawn().unwrap();
    let mut peak = 0.0;
    while let Some(usage) = Usage::of_process(&push) {
        peak = usage.peak_mb;
        std::thread::sleep(Duration::from_millis(20));
    }
    assert!(push.wait().unwrap().success());
    (home, peak)
}

fn table(seq: &str) -> String {
    format!(
        "CREATE TABLE bare (seq {seq} PRIMARY KEY, source TEXT, id TEXT, content TEXT, UNIQUE (source, id));
         CREATE INDEX bare_by_source ON bare (source, seq)"
    )
}

/// Its 2,000 pages between checkpoints are the same 8 MB as the store's 1,000 larger ones.
fn bare_sqlite(path: &std::path::Path, rows: &Rows) -> Duration {
    let mut database = rusqlite::Connection::open(path).unwrap();
    database
        .execute_batch(&format!(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA wal_autocheckpoint = 2000; {}",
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
