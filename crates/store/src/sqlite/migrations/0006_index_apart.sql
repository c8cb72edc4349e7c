-- The search index is in a file of its own, which names this key to show whose it is.
DROP TABLE search;
CREATE TABLE search_key (value INTEGER NOT NULL) STRICT;
INSERT INTO search_key VALUES (random());
