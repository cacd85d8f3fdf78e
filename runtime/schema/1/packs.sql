-- How many of a session's prompts have been tried for a pack. It holds none of their text.
CREATE TABLE packed (
    session TEXT PRIMARY KEY,
    at      REAL NOT NULL,
    tries   INTEGER NOT NULL  -- The most there may be, once a pack has been given.
) WITHOUT ROWID;
