-- Messages whose words in the search index are out of date.
CREATE TABLE search_mends (
    seq BIGINT NOT NULL,
    is_removed BIGINT NOT NULL,
    PRIMARY KEY (seq, is_removed)
);
