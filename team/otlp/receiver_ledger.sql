CREATE TABLE IF NOT EXISTS resources (
    number INTEGER PRIMARY KEY,
    attributes TEXT NOT NULL UNIQUE,
    instance TEXT NOT NULL
);

CREATE TABLE IF NOT EXISTS series (
    number INTEGER PRIMARY KEY,
    resource INTEGER NOT NULL,
    series TEXT NOT NULL,
    total REAL NOT NULL DEFAULT 0,
    highest REAL NOT NULL DEFAULT 0,
    start_ns INTEGER, -- null until the receiver has its zero
    UNIQUE (resource, series)
);

CREATE TABLE IF NOT EXISTS sessions (
    id TEXT PRIMARY KEY, -- the hash
    resource INTEGER NOT NULL,
    counts BLOB NOT NULL -- JSON: what it adds to each series, by number
);

CREATE TABLE IF NOT EXISTS spans (id INTEGER PRIMARY KEY);
