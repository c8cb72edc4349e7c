-- The bytes that a message was made from. No poll reads them.
CREATE TABLE originals (
    seq INTEGER PRIMARY KEY,
    raw BLOB NOT NULL
) STRICT;
INSERT INTO originals SELECT seq, raw FROM messages WHERE raw IS NOT NULL;

-- Built again rather than altered, so that the long columns still come last.
CREATE TABLE threaded (
    seq         INTEGER PRIMARY KEY,
    source      TEXT NOT NULL,
    ordinal     INTEGER NOT NULL,
    revision    INTEGER NOT NULL,
    size        INTEGER NOT NULL,
    created_at  INTEGER NOT NULL,
    id          TEXT NOT NULL,
    timestamp   INTEGER NOT NULL,
    priority    INTEGER NOT NULL,
    quiet       INTEGER NOT NULL,
    has_parts   INTEGER NOT NULL,
    thread      TEXT,
    record_type TEXT NOT NULL,
    summary     TEXT NOT NULL,
    handle      TEXT,
    metadata    TEXT NOT NULL,
    content     TEXT NOT NULL
) STRICT;
INSERT INTO threaded SELECT seq, source, ordinal, revision, size, created_at, id, timestamp, priority, quiet, 0,
    nullif(substr(coalesce(
        CASE
            WHEN source LIKE '%:live' OR source LIKE '%:observed' THEN metadata ->> 'channel_key'
            WHEN record_type = 'bluesky_posts' THEN metadata ->> 'thread'
            WHEN record_type = 'file_change' THEN metadata ->> 'path'
            WHEN record_type LIKE 'github%' THEN metadata ->> 'subject_url'
            WHEN record_type LIKE 'process%' THEN coalesce(metadata ->> 'task_id', metadata ->> 'command')
        END,
        metadata ->> 'thread_id',
        metadata ->> 'channel_key',
        CASE WHEN record_type = 'telegram_message'
            THEN (metadata ->> 'chat_id') || coalesce('/' || (metadata ->> 'message_thread_id'), '')
        END), 1, 500), ''),
    record_type, summary, NULL, metadata, content FROM messages;
DROP TABLE messages;
ALTER TABLE threaded RENAME TO messages;
CREATE INDEX messages_by_source ON messages (source, seq);
CREATE INDEX messages_by_time ON messages (source, timestamp, seq);
CREATE INDEX messages_by_thread ON messages (source, thread, seq) WHERE thread IS NOT NULL;

CREATE TABLE parts (
    seq        INTEGER NOT NULL,
    part       INTEGER NOT NULL, -- from 1
    bytes      INTEGER NOT NULL,
    characters INTEGER NOT NULL,
    name       TEXT NOT NULL,
    media_type TEXT NOT NULL,
    problem    TEXT,
    text       TEXT NOT NULL,
    PRIMARY KEY (seq, part)
) STRICT;

-- Work that follows a commit, and what waits for a person.
CREATE TABLE tasks (
    kind          TEXT NOT NULL,
    key           TEXT NOT NULL,    -- the source or the job that it belongs to
    number        INTEGER NOT NULL, -- orders the tasks of one kind and key
    is_of_message INTEGER NOT NULL, -- if so its number is a seq, and it leaves with that message
    hold          TEXT,             -- whose word it waits for
    tries         INTEGER NOT NULL,
    created_at    INTEGER NOT NULL,
    due_at        INTEGER NOT NULL,
    payload       TEXT NOT NULL,
    PRIMARY KEY (key, kind, number)
) STRICT;
CREATE INDEX tasks_held ON tasks (number) WHERE hold IS NOT NULL;

INSERT INTO tasks SELECT CASE is_image WHEN 1 THEN 'read_image' ELSE 'condense' END, source, seq, 1, NULL,
    tries, created_at, due_at, CAST(run_started_at AS TEXT) FROM model_tasks;
DROP TABLE model_tasks;

-- What is left of `drops` is the memory of those that a hook has been told of.
INSERT INTO tasks SELECT 'drop_hook', source, batch_end, 0, NULL, 0, unixepoch() * 1000000, 0,
    group_concat(line || char(10), '' ORDER BY number) FROM drops WHERE line IS NOT NULL GROUP BY source, batch_end;
DROP INDEX drops_waiting;
ALTER TABLE drops DROP COLUMN line;
ALTER TABLE drops DROP COLUMN batch_end;

INSERT INTO tasks SELECT 'job_output', job, id, 0, NULL, notify_tries, started_at, notify_at, ''
    FROM job_runs WHERE notify_at IS NOT NULL;
DROP INDEX job_runs_open;
ALTER TABLE job_runs DROP COLUMN notify_at;
ALTER TABLE job_runs DROP COLUMN notify_tries;
CREATE INDEX job_runs_open ON job_runs (job, id) WHERE finished_at IS NULL;

-- For a run that answers in a conversation, the newest message that it was given.
ALTER TABLE job_runs ADD COLUMN answers_seq INTEGER;
UPDATE job_runs SET answers_seq = (SELECT max(m.seq) FROM sources s JOIN messages m
        ON m.source = s.name AND m.thread = substr(job_runs.group_key, length(s.name) + 2)
    WHERE substr(job_runs.group_key, 1, length(s.name) + 1) = s.name || '/' AND m.created_at <= job_runs.started_at)
    WHERE group_key <> '';
CREATE INDEX job_runs_by_answer ON job_runs (job, group_key, answers_seq) WHERE answers_seq IS NOT NULL;

-- The text that an edit proposes stays with the documents, under the number of its task.
INSERT INTO tasks SELECT 'edit',
    CASE source WHEN '@blocks'
        THEN coalesce((SELECT substr(owner, 2) FROM blocks WHERE label = path AND owner LIKE '@%'), 'tidings')
        ELSE source END,
    id, 0, hold, 0, created_at, created_at, json_object('source', source, 'path', path, 'author', author, 'diff', diff)
    FROM held_edits WHERE hold IN ('partner', 'human');
UPDATE held_edits SET hold = 'proposed', diff = '' WHERE hold IN ('partner', 'human');

-- A gateway's subscriptions hold each list once, whole.
UPDATE notes SET value = json_remove(json_set(value, '$.lists', json_patch(value -> 'lists', value -> 'uncut')), '$.uncut')
    WHERE owner = '@gateway' AND value -> 'uncut' IS NOT NULL;

-- For a source that a gateway feeds, while it is connected: whether that has a credential.
ALTER TABLE health ADD COLUMN has_credential INTEGER;
