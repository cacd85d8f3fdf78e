-- The index of captures. A search fills it, so a hook that keeps a capture pays nothing for it.
CREATE TABLE indexed_captures (
    capture  INTEGER PRIMARY KEY,
    up_to    INTEGER NOT NULL,  -- In characters: a long one takes several transactions.
    is_whole INTEGER NOT NULL
);

CREATE TABLE capture_chunks (
    id         INTEGER PRIMARY KEY,
    capture    INTEGER NOT NULL,
    first_line INTEGER NOT NULL,
    last_line  INTEGER NOT NULL,
    start      INTEGER NOT NULL,
    stop       INTEGER NOT NULL
);

CREATE VIRTUAL TABLE capture_words USING fts5 (
    place, names, body, parts, content = '', tokenize = 'porter unicode61 remove_diacritics 2'
);

-- FTS5 only marks a row as deleted, and keeps its words in the file. What is forgotten must be
-- gone, so this index is emptied, and the next search fills it from the captures that remain.
CREATE TRIGGER index_follows_captures AFTER DELETE ON captures
WHEN old.id IN (SELECT capture FROM indexed_captures) BEGIN
    INSERT INTO capture_words (capture_words) VALUES ('delete-all');
    DELETE FROM capture_chunks;
    DELETE FROM indexed_captures;
END;
