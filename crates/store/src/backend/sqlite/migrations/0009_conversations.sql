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
