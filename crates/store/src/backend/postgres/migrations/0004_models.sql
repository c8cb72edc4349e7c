-- What a model has yet to do, behind the commit.
CREATE TABLE model_tasks (
    seq BIGINT PRIMARY KEY,
    source TEXT COLLATE "C" NOT NULL,
    run_started_at BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    due_at BIGINT NOT NULL,
    tries BIGINT NOT NULL,
    is_image BIGINT NOT NULL
);
CREATE INDEX model_tasks_by_source ON model_tasks (source, is_image, seq);

CREATE TABLE condensations (
    seq BIGINT PRIMARY KEY,
    condensed TEXT NOT NULL
);

CREATE TABLE model_use (
    day TEXT PRIMARY KEY,
    questions BIGINT NOT NULL,
    failures BIGINT NOT NULL,
    input_tokens BIGINT NOT NULL,
    output_tokens BIGINT NOT NULL
);

ALTER TABLE runs ADD COLUMN input_tokens BIGINT NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN output_tokens BIGINT NOT NULL DEFAULT 0;
ALTER TABLE job_runs ADD COLUMN input_tokens BIGINT NOT NULL DEFAULT 0;
ALTER TABLE job_runs ADD COLUMN output_tokens BIGINT NOT NULL DEFAULT 0;
