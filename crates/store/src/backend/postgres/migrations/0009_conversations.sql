-- For a file that is not in its message's original: how its source fetches it, and what that gave.
ALTER TABLE parts ADD COLUMN handle TEXT;
ALTER TABLE parts ADD COLUMN file BYTEA;

-- The attachments of earlier mail are read now. With no run for a payload, nothing follows that.
INSERT INTO tasks (kind, key, number, is_of_message, tries, created_at, due_at, payload)
    SELECT 'extract', source, seq, 1, 0, (extract(epoch FROM now()) * 1000000)::BIGINT, 0, '' FROM messages m
    WHERE record_type IN ('imap_message', 'gmail_message', 'mail_message') AND strpos(metadata, '"attachments":') > 0
        AND EXISTS (SELECT 1 FROM originals WHERE seq = m.seq)
        AND NOT EXISTS (SELECT 1 FROM parts WHERE seq = m.seq AND (characters > 0 OR problem IS NOT NULL))
    ON CONFLICT DO NOTHING;

-- A mail's sender, and who is to speak after a message.
ALTER TABLE messages ADD COLUMN sender TEXT COLLATE "C";
ALTER TABLE messages ADD COLUMN turn BIGINT;
-- PostgreSQL reads no JSON that names NUL.
UPDATE messages SET sender = CASE WHEN record_type IN ('imap_message', 'gmail_message', 'mail_message') THEN facts ->> 'from_address' END,
    turn = CASE
        WHEN thread IS NULL OR coalesce(facts ->> 'from', facts ->> 'sender_name', facts ->> 'author', facts ->> 'actors', facts ->> 'handles') IS NULL
            OR facts ->> 'automated' = 'true' THEN NULL
        WHEN record_type NOT IN ('imap_message', 'gmail_message', 'mail_message') THEN 0
        WHEN facts ->> 'from_self' = 'true' THEN 2
        WHEN facts ->> 'answered' = 'true' THEN 3
        ELSE 1
    END
    FROM (SELECT seq AS own, replace(metadata, '\u0000', '\ufffd')::jsonb AS facts FROM messages WHERE thread IS NOT NULL) parsed
    WHERE seq = own;
CREATE INDEX messages_by_sender ON messages (source, sender, seq) WHERE sender IS NOT NULL;
CREATE INDEX messages_dated_ahead ON messages (source, arrived_at, seq) WHERE arrived_at < timestamp;

-- The last that a person said in each conversation.
CREATE TABLE threads (
    source   TEXT COLLATE "C" NOT NULL,
    thread   TEXT COLLATE "C" NOT NULL,
    seq      BIGINT NOT NULL,
    spoke_at BIGINT NOT NULL,
    turn     BIGINT NOT NULL,
    PRIMARY KEY (source, thread)
);
INSERT INTO threads SELECT source, thread, seq, spoke_at, turn FROM (
    SELECT *, row_number() OVER (PARTITION BY source, thread ORDER BY spoke_at DESC, seq DESC) AS place FROM (
        SELECT source, thread, seq, turn, CASE WHEN arrived_at < timestamp THEN arrived_at ELSE timestamp END AS spoke_at
        FROM messages WHERE turn IS NOT NULL) spoken) placed WHERE place = 1;
CREATE INDEX threads_by_turn ON threads (source, turn, spoke_at);

-- The search index has other terms now, and fills itself again.
TRUNCATE search;
UPDATE counters SET value = 0 WHERE name = 'indexed';
