-- A file of OpenAI's API is a session that holds its examples, as one import. See store/files.py.
CREATE TABLE files (
    session  TEXT PRIMARY KEY REFERENCES sessions ON DELETE CASCADE,
    bytes    INTEGER NOT NULL,  -- as it was uploaded
    left_out TEXT               -- JSON: how many examples were not stored, by cause. Null until it is read
);

-- A job is a session whose runs read the examples of files. It outlives those, so they are no foreign keys.
CREATE TABLE jobs (
    session         TEXT PRIMARY KEY REFERENCES sessions ON DELETE CASCADE,
    training_file   TEXT NOT NULL,
    validation_file TEXT,
    suffix          TEXT,
    method          TEXT NOT NULL,  -- JSON, as is metadata
    metadata        TEXT NOT NULL
);

-- The runs that may hold a session's text: its own learners, and those of the jobs that read it.
CREATE VIEW readers AS
SELECT run, session, last_arrival FROM learners
UNION ALL SELECT run, training_file, last_arrival FROM jobs JOIN learners USING (session)
UNION ALL SELECT run, validation_file, last_arrival FROM jobs JOIN learners USING (session);

-- Unix seconds, or null from before this migration.
ALTER TABLE events ADD created INTEGER;
ALTER TABLE runs ADD ended INTEGER;
ALTER TABLE runs ADD tokens INTEGER NOT NULL DEFAULT 0;  -- the sum over its steps
