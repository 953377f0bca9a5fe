CREATE TABLE sessions (
    id              TEXT PRIMARY KEY,
    token_sha256    TEXT NOT NULL UNIQUE,
    created         TEXT NOT NULL,
    model           TEXT NOT NULL,               -- a row of models, or 'starter'
    current_version INTEGER NOT NULL DEFAULT 0,  -- 0 is the base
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
    arrival   INTEGER PRIMARY KEY AUTOINCREMENT,
    session   TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    client_id TEXT,
    text      TEXT NOT NULL,
    time      REAL,  -- Unix seconds
    locale    TEXT,
    UNIQUE (session, client_id)
);
CREATE INDEX examples_by_arrival ON examples (session, arrival);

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
