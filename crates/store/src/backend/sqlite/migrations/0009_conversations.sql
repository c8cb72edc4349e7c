-- For a file that is not in its message's original: how its source fetches it, and what that gave.
ALTER TABLE parts ADD COLUMN handle TEXT;
ALTER TABLE parts ADD COLUMN file BLOB;

-- The attachments of earlier mail are read now. With no run for a payload, nothing follows that.
INSERT INTO tasks (kind, key, number, is_of_message, tries, created_at, due_at, payload)
    SELECT 'extract', source, seq, 1, 0, unixepoch() * 1000000, 0, '' FROM messages m
    WHERE record_type IN ('imap_message', 'gmail_message', 'mail_message') AND metadata -> 'attachments' IS NOT NULL
        AND EXISTS (SELECT 1 FROM originals WHERE seq = m.seq)
        AND NOT EXISTS (SELECT 1 FROM parts WHERE seq = m.seq AND (characters > 0 OR problem IS NOT NULL))
    ON CONFLICT DO NOTHING;

-- A mail's sender, and who is to speak after a message.
ALTER TABLE messages ADD COLUMN sender TEXT;
ALTER TABLE messages ADD COLUMN turn INTEGER;
UPDATE messages SET sender = CASE WHEN record_type IN ('imap_message', 'gmail_message', 'mail_message') THEN metadata ->> 'from_address' END,
    turn = CASE
        WHEN thread IS NULL OR coalesce(metadata ->> 'from', metadata ->> 'sender_name', metadata ->> 'author', metadata ->> 'actors', metadata ->> 'handles') IS NULL
            OR metadata ->> 'automated' = 1 THEN NULL
        WHEN record_type NOT IN ('imap_message', 'gmail_message', 'mail_message') THEN 0
        WHEN metadata ->> 'from_self' = 1 THEN 2
        WHEN metadata ->> 'answered' = 1 THEN 3
        ELSE 1
    END
    WHERE thread IS NOT NULL;
CREATE INDEX messages_by_sender ON messages (source, sender, seq) WHERE sender IS NOT NULL;
CREATE INDEX messages_dated_ahead ON messages (source, arrived_at, seq) WHERE arrived_at < timestamp;

-- The last that a person said in each conversation.
CREATE TABLE threads (
    source   TEXT NOT NULL,
    thread   TEXT NOT NULL,
    seq      INTEGER NOT NULL,
    spoke_at INTEGER NOT NULL,
    turn     INTEGER NOT NULL,
    PRIMARY KEY (source, thread)
) STRICT, WITHOUT ROWID;
INSERT INTO threads SELECT source, thread, seq, spoke_at, turn FROM (
    SELECT *, row_number() OVER (PARTITION BY source, thread ORDER BY spoke_at DESC, seq DESC) AS place FROM (
        SELECT source, thread, seq, turn, CASE WHEN arrived_at < timestamp THEN arrived_at ELSE timestamp END AS spoke_at
        FROM messages WHERE turn IS NOT NULL) spoken) placed WHERE place = 1;
CREATE INDEX threads_by_turn ON threads (source, turn, spoke_at);

-- The search index has other terms now, and fills itself again.
UPDATE search_key SET value = random();
