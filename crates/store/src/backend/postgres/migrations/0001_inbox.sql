-- The tables of sqlite/migrations, which explains them, and `locks`.
-- Keys compare as bytes, as they do in SQLite.

CREATE TABLE counters (
    name TEXT COLLATE "C" PRIMARY KEY,
    value BIGINT NOT NULL
);
INSERT INTO counters VALUES ('seq', 0), ('indexed', 0), ('drop', 0), ('job_run', 0), ('cleaned_at', 0);

CREATE TABLE sources (
    name TEXT COLLATE "C" PRIMARY KEY,
    version BIGINT NOT NULL DEFAULT 0,
    cursor BYTEA,
    paused BIGINT NOT NULL DEFAULT 0,
    bytes BIGINT NOT NULL DEFAULT 0,
    dropped BIGINT NOT NULL DEFAULT 0,
    head_seq BIGINT NOT NULL DEFAULT 0,
    head_ordinal BIGINT NOT NULL DEFAULT 0,
    removed_ordinal BIGINT NOT NULL DEFAULT 0,
    low_seq BIGINT NOT NULL DEFAULT 0,
    normal_seq BIGINT NOT NULL DEFAULT 0,
    high_seq BIGINT NOT NULL DEFAULT 0,
    critical_seq BIGINT NOT NULL DEFAULT 0
);

CREATE TABLE messages (
    seq BIGINT PRIMARY KEY,
    source TEXT COLLATE "C" NOT NULL,
    ordinal BIGINT NOT NULL,
    revision BIGINT NOT NULL,
    size BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    id TEXT COLLATE "C" NOT NULL,
    timestamp BIGINT NOT NULL,
    priority BIGINT NOT NULL,
    quiet BIGINT NOT NULL,
    record_type TEXT NOT NULL,
    summary TEXT NOT NULL,
    metadata TEXT NOT NULL,
    content TEXT NOT NULL,
    raw BYTEA
);
CREATE INDEX messages_by_source ON messages (source, seq);
CREATE INDEX messages_by_time ON messages (source, timestamp, seq);

CREATE TABLE search (
    seq BIGINT PRIMARY KEY,
    words TSVECTOR NOT NULL
);
CREATE INDEX search_by_word ON search USING gin (words);

CREATE TABLE sightings (
    source TEXT COLLATE "C" NOT NULL,
    id TEXT COLLATE "C" NOT NULL,
    revision BIGINT NOT NULL,
    seq BIGINT NOT NULL,
    hash BYTEA NOT NULL,
    version TEXT,
    seen_at BIGINT NOT NULL,
    PRIMARY KEY (source, id)
);

CREATE TABLE consumers (
    name TEXT COLLATE "C" PRIMARY KEY,
    declared BIGINT NOT NULL DEFAULT 0,
    last_seen_at BIGINT NOT NULL,
    last_reader TEXT
);

CREATE TABLE positions (
    consumer TEXT COLLATE "C" NOT NULL,
    source TEXT COLLATE "C" NOT NULL,
    seq BIGINT NOT NULL,
    ordinal BIGINT NOT NULL,
    lost BIGINT NOT NULL,
    PRIMARY KEY (consumer, source)
);

CREATE TABLE deliveries (
    consumer TEXT COLLATE "C" NOT NULL,
    source TEXT COLLATE "C" NOT NULL,
    seq BIGINT NOT NULL,
    urgency BIGINT,
    receipt TEXT COLLATE "C",
    due_at BIGINT NOT NULL,
    tries BIGINT NOT NULL,
    last_try BIGINT NOT NULL,
    PRIMARY KEY (consumer, source, seq)
);
CREATE INDEX deliveries_by_receipt ON deliveries (receipt, seq);

CREATE TABLE drops (
    source TEXT COLLATE "C" NOT NULL,
    number BIGINT NOT NULL,
    batch_end BIGINT NOT NULL,
    key TEXT COLLATE "C" NOT NULL,
    line TEXT,
    PRIMARY KEY (source, number),
    UNIQUE (source, key)
);
CREATE INDEX drops_waiting ON drops (source, number) WHERE line IS NOT NULL;

CREATE TABLE runs (
    source TEXT COLLATE "C" NOT NULL,
    started_at BIGINT NOT NULL,
    fetched BIGINT NOT NULL DEFAULT 0,
    ingested BIGINT NOT NULL DEFAULT 0,
    dropped BIGINT NOT NULL DEFAULT 0,
    error TEXT,
    PRIMARY KEY (source, started_at)
);

CREATE TABLE run_drops (
    source TEXT COLLATE "C" NOT NULL,
    started_at BIGINT NOT NULL,
    rule TEXT COLLATE "C" NOT NULL,
    dropped BIGINT NOT NULL,
    PRIMARY KEY (source, started_at, rule)
);

CREATE TABLE health (
    source TEXT COLLATE "C" NOT NULL,
    part TEXT COLLATE "C" NOT NULL,
    failures BIGINT NOT NULL,
    last_error TEXT,
    remedy TEXT,
    last_error_at BIGINT,
    last_success_at BIGINT,
    backoff_until BIGINT,
    PRIMARY KEY (source, part)
);

CREATE TABLE jobs (
    id TEXT COLLATE "C" PRIMARY KEY,
    scheduled_at BIGINT,
    burst_at BIGINT,
    draining BIGINT NOT NULL
);

CREATE TABLE job_backoffs (
    job TEXT COLLATE "C" NOT NULL,
    group_key TEXT COLLATE "C" NOT NULL,
    failures BIGINT NOT NULL,
    until BIGINT NOT NULL,
    PRIMARY KEY (job, group_key)
);

CREATE TABLE job_runs (
    id BIGINT PRIMARY KEY,
    job TEXT COLLATE "C" NOT NULL,
    cause TEXT NOT NULL,
    group_key TEXT COLLATE "C" NOT NULL,
    status TEXT NOT NULL,
    started_at BIGINT NOT NULL,
    finished_at BIGINT,
    messages BIGINT NOT NULL,
    receipt TEXT COLLATE "C",
    notify_at BIGINT,
    notify_tries BIGINT NOT NULL DEFAULT 0,
    error TEXT,
    output TEXT NOT NULL DEFAULT ''
);
CREATE INDEX job_runs_by_time ON job_runs (job, started_at);
CREATE INDEX job_runs_open ON job_runs (job, id) WHERE finished_at IS NULL OR notify_at IS NOT NULL;

CREATE TABLE tokens (
    name TEXT COLLATE "C" PRIMARY KEY,
    id TEXT COLLATE "C" NOT NULL UNIQUE,
    hash BYTEA NOT NULL,
    access TEXT NOT NULL,
    created_at BIGINT NOT NULL
);

CREATE TABLE locks (
    name TEXT COLLATE "C" PRIMARY KEY,
    turn BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
);
