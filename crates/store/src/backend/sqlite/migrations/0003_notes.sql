-- What a source or a job remembers beside its messages.
CREATE TABLE notes (
    owner TEXT NOT NULL,
    key TEXT NOT NULL,
    expires_at INTEGER NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (owner, key)
) STRICT;
CREATE INDEX notes_by_expiry ON notes (expires_at);
