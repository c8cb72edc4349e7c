-- What a model has yet to do, behind the commit.
CREATE TABLE model_tasks (
    seq INTEGER PRIMARY KEY,
    source TEXT NOT NULL,
    run_started_at INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    due_at INTEGER NOT NULL,
    tries INTEGER NOT NULL,
    is_image INTEGER NOT NULL
) STRICT;
CREATE INDEX model_tasks_by_source ON model_tasks (source, is_image, seq);

CREATE TABLE condensations (
    seq INTEGER PRIMARY KEY,
    condensed TEXT NOT NULL
) STRICT;

CREATE TABLE model_use (
    day TEXT PRIMARY KEY,
    questions INTEGER NOT NULL,
    failures INTEGER NOT NULL,
    input_tokens INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL
) STRICT;

ALTER TABLE runs ADD COLUMN input_tokens INTEGER NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN output_tokens INTEGER NOT NULL DEFAULT 0;
ALTER TABLE job_runs ADD COLUMN input_tokens INTEGER NOT NULL DEFAULT 0;
ALTER TABLE job_runs ADD COLUMN output_tokens INTEGER NOT NULL DEFAULT 0;
