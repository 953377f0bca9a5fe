ALTER TABLE sessions ADD page INTEGER NOT NULL DEFAULT 0;  -- the link that the server prints leads to this one
CREATE UNIQUE INDEX one_page_session ON sessions (page) WHERE page;

ALTER TABLE runs ADD after_seq INTEGER NOT NULL DEFAULT 0;  -- the session's last event before its first

CREATE TABLE new_words (
    session TEXT NOT NULL,
    version INTEGER NOT NULL,
    words   TEXT NOT NULL,  -- JSON
    PRIMARY KEY (session, version),
    FOREIGN KEY (session, version) REFERENCES versions ON DELETE CASCADE
) WITHOUT ROWID;
-- They are the person's text, and any example may be where one came from.
CREATE TRIGGER new_words_go_with_examples AFTER DELETE ON examples BEGIN
    DELETE FROM new_words WHERE session = old.session;
END;
