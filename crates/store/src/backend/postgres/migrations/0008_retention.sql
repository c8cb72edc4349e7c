CREATE TABLE policies (
    subject        TEXT COLLATE "C" PRIMARY KEY,
    keep_for       BIGINT NOT NULL,
    said_by        TEXT,
    rules          TEXT NOT NULL,
    stored_before  BIGINT NOT NULL,
    dropped_before BIGINT NOT NULL,
    warned_seq     BIGINT NOT NULL,
    warned_at      BIGINT NOT NULL
);

CREATE TABLE claims (
    consumer TEXT COLLATE "C" NOT NULL,
    source   TEXT COLLATE "C" NOT NULL,
    claimant TEXT COLLATE "C" NOT NULL,
    is_job   BIGINT NOT NULL,
    has_left BIGINT NOT NULL,
    used_at  BIGINT NOT NULL,
    PRIMARY KEY (consumer, source, claimant)
);
INSERT INTO claims SELECT name, '', '', 0, 0, last_seen_at FROM consumers
    WHERE last_reader IS NOT NULL AND last_reader NOT LIKE 'job %';

UPDATE counters SET value = 0 WHERE name = 'cleaned_at';
INSERT INTO counters VALUES ('leapt_at', 0), ('witnessed_at', 0), ('removals', 0), ('scrubbed', 0);
ALTER TABLE sources ADD COLUMN erased BIGINT NOT NULL DEFAULT 0;

ALTER TABLE consumers ADD COLUMN told_seq BIGINT NOT NULL DEFAULT 0;

ALTER TABLE deliveries ADD COLUMN failures BIGINT NOT NULL DEFAULT 0;
ALTER TABLE deliveries ADD COLUMN piece BIGINT;
ALTER TABLE job_runs ADD COLUMN is_critical BIGINT NOT NULL DEFAULT 0;

ALTER TABLE messages ADD COLUMN arrived_at BIGINT;
UPDATE messages SET arrived_at = created_at WHERE timestamp > created_at + 3600000000;
CREATE INDEX messages_by_arrival ON messages (source, arrived_at, seq) WHERE arrived_at IS NOT NULL;

ALTER TABLE drops ADD COLUMN dropped_at BIGINT;
ALTER TABLE drops ADD COLUMN held_bytes BIGINT NOT NULL DEFAULT 0;
ALTER TABLE drops ADD COLUMN record_id TEXT;
ALTER TABLE drops ADD COLUMN field TEXT;
ALTER TABLE drops ADD COLUMN rule TEXT;
ALTER TABLE drops ADD COLUMN summary TEXT;
ALTER TABLE drops ADD COLUMN handle TEXT;
ALTER TABLE drops ADD COLUMN held TEXT;
ALTER TABLE drops ADD COLUMN held_raw BYTEA;

ALTER TABLE drops ADD COLUMN sender TEXT;
