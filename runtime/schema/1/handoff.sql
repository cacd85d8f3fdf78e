-- Where each session stopped, redacted.
CREATE TABLE handoffs (
    origin   TEXT PRIMARY KEY,
    expires  REAL NOT NULL,
    at       REAL NOT NULL,
    place    TEXT NOT NULL,  -- A digest of the branch, or of the work tree where there is none.
    taken_by TEXT,
    handoff  TEXT NOT NULL  -- JSON
);
