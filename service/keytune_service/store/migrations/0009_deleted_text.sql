-- The runs that may hold text: those behind a version, and the pending one.
DROP TRIGGER learners_outlive_examples;
DROP VIEW learners;
CREATE VIEW learners AS
SELECT id AS run, session, last_arrival FROM runs WHERE pending
UNION SELECT run, runs.session, coalesce(runs.last_arrival, versions.last_arrival)
FROM versions JOIN runs ON runs.id = run;

-- The examples that a run had, and that were deleted since. See store/lost.py.
CREATE TABLE lost (
    run      TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    arrival  INTEGER NOT NULL,  -- 0 stands for examples that were not recorded one by one
    digest   BLOB,
    restored INTEGER,           -- the arrival of an example that has brought the same text back
    PRIMARY KEY (run, arrival)
) WITHOUT ROWID;
CREATE INDEX still_lost ON lost (run, digest) WHERE restored IS NULL;
CREATE INDEX lost_by_restored ON lost (restored) WHERE restored NOT NULL;
CREATE TRIGGER restored_is_lost_again AFTER DELETE ON examples BEGIN
    UPDATE lost SET restored = NULL WHERE restored = old.arrival;
END;

-- The words that a run was told to teach. See store/taught.py.
CREATE TABLE taught (
    run    TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    digest TEXT NOT NULL,               -- empty for whatever 0.1.1 may have deleted without a record
    lost   INTEGER NOT NULL DEFAULT 0,  -- the word is on no list any more
    PRIMARY KEY (run, digest)
) WITHOUT ROWID;

CREATE TRIGGER lost_goes_with_version AFTER DELETE ON versions BEGIN
    DELETE FROM lost WHERE run = old.run;
    DELETE FROM taught WHERE run = old.run;
END;
CREATE TRIGGER lost_goes_with_run AFTER UPDATE OF pending ON runs
WHEN NOT new.pending AND new.status != 'succeeded' BEGIN
    DELETE FROM lost WHERE run = new.id;
    DELETE FROM taught WHERE run = new.id;
END;

-- So far only the number of deletions was kept, and of expiry only that something had gone.
INSERT INTO lost (run, arrival)
SELECT run, 0 FROM versions AS v JOIN sessions AS s ON s.id = v.session
WHERE v.deletions != s.deletions OR (s.keep_days NOT NULL AND s.knows_deleted);
-- This flag does not say which runs, nor whether any, had the text. So they are in doubt, and not marked.
INSERT INTO taught (run, digest) SELECT run, '' FROM learners JOIN sessions ON id = session WHERE knows_deleted;
INSERT OR IGNORE INTO chores VALUES ('taught');
-- `knows_deleted` and the two columns `deletions` are unused from here on. Dropping a column would take SQLite 3.35.

-- JSON: the digests of the words to teach and to block that a version was made with. 0.1.1 did not record them.
ALTER TABLE versions ADD listed TEXT;
ALTER TABLE new_words ADD passed_over TEXT NOT NULL DEFAULT '{}';  -- JSON: each word's reason

-- What the owner deleted for good, so that no later export or resent queue brings it back.
CREATE TABLE removed (
    session   TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    digest    BLOB NOT NULL,
    id_sha256 BLOB,
    time      REAL
);
CREATE INDEX removed_by_digest ON removed (session, digest);
CREATE INDEX removed_by_id ON removed (session, id_sha256);

-- The later imports that hold an example too. One of them inherits it when its own is taken back.
CREATE TABLE also_imported (
    arrival   INTEGER NOT NULL REFERENCES examples ON DELETE CASCADE,
    import_id TEXT NOT NULL REFERENCES imports ON DELETE CASCADE,
    PRIMARY KEY (arrival, import_id)
) WITHOUT ROWID;
CREATE INDEX also_imported_by_import ON also_imported (import_id);
-- An import goes with the last example that it has added or holds.
DROP TRIGGER import_goes_with_examples;
CREATE VIEW empty_imports AS SELECT id FROM imports
WHERE NOT EXISTS (SELECT 1 FROM examples WHERE import_id = imports.id)
AND NOT EXISTS (SELECT 1 FROM also_imported WHERE import_id = imports.id);
CREATE TRIGGER import_goes_with_examples AFTER DELETE ON examples WHEN old.import_id NOT NULL BEGIN
    DELETE FROM imports WHERE id = (SELECT id FROM empty_imports WHERE id = old.import_id);
END;
CREATE TRIGGER import_goes_with_held AFTER DELETE ON also_imported BEGIN
    DELETE FROM imports WHERE id = (SELECT id FROM empty_imports WHERE id = old.import_id);
END;

-- A token for each further browser that has signed in to the page's session.
CREATE TABLE sign_ins (
    token_sha256 TEXT NOT NULL UNIQUE,
    session      TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE
);
