ALTER TABLE sessions ADD last_import INTEGER NOT NULL DEFAULT 0;  -- how many it has had

CREATE TABLE imports (
    id      TEXT PRIMARY KEY,
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    created TEXT NOT NULL,
    name    TEXT NOT NULL,
    format  TEXT NOT NULL,
    senders TEXT NOT NULL  -- JSON: those whose messages were taken
);
CREATE INDEX imports_by_session ON imports (session);

ALTER TABLE examples ADD import_id TEXT;  -- null for one that was posted, or imported before this table
CREATE INDEX examples_by_import ON examples (import_id) WHERE import_id NOT NULL;
-- A file's name tells with whom a person wrote, so it goes with the last of its text.
CREATE TRIGGER import_goes_with_examples AFTER DELETE ON examples WHEN old.import_id NOT NULL BEGIN
    DELETE FROM imports
    WHERE id = old.import_id AND NOT EXISTS (SELECT 1 FROM examples WHERE import_id = old.import_id);
END;

CREATE INDEX examples_by_locale ON examples (session, locale, arrival) WHERE locale NOT NULL;
