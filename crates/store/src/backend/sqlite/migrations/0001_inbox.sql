-- Times are microseconds since 1970, flags are 0 or 1, and priorities run from 0 (low) to 3.

CREATE TABLE counters (
    name TEXT PRIMARY KEY,
    value INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
INSERT INTO counters VALUES ('seq', 0), ('indexed', 0), ('drop', 0), ('job_run', 0), ('cleaned_at', 0);

CREATE TABLE sources (
    name TEXT PRIMARY KEY,
    version INTEGER NOT NULL DEFAULT 0, -- grows with every change that a watcher should see
    cursor BLOB,
    paused INTEGER NOT NULL DEFAULT 0,
    bytes INTEGER NOT NULL DEFAULT 0,
    dropped INTEGER NOT NULL DEFAULT 0,
    head_seq INTEGER NOT NULL DEFAULT 0,
    head_ordinal INTEGER NOT NULL DEFAULT 0,
    removed_ordinal INTEGER NOT NULL DEFAULT 0,
    low_seq INTEGER NOT NULL DEFAULT 0, -- the newest waking message of each priority
    normal_seq INTEGER NOT NULL DEFAULT 0,
    high_seq INTEGER NOT NULL DEFAULT 0,
    critical_seq INTEGER NOT NULL DEFAULT 0
) STRICT, WITHOUT ROWID;

-- The long columns come last, so that reading the others does not page through them.
CREATE TABLE messages (
    seq INTEGER PRIMARY KEY,
    source TEXT NOT NULL,
    ordinal INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    size INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    id TEXT NOT NULL,
    timestamp INTEGER NOT NULL,
    priority INTEGER NOT NULL,
    quiet INTEGER NOT NULL,
    record_type TEXT NOT NULL,
    summary TEXT NOT NULL,
    metadata TEXT NOT NULL,
    content TEXT NOT NULL,
    raw BLOB
) STRICT;
CREATE INDEX messages_by_source ON messages (source, seq);
CREATE INDEX messages_by_time ON messages (source, timestamp, seq);

CREATE VIRTUAL TABLE search USING fts5 (words, content = '', contentless_delete = 1, tokenize = 'ascii');

CREATE TABLE sightings (
    source TEXT NOT NULL,
    id TEXT NOT NULL,
    revision INTEGER NOT NULL,
    seq INTEGER NOT NULL,
    hash BLOB NOT NULL,
    version TEXT,
    seen_at INTEGER NOT NULL,
    PRIMARY KEY (source, id)
) STRICT, WITHOUT ROWID;

CREATE TABLE consumers (
    name TEXT PRIMARY KEY,
    declared INTEGER NOT NULL DEFAULT 0,
    last_seen_at INTEGER NOT NULL,
    last_reader TEXT
) STRICT, WITHOUT ROWID;

CREATE TABLE positions (
    consumer TEXT NOT NULL,
    source TEXT NOT NULL,
    seq INTEGER NOT NULL,
    ordinal INTEGER NOT NULL,
    lost INTEGER NOT NULL,
    PRIMARY KEY (consumer, source)
) STRICT, WITHOUT ROWID;

CREATE TABLE deliveries (
    consumer TEXT NOT NULL,
    source TEXT NOT NULL,
    seq INTEGER NOT NULL,
    urgency INTEGER, -- the message's priority, or NULL if it wakes nobody
    receipt TEXT,
    due_at INTEGER NOT NULL,
    tries INTEGER NOT NULL,
    last_try INTEGER NOT NULL,
    PRIMARY KEY (consumer, source, seq)
) STRICT, WITHOUT ROWID;
CREATE INDEX deliveries_by_receipt ON deliveries (receipt, seq);

CREATE TABLE drops (
    source TEXT NOT NULL,
    number INTEGER NOT NULL,
    batch_end INTEGER NOT NULL,
    key TEXT NOT NULL,
    line TEXT, -- NULL once the hook has had it
    PRIMARY KEY (source, number),
    UNIQUE (source, key)
) STRICT;
CREATE INDEX drops_waiting ON drops (source, number) WHERE line IS NOT NULL;

CREATE TABLE runs (
    source TEXT NOT NULL,
    started_at INTEGER NOT NULL,
    fetched INTEGER NOT NULL DEFAULT 0,
    ingested INTEGER NOT NULL DEFAULT 0,
    dropped INTEGER NOT NULL DEFAULT 0,
    error TEXT,
    PRIMARY KEY (source, started_at)
) STRICT, WITHOUT ROWID;

CREATE TABLE run_drops (
    source TEXT NOT NULL,
    started_at INTEGER NOT NULL,
    rule TEXT NOT NULL,
    dropped INTEGER NOT NULL,
    PRIMARY KEY (source, started_at, rule)
) STRICT, WITHOUT ROWID;

CREATE TABLE health (
    source TEXT NOT NULL,
    part TEXT NOT NULL,
    failures INTEGER NOT NULL,
    last_error TEXT,
    remedy TEXT,
    last_error_at INTEGER,
    last_success_at INTEGER,
    backoff_until INTEGER,
    PRIMARY KEY (source, part)
) STRICT, WITHOUT ROWID;

CREATE TABLE jobs (
    id TEXT PRIMARY KEY,
    scheduled_at INTEGER,
    burst_at INTEGER,
    draining INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE job_backoffs (
    job TEXT NOT NULL,
    group_key TEXT NOT NULL,
    failures INTEGER NOT NULL,
    until INTEGER NOT NULL,
    PRIMARY KEY (job, group_key)
) STRICT, WITHOUT ROWID;

CREATE TABLE job_runs (
    id INTEGER PRIMARY KEY,
    job TEXT NOT NULL,
    cause TEXT NOT NULL,
    group_key TEXT NOT NULL,
    status TEXT NOT NULL,
    started_at INTEGER NOT NULL,
    finished_at INTEGER,
    messages INTEGER NOT NULL,
    receipt TEXT,
    notify_at INTEGER,
    notify_tries INTEGER NOT NULL DEFAULT 0,
    error TEXT,
    output TEXT NOT NULL DEFAULT ''
) STRICT;
CREATE INDEX job_runs_by_time ON job_runs (job, started_at);
CREATE INDEX job_runs_open ON job_runs (job, id) WHERE finished_at IS NULL OR notify_at IS NOT NULL;

CREATE TABLE tokens (
    name TEXT PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    hash BLOB NOT NULL,
    access TEXT NOT NULL,
    created_at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
