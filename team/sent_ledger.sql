CREATE TABLE IF NOT EXISTS machine (
    one    INTEGER PRIMARY KEY CHECK (one = 1),
    secret TEXT NOT NULL  -- random, and never sent
);
INSERT OR IGNORE INTO machine VALUES (1, lower(hex(randomblob(16))));

CREATE TABLE IF NOT EXISTS destinations (
    name    TEXT PRIMARY KEY,
    target  TEXT NOT NULL,  -- JSON: how to reach it again, for a tombstone
    sent_at REAL,
    failure TEXT            -- of the last push
) WITHOUT ROWID;

-- A row is written before its record is sent, since a send that fails may still have arrived.
CREATE TABLE IF NOT EXISTS sent (
    destination TEXT NOT NULL,
    session     TEXT NOT NULL,     -- its key, never its id
    stamp       TEXT,              -- a hash of what the record was built from
    digest      TEXT,              -- a hash of the record; NULL for a tombstone
    version     INTEGER NOT NULL,
    confirmed   INTEGER NOT NULL,
    PRIMARY KEY (session, destination)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS repositories (
    folder     BLOB PRIMARY KEY,  -- both are hashes
    repository BLOB NOT NULL
) WITHOUT ROWID;
