CREATE TABLE notes (
    owner TEXT COLLATE "C" NOT NULL,
    key TEXT COLLATE "C" NOT NULL,
    expires_at BIGINT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (owner, key)
);
CREATE INDEX notes_by_expiry ON notes (expires_at);
