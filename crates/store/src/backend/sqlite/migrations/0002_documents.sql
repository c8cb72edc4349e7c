INSERT INTO counters VALUES ('change', 0), ('edit', 0);

CREATE TABLE documents (
    source TEXT NOT NULL,
    path TEXT NOT NULL,
    version INTEGER NOT NULL DEFAULT 0,
    hash BLOB, -- of the newest version; NULL if that is a deletion
    stamp INTEGER, -- how the file looked when it was last known to hold that version
    intent TEXT, -- a write that was begun, and may or may not have reached the disk
    PRIMARY KEY (source, path)
) STRICT, WITHOUT ROWID;

CREATE TABLE versions (
    source TEXT NOT NULL,
    path TEXT NOT NULL,
    version INTEGER NOT NULL,
    chain INTEGER NOT NULL, -- the version whose delta stands alone, and on which this one's builds
    author TEXT NOT NULL,
    note TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    hash BLOB,
    change INTEGER, -- numbers the changes made outside, in the order in which they were seen
    delta BLOB NOT NULL,
    PRIMARY KEY (source, path, version)
) STRICT;
CREATE INDEX versions_by_change ON versions (source, change) WHERE change IS NOT NULL;

CREATE TABLE held_edits (
    id INTEGER PRIMARY KEY,
    source TEXT NOT NULL,
    path TEXT NOT NULL,
    author TEXT NOT NULL,
    hold TEXT NOT NULL,
    base INTEGER NOT NULL,
    note TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    diff TEXT NOT NULL,
    text BLOB
) STRICT;
CREATE INDEX held_edits_by_path ON held_edits (source, path);

CREATE TABLE blocks (
    label TEXT PRIMARY KEY,
    owner TEXT NOT NULL,
    referred_at INTEGER, -- for a source's block, when a record last referred to it
    settings TEXT NOT NULL,
    content TEXT
) STRICT;

CREATE TABLE document_hosts (
    source TEXT PRIMARY KEY,
    host TEXT NOT NULL
) STRICT, WITHOUT ROWID;
