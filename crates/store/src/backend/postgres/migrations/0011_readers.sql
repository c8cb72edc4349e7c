-- When a consumer last read. `last_seen_at` also moves with a seek or a change of config.
ALTER TABLE consumers ADD COLUMN read_at BIGINT;
UPDATE consumers SET read_at = last_seen_at WHERE last_reader IS NOT NULL;

-- The stretches of a source that a consumer began or was moved beyond.
CREATE TABLE skipped (
    consumer    TEXT COLLATE "C" NOT NULL,
    source      TEXT COLLATE "C" NOT NULL,
    after_seq   BIGINT NOT NULL,
    through_seq BIGINT NOT NULL,
    PRIMARY KEY (consumer, source, after_seq)
);

-- The pattern or list that dropped a record, without the record's own value.
ALTER TABLE drops ADD COLUMN cause TEXT;
