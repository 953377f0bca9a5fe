-- A few of a chat run's held-out prompts, with the answers before and after. See store/answers.py.
CREATE TABLE answers (
    run     TEXT PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    samples TEXT NOT NULL  -- JSON
);

-- The sessions whose examples that run read: its own, and a job's files.
CREATE TABLE answer_sources (
    run     TEXT NOT NULL REFERENCES answers ON DELETE CASCADE,
    session TEXT NOT NULL,
    PRIMARY KEY (run, session)
) WITHOUT ROWID;
CREATE INDEX answers_by_source ON answer_sources (session);

-- They are the person's text, and a model's answer may quote any example.
CREATE TRIGGER answers_go_with_examples AFTER DELETE ON examples BEGIN
    DELETE FROM answers WHERE run IN (SELECT run FROM answer_sources WHERE session = old.session);
END;
