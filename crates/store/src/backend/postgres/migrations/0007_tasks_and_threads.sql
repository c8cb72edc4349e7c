CREATE TABLE originals (
    seq BIGINT PRIMARY KEY,
    raw BYTEA NOT NULL
);
INSERT INTO originals SELECT seq, raw FROM messages WHERE raw IS NOT NULL;

ALTER TABLE messages DROP COLUMN raw, ADD COLUMN has_parts BIGINT NOT NULL DEFAULT 0,
    ADD COLUMN thread TEXT COLLATE "C", ADD COLUMN handle TEXT;
-- PostgreSQL reads no JSON that names NUL.
UPDATE messages SET thread = found.thread FROM (
    SELECT seq, nullif(substr(coalesce(
        CASE
            WHEN source LIKE '%:live' OR source LIKE '%:observed' THEN facts ->> 'channel_key'
            WHEN record_type = 'bluesky_posts' THEN facts ->> 'thread'
            WHEN record_type = 'file_change' THEN facts ->> 'path'
            WHEN record_type LIKE 'github%' THEN facts ->> 'subject_url'
            WHEN record_type LIKE 'process%' THEN coalesce(facts ->> 'task_id', facts ->> 'command')
        END,
        facts ->> 'thread_id',
        facts ->> 'channel_key',
        CASE WHEN record_type = 'telegram_message'
            THEN (facts ->> 'chat_id') || coalesce('/' || (facts ->> 'message_thread_id'), '')
        END), 1, 500), '') AS thread
    FROM (SELECT seq, source, record_type, replace(metadata, '\u0000', '\ufffd')::json AS facts FROM messages OFFSET 0) parsed
) found WHERE found.seq = messages.seq AND found.thread IS NOT NULL;
CREATE INDEX messages_by_thread ON messages (source, thread, seq) WHERE thread IS NOT NULL;

CREATE TABLE parts (
    seq        BIGINT NOT NULL,
    part       BIGINT NOT NULL,
    bytes      BIGINT NOT NULL,
    characters BIGINT NOT NULL,
    name       TEXT NOT NULL,
    media_type TEXT NOT NULL,
    problem    TEXT,
    text       TEXT NOT NULL,
    PRIMARY KEY (seq, part)
);

CREATE TABLE tasks (
    kind          TEXT COLLATE "C" NOT NULL,
    key           TEXT COLLATE "C" NOT NULL,
    number        BIGINT NOT NULL,
    is_of_message BIGINT NOT NULL,
    hold          TEXT,
    tries         BIGINT NOT NULL,
    created_at    BIGINT NOT NULL,
    due_at        BIGINT NOT NULL,
    payload       TEXT NOT NULL,
    PRIMARY KEY (key, kind, number)
);
CREATE INDEX tasks_held ON tasks (number) WHERE hold IS NOT NULL;

INSERT INTO tasks SELECT CASE is_image WHEN 1 THEN 'read_image' ELSE 'condense' END, source, seq, 1, NULL,
    tries, created_at, due_at, run_started_at::text FROM model_tasks;
DROP TABLE model_tasks;

INSERT INTO tasks SELECT 'drop_hook', source, batch_end, 0, NULL, 0, (extract(epoch FROM now()) * 1000000)::bigint, 0,
    string_agg(line || chr(10), '' ORDER BY number) FROM drops WHERE line IS NOT NULL GROUP BY source, batch_end;
ALTER TABLE drops DROP COLUMN line, DROP COLUMN batch_end;

INSERT INTO tasks SELECT 'job_output', job, id, 0, NULL, notify_tries, started_at, notify_at, ''
    FROM job_runs WHERE notify_at IS NOT NULL;
ALTER TABLE job_runs DROP COLUMN notify_at, DROP COLUMN notify_tries, ADD COLUMN answers_seq BIGINT;
CREATE INDEX job_runs_open ON job_runs (job, id) WHERE finished_at IS NULL;
UPDATE job_runs SET answers_seq = (SELECT max(m.seq) FROM sources s JOIN messages m
        ON m.source = s.name AND m.thread = substr(job_runs.group_key, length(s.name) + 2)
    WHERE substr(job_runs.group_key, 1, length(s.name) + 1) = s.name || '/' AND m.created_at <= job_runs.started_at)
    WHERE group_key <> '';
CREATE INDEX job_runs_by_answer ON job_runs (job, group_key, answers_seq) WHERE answers_seq IS NOT NULL;

INSERT INTO tasks SELECT 'edit',
    CASE source WHEN '@blocks'
        THEN coalesce((SELECT substr(owner, 2) FROM blocks WHERE label = path AND owner LIKE '@%'), 'tidings')
        ELSE source END,
    id, 0, hold, 0, created_at, created_at, json_build_object('source', source, 'path', path, 'author', author, 'diff', diff)::text
    FROM held_edits WHERE hold IN ('partner', 'human');
UPDATE held_edits SET hold = 'proposed', diff = '' WHERE hold IN ('partner', 'human');

UPDATE notes SET value = (jsonb_set(stored.whole, '{lists}', (stored.whole -> 'lists') || (stored.whole -> 'uncut')) - 'uncut')::text
    FROM (SELECT key, replace(value, '\u0000', '\ufffd')::jsonb AS whole FROM notes WHERE owner = '@gateway' OFFSET 0) stored
    WHERE owner = '@gateway' AND notes.key = stored.key AND stored.whole -> 'uncut' IS NOT NULL;

ALTER TABLE health ADD COLUMN has_credential BIGINT;
