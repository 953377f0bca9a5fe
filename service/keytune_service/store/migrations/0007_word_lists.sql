CREATE TABLE word_lists (
    session TEXT PRIMARY KEY REFERENCES sessions ON DELETE CASCADE,
    lists   TEXT NOT NULL  -- JSON: teach, block and dictionary
) WITHOUT ROWID;
ALTER TABLE versions ADD word_lists TEXT NOT NULL DEFAULT '';  -- the fingerprint of those that its run had

-- Whether a version or a run may know text that is no longer stored, and in which a phrase cannot be sought.
ALTER TABLE sessions ADD knows_deleted INTEGER NOT NULL DEFAULT 0;
CREATE VIEW learners AS SELECT session FROM versions UNION ALL SELECT session FROM runs WHERE pending;
UPDATE sessions SET knows_deleted = id IN (SELECT session FROM learners);
CREATE TRIGGER learners_outlive_examples AFTER DELETE ON examples BEGIN
    UPDATE sessions SET knows_deleted = 1
    WHERE id = old.session AND NOT knows_deleted AND EXISTS (SELECT 1 FROM learners WHERE session = old.session);
END;

ALTER TABLE runs ADD against INTEGER;                       -- the version that it has to beat
ALTER TABLE runs ADD displaced TEXT NOT NULL DEFAULT '[]';  -- JSON: the versions that made room for its own

ALTER TABLE models ADD file_name TEXT NOT NULL DEFAULT '';
ALTER TABLE models ADD created TEXT;
