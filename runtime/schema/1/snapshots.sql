-- What each agent is to be told after the compaction that is under way, redacted.
CREATE TABLE snapshots (
    session   TEXT NOT NULL,
    agent     TEXT NOT NULL,
    at        REAL NOT NULL,
    log_bytes INTEGER NOT NULL,  -- How long the transcript was.
    text      TEXT NOT NULL,
    PRIMARY KEY (session, agent)
);
