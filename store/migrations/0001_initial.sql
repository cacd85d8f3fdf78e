-- What can't be made again, and so what every migration and `recovery.py` must carry over:
--   `events`, `texts`, `forgotten`, `roots`, and of `sessions` its number, id and text_since.
-- `sources`, `problems` and `notes` are bookkeeping: without them the logs are read again.
-- All else is derived, and `ctx-stats store rebuild` recomputes it.
-- `lifecycle.py` explains the columns `revision`, `stale`, `streamed` and `unrested`.
--
-- `events.facts` leaves out each field that has its default. So a field may be added, with a
-- default, but neither its name nor its default may ever change.

CREATE TABLE sessions (
    number          INTEGER PRIMARY KEY,
    id              TEXT NOT NULL UNIQUE,
    title           TEXT,
    client          TEXT,
    version         TEXT,
    project         TEXT,
    cwd             TEXT,
    log             TEXT,
    model           TEXT,
    live            INTEGER NOT NULL DEFAULT 0,
    helper_of       TEXT,
    state           TEXT,
    state_since     REAL,
    call_in_flight  TEXT,
    started_at      REAL,
    last_at         REAL,
    requests        INTEGER NOT NULL DEFAULT 0,
    tool_calls      INTEGER NOT NULL DEFAULT 0,
    compactions     INTEGER NOT NULL DEFAULT 0,
    context_tokens  INTEGER,
    context_window  INTEGER,
    cost_usd        REAL,
    unpriced_models TEXT,
    revision        INTEGER NOT NULL DEFAULT 0,  -- rises with every change to its events
    stale           INTEGER NOT NULL DEFAULT 1,  -- the derived rows lag behind the events
    shares          INTEGER NOT NULL DEFAULT 0,  -- another session holds some of its messages
    unrested        INTEGER NOT NULL DEFAULT 0,  -- it has run since its last summary
    text_since      REAL NOT NULL DEFAULT 0,     -- older text was pruned, and stays out
    streamed        TEXT                         -- readings newer than those in `readings`
);
CREATE INDEX sessions_by_time ON sessions (last_at);
CREATE INDEX stale_sessions ON sessions (number) WHERE stale;
CREATE INDEX unrested_sessions ON sessions (number) WHERE unrested;

CREATE TABLE events (
    number    INTEGER PRIMARY KEY,
    session   INTEGER NOT NULL,
    kind      TEXT NOT NULL,
    id        TEXT NOT NULL,
    at        REAL NOT NULL,
    position  INTEGER NOT NULL,
    reader    INTEGER NOT NULL,            -- a hash of the reader and profiles that took the facts
    line      INTEGER,                     -- hashes that a copy in another session shares:
    identity  INTEGER,                     -- of its line, and of its request or call
    copied    INTEGER NOT NULL DEFAULT 0,  -- another session made it first
    facts     TEXT NOT NULL,
    UNIQUE (session, kind, id)
);
CREATE INDEX events_by_line ON events (line) WHERE line IS NOT NULL;
CREATE INDEX events_by_identity ON events (identity) WHERE identity IS NOT NULL;
CREATE INDEX limits_by_reset ON events (json_extract(facts, '$.resets_at'))
    WHERE kind = 'limit_seen';

CREATE TABLE texts (
    number  INTEGER PRIMARY KEY,
    session INTEGER NOT NULL,
    key     TEXT NOT NULL,
    kind    TEXT NOT NULL,
    at      REAL NOT NULL,
    body    TEXT NOT NULL,
    UNIQUE (session, key)
);
CREATE VIRTUAL TABLE text_index USING fts5 (
    body, content = 'texts', content_rowid = 'number', tokenize = 'unicode61 remove_diacritics 2'
);

-- Apart from `sessions`, whose row is rewritten on every event and so must stay small.
CREATE TABLE readings (
    session INTEGER PRIMARY KEY,
    packed  BLOB NOT NULL  -- zlib-compressed JSON
);

CREATE TABLE requests (
    session     INTEGER NOT NULL,
    id          TEXT NOT NULL,
    at          REAL NOT NULL,
    agent_type  TEXT,
    model       TEXT NOT NULL,
    input       INTEGER NOT NULL,
    output      INTEGER NOT NULL,
    cache_read  INTEGER NOT NULL,
    cache_write INTEGER NOT NULL,
    cost_usd    REAL,
    PRIMARY KEY (session, id)
) WITHOUT ROWID;

CREATE TABLE calls (
    session       INTEGER NOT NULL,
    id            TEXT NOT NULL,
    at            REAL NOT NULL,
    agent_type    TEXT,
    model         TEXT,
    tool          TEXT NOT NULL,
    server        TEXT,
    result_tokens INTEGER NOT NULL,
    carry_usd     REAL,
    PRIMARY KEY (session, id)
) WITHOUT ROWID;

CREATE TABLE compactions (
    session    INTEGER NOT NULL,
    at         REAL NOT NULL,
    agent_type TEXT,
    model      TEXT
);
CREATE INDEX compactions_by_session ON compactions (session);

CREATE TABLE files (
    session INTEGER NOT NULL,
    path    TEXT NOT NULL,
    PRIMARY KEY (session, path)
) WITHOUT ROWID;

CREATE TABLE bills (
    session INTEGER NOT NULL,
    kind    TEXT NOT NULL,  -- plugin, hook, mcp_server or skills
    name    TEXT NOT NULL,
    figures TEXT NOT NULL,  -- JSON, without those that are zero
    PRIMARY KEY (session, kind, name)
) WITHOUT ROWID;

CREATE TABLE fixes (
    session INTEGER NOT NULL,
    failed  TEXT NOT NULL,  -- a call
    passed  TEXT NOT NULL,  -- the call that then passed
    at      REAL NOT NULL,
    edited  TEXT NOT NULL,  -- paths, one a line
    PRIMARY KEY (session, failed)
) WITHOUT ROWID;

-- While a commit could still count for a session: the files in .git whose times would tell of one.
CREATE TABLE awaited (
    session  INTEGER NOT NULL,
    path     BLOB NOT NULL,
    mtime_ns INTEGER NOT NULL,
    deadline REAL NOT NULL,
    PRIMARY KEY (session, path)
) WITHOUT ROWID;

-- A path names its session and project, which `store forget` must leave no trace of.
CREATE TABLE sources (
    path_hash BLOB PRIMARY KEY,
    size      INTEGER NOT NULL,
    mtime_ns  INTEGER NOT NULL,
    reader    TEXT NOT NULL,  -- or 'forgotten'
    cursor    BLOB NOT NULL,
    session   INTEGER
);

CREATE TABLE forgotten (
    hash BLOB PRIMARY KEY,  -- of a session's id, or of a project's folder
    at   REAL NOT NULL
);  -- With a rowid, so that its index is a second copy, should a page be damaged.

-- Paths are the file system's bytes, which need not be text.
CREATE TABLE roots (
    path  BLOB PRIMARY KEY,
    since REAL NOT NULL  -- logs last written before this are left to `import`
);

CREATE TABLE problems (
    source BLOB NOT NULL,
    line   INTEGER NOT NULL,
    at     REAL NOT NULL,
    reason TEXT NOT NULL,
    sample TEXT NOT NULL,
    PRIMARY KEY (source, line)
);

CREATE TABLE notes (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
) WITHOUT ROWID;
