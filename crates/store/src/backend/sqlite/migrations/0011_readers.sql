-- When a consumer last read. `last_seen_at` also moves with a seek or a change of config.
ALTER TABLE consumers ADD COLUMN read_at INTEGER;
UPDATE consumers SET read_at = last_seen_at WHERE last_reader IS NOT NULL;

-- The stretches of a source that a consumer began or was moved beyond.
CREATE TABLE skipped (
    consumer    TEXT NOT NULL,
    source      TEXT NOT NULL,
    after_seq   INTEGER NOT NULL,
    through_seq INTEGER NOT NULL,
    PRIMARY KEY (consumer, source, after_seq)
) STRICT, WITHOUT ROWID;

-- The pattern or list that dropped a record, without the record's own value.
ALTER TABLE drops ADD COLUMN cause TEXT;
