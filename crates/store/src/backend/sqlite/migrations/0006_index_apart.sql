-- The search index is in a file of its own, which names this key to show whose it is.
DROP TABLE search;
CREATE TABLE search_key (value INTEGER NOT NULL) STRICT;
INSERT INTO search_key VALUES (random());

-- Messages whose words in the search index are out of date.
CREATE TABLE search_mends (
    seq INTEGER NOT NULL,
    is_removed INTEGER NOT NULL,
    PRIMARY KEY (seq, is_removed)
) STRICT, WITHOUT ROWID;
