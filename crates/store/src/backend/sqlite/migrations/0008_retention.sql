-- How long things are kept, so that no process removes any by its own config.
CREATE TABLE policies (
    subject        TEXT PRIMARY KEY, -- a source, or @consumers
    keep_for       INTEGER NOT NULL,
    said_by        TEXT,             -- the config in which the owner set it; NULL for a default
    rules          TEXT NOT NULL,    -- a hash of the source's rules
    stored_before  INTEGER NOT NULL, -- its counts when those rules began
    dropped_before INTEGER NOT NULL,
    warned_seq     INTEGER NOT NULL, -- the last message whose expiry was announced, and when
    warned_at      INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- Who reads what. A row with an empty source stands for the consumer itself.
CREATE TABLE claims (
    consumer TEXT NOT NULL,
    source   TEXT NOT NULL,
    claimant TEXT NOT NULL,    -- the config that declares it; empty for one that polls have made
    is_job   INTEGER NOT NULL,
    has_left INTEGER NOT NULL, -- it left that config with messages unread
    used_at  INTEGER NOT NULL,
    PRIMARY KEY (consumer, source, claimant)
) STRICT, WITHOUT ROWID;
INSERT INTO claims SELECT name, '', '', 0, 0, last_seen_at FROM consumers
    WHERE last_reader IS NOT NULL AND last_reader NOT LIKE 'job %';

-- The first cleanup waits a day, by when the owner's own config has had its say.
UPDATE counters SET value = 0 WHERE name = 'cleaned_at';
INSERT INTO counters VALUES ('leapt_at', 0), ('witnessed_at', 0), ('removals', 0), ('scrubbed', 0);
ALTER TABLE sources ADD COLUMN erased INTEGER NOT NULL DEFAULT 0;

-- The last of Tidings' own messages that it has had as a notice.
ALTER TABLE consumers ADD COLUMN told_seq INTEGER NOT NULL DEFAULT 0;

-- How many of a job's runs have failed with it, and the part of their batch that it has gone to.
ALTER TABLE deliveries ADD COLUMN failures INTEGER NOT NULL DEFAULT 0;
ALTER TABLE deliveries ADD COLUMN piece INTEGER;
ALTER TABLE job_runs ADD COLUMN is_critical INTEGER NOT NULL DEFAULT 0;

-- When its service took it in, where that is not its timestamp.
ALTER TABLE messages ADD COLUMN arrived_at INTEGER;
UPDATE messages SET arrived_at = created_at WHERE timestamp > created_at + 3600000000;
CREATE INDEX messages_by_arrival ON messages (source, arrived_at, seq) WHERE arrived_at IS NOT NULL;

-- A row without `dropped_at` is only remembered, so that a hook does not hear of it again.
ALTER TABLE drops ADD COLUMN dropped_at INTEGER;
ALTER TABLE drops ADD COLUMN held_bytes INTEGER NOT NULL DEFAULT 0;
ALTER TABLE drops ADD COLUMN record_id TEXT;
ALTER TABLE drops ADD COLUMN field TEXT;
ALTER TABLE drops ADD COLUMN rule TEXT;
ALTER TABLE drops ADD COLUMN summary TEXT;
ALTER TABLE drops ADD COLUMN handle TEXT;
ALTER TABLE drops ADD COLUMN held TEXT;
ALTER TABLE drops ADD COLUMN held_raw BLOB;

ALTER TABLE drops ADD COLUMN sender TEXT;
