-- What agents have asked to have done in the owner's name. Its ids are those of held tasks.
CREATE TABLE outbox (
    id         BIGINT PRIMARY KEY,
    revision   BIGINT NOT NULL,
    source     TEXT COLLATE "C" NOT NULL,
    seq        BIGINT,          -- the message that it is about
    once       TEXT COLLATE "C" UNIQUE,   -- names one that must not be added twice
    counts_as  TEXT COLLATE "C",          -- the hourly cap that it has used, if any
    created_at BIGINT NOT NULL,
    entry      TEXT NOT NULL
);
CREATE INDEX outbox_by_source ON outbox (source, id);
CREATE INDEX outbox_by_cap ON outbox (source, counts_as, created_at) WHERE counts_as IS NOT NULL;

-- The note of a message that has been snoozed until `due_at`.
ALTER TABLE deliveries ADD COLUMN reminder TEXT;
