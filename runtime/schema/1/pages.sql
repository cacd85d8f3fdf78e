-- What lets a page's capture answer for its URL again. Each session has its own capture and row.
CREATE TABLE pages (
    url         TEXT NOT NULL,  -- As asked for, before any redirect.
    capture     INTEGER NOT NULL,
    title       TEXT NOT NULL,
    hops        TEXT NOT NULL,  -- JSON: each URL on the way, and the addresses that it had.
    headers     TEXT NOT NULL,  -- JSON: the lifetime and validators that the server gave.
    checked     REAL NOT NULL,
    fresh_until REAL NOT NULL,
    PRIMARY KEY (url, capture)
);
CREATE INDEX pages_by_capture ON pages (capture);

-- Whatever forgets or prunes a capture takes its URL and title with it.
CREATE TRIGGER pages_follow_captures AFTER DELETE ON captures BEGIN
    DELETE FROM pages WHERE capture = old.id;
END;
