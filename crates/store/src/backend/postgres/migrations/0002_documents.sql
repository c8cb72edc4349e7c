INSERT INTO counters VALUES ('change', 0), ('edit', 0);

CREATE TABLE documents (
    source TEXT COLLATE "C" NOT NULL,
    path TEXT COLLATE "C" NOT NULL,
    version BIGINT NOT NULL DEFAULT 0,
    hash BYTEA,
    stamp BIGINT,
    intent TEXT,
    PRIMARY KEY (source, path)
);

CREATE TABLE versions (
    source TEXT COLLATE "C" NOT NULL,
    path TEXT COLLATE "C" NOT NULL,
    version BIGINT NOT NULL,
    chain BIGINT NOT NULL,
    author TEXT NOT NULL,
    note TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    hash BYTEA,
    change BIGINT,
    delta BYTEA NOT NULL,
    PRIMARY KEY (source, path, version)
);
CREATE INDEX versions_by_change ON versions (source, change) WHERE change IS NOT NULL;

CREATE TABLE held_edits (
    id BIGINT PRIMARY KEY,
    source TEXT COLLATE "C" NOT NULL,
    path TEXT COLLATE "C" NOT NULL,
    author TEXT NOT NULL,
    hold TEXT NOT NULL,
    base BIGINT NOT NULL,
    note TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    diff TEXT NOT NULL,
    text BYTEA
);
CREATE INDEX held_edits_by_path ON held_edits (source, path);

CREATE TABLE blocks (
    label TEXT COLLATE "C" PRIMARY KEY,
    owner TEXT NOT NULL,
    referred_at BIGINT,
    settings TEXT NOT NULL,
    content TEXT
);

CREATE TABLE document_hosts (
    source TEXT COLLATE "C" PRIMARY KEY,
    host TEXT NOT NULL
);
