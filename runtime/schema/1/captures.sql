-- The whole text behind each handle, redacted.
CREATE TABLE captures (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,  -- Never reused, so an old handle can't mislead.
    session TEXT NOT NULL,
    kind    TEXT NOT NULL,
    source  TEXT NOT NULL,  -- The command, or the page's address.
    at      REAL NOT NULL,
    text    TEXT NOT NULL
);
CREATE INDEX captures_by_session ON captures (session, id);
