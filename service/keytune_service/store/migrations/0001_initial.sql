CREATE TABLE sessions (
    id              TEXT PRIMARY KEY,
    token_sha256    TEXT NOT NULL UNIQUE,
    created         TEXT NOT NULL,
    model           TEXT NOT NULL,               -- a row of models, or 'starter'
    current_version INTEGER NOT NULL DEFAULT 0,  -- 0 is the base
    -- The highest numbers given out, which must outlive the rows that had them.
    last_version    INTEGER NOT NULL DEFAULT 0,
    last_seq        INTEGER NOT NULL DEFAULT 0,
    -- Running totals, so that a post costs the same however much is stored.
    example_count   INTEGER NOT NULL DEFAULT 0,
    text_bytes      INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE models (
    id      TEXT PRIMARY KEY,
    session TEXT REFERENCES sessions ON DELETE CASCADE,  -- set for a private model
    sha256  TEXT NOT NULL,
    info    TEXT NOT NULL
);

CREATE TABLE examples (
    arrival    INTEGER PRIMARY KEY AUTOINCREMENT,
    session    TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    id_sha256  BLOB,           -- of the client's id, which no screen has seen
    arrived    REAL NOT NULL,  -- Unix seconds, as is time
    time       REAL,
    locale     TEXT,
    text       TEXT NOT NULL,  -- a correction's context
    -- Only a correction has the next four.
    typed      TEXT,
    committed  TEXT,
    taps       TEXT,           -- JSON
    importance INTEGER,
    bytes      INTEGER AS (length(CAST(text || coalesce(typed || committed, '') AS BLOB))),
    UNIQUE (session, id_sha256)
);
CREATE INDEX examples_by_arrival ON examples (session, arrival);
CREATE TRIGGER example_added AFTER INSERT ON examples BEGIN
    UPDATE sessions SET example_count = example_count + 1, text_bytes = text_bytes + new.bytes
    WHERE id = new.session;
END;
CREATE TRIGGER example_deleted AFTER DELETE ON examples BEGIN
    UPDATE sessions SET example_count = example_count - 1, text_bytes = text_bytes - old.bytes
    WHERE id = old.session;
END;

CREATE TABLE forgotten (
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    digest  TEXT NOT NULL,  -- salted, and never the phrase itself
    PRIMARY KEY (session, digest)
) WITHOUT ROWID;

CREATE TABLE runs (
    id       TEXT PRIMARY KEY,
    session  TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    created  TEXT NOT NULL,
    settings TEXT NOT NULL,
    status   TEXT NOT NULL,
    pending  INTEGER NOT NULL DEFAULT 1,  -- the status is not a final one
    progress REAL NOT NULL DEFAULT 0,
    eta_s    REAL,
    report   TEXT,
    error    TEXT
);
CREATE INDEX runs_by_session ON runs (session);
CREATE UNIQUE INDEX one_pending_run ON runs (session) WHERE pending;

CREATE TABLE events (
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    seq     INTEGER NOT NULL,
    body    TEXT NOT NULL,
    PRIMARY KEY (session, seq)
) WITHOUT ROWID;

CREATE TABLE versions (
    session        TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    number         INTEGER NOT NULL,
    run            TEXT NOT NULL,  -- names the files
    base           TEXT NOT NULL,  -- the model that its adapter applies to
    model_sha256   TEXT NOT NULL,
    adapter_sha256 TEXT NOT NULL,
    bytes          INTEGER NOT NULL,
    last_arrival   INTEGER NOT NULL,  -- the newest example that its run saw
    PRIMARY KEY (session, number)
);
