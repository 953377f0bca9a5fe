ALTER TABLE sessions ADD keep_days REAL;
ALTER TABLE sessions ADD revoked INTEGER NOT NULL DEFAULT 0;
-- Counts deletions by time. An adapter from before the last one knows text that must be unlearned.
ALTER TABLE sessions ADD deletions INTEGER NOT NULL DEFAULT 0;
ALTER TABLE versions ADD deletions INTEGER NOT NULL DEFAULT 0;
ALTER TABLE versions ADD first_arrival INTEGER NOT NULL DEFAULT 0;  -- the oldest example that it had time for

ALTER TABLE runs ADD phase TEXT;
ALTER TABLE runs ADD turn INTEGER NOT NULL DEFAULT 0;    -- its place in the queue
ALTER TABLE runs ADD wanted TEXT;                        -- the status that a running run is being stopped for
ALTER TABLE runs ADD last_arrival INTEGER;               -- the newest example at its first start
ALTER TABLE runs ADD told INTEGER NOT NULL DEFAULT 0;    -- how far its events have got
ALTER TABLE runs ADD died_at INTEGER;                    -- the checkpoint that it had at its last death
ALTER TABLE runs ADD deaths INTEGER NOT NULL DEFAULT 0;  -- in a row, there

CREATE TABLE chores (name TEXT PRIMARY KEY) WITHOUT ROWID;

CREATE INDEX examples_by_age ON examples (session, arrived);

-- Taps count as text, so that they count toward the quota.
UPDATE examples SET taps = NULL WHERE taps = 'null';
UPDATE sessions SET text_bytes = text_bytes + (SELECT total(length(taps)) FROM examples WHERE session = id);
DROP TRIGGER example_added;
DROP TRIGGER example_deleted;
CREATE TRIGGER example_added AFTER INSERT ON examples BEGIN
    UPDATE sessions
    SET example_count = example_count + 1, text_bytes = text_bytes + new.bytes + coalesce(length(new.taps), 0)
    WHERE id = new.session;
END;
CREATE TRIGGER example_deleted AFTER DELETE ON examples BEGIN
    UPDATE sessions
    SET example_count = example_count - 1, text_bytes = text_bytes - old.bytes - coalesce(length(old.taps), 0)
    WHERE id = old.session;
END;

CREATE VIEW usage AS
SELECT id AS session, example_count, text_bytes, CAST(
    text_bytes
    + (SELECT total(bytes) FROM versions WHERE session = s.id)
    + (SELECT total(json_extract(info, '$.bytes')) FROM models WHERE session = s.id) AS INTEGER
) AS bytes_used
FROM sessions AS s;
