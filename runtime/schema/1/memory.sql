-- What is known of the project, redacted.
CREATE TABLE facts (
    id         TEXT PRIMARY KEY,
    origin     TEXT,  -- Null if the user added it by hand.
    expires    REAL,  -- Null for the user's own words.
    at         REAL NOT NULL,
    topic      TEXT NOT NULL,
    superseded INTEGER NOT NULL DEFAULT 0,  -- Stored, so that forgetting a newer one revives none.
    fact       TEXT NOT NULL  -- JSON
);

-- The digests of what the user had us forget, lest it be learnt again.
CREATE TABLE forgotten_facts (
    id      TEXT PRIMARY KEY,
    origin  TEXT,  -- Always null: it outlasts every session.
    expires REAL,
    at      REAL NOT NULL
);

-- What each session has been told. An empty `fact` says that it has been sent the inventory.
CREATE TABLE recalled (
    session TEXT NOT NULL,
    fact    TEXT NOT NULL,
    at      REAL NOT NULL,
    tokens  INTEGER NOT NULL,
    PRIMARY KEY (session, fact)
) WITHOUT ROWID;
