-- The sessions whose transcripts a part is to read once they are over. It holds no text.
CREATE TABLE visits (
    session    TEXT NOT NULL,
    part       TEXT NOT NULL,
    at         REAL NOT NULL,
    cwd        BLOB NOT NULL,
    transcript BLOB NOT NULL,
    client     INTEGER NOT NULL,  -- Its process, or 0 if unknown.
    ended      INTEGER NOT NULL DEFAULT 0,
    read_bytes INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (session, part)
);
