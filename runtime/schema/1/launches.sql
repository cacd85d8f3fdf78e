-- How each session's client was started, as far as that bears on its permission rules.
CREATE TABLE launches (
    session TEXT PRIMARY KEY,
    at      REAL NOT NULL,
    launch  TEXT NOT NULL  -- JSON
) WITHOUT ROWID;
