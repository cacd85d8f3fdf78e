-- The index of a project's files. All of it is redacted, and can be built again from the files.
CREATE TABLE trees (
    id   INTEGER PRIMARY KEY AUTOINCREMENT,
    top  BLOB NOT NULL UNIQUE,
    head TEXT NOT NULL DEFAULT ''  -- The commit up to which `commit_files` is kept.
);

-- One text at one path. Work trees that have the same one share it.
CREATE TABLE versions (
    id      INTEGER PRIMARY KEY,
    path    TEXT NOT NULL,
    digest  TEXT NOT NULL,
    imports TEXT NOT NULL,  -- JSON
    symbols TEXT NOT NULL,  -- JSON
    UNIQUE (path, digest)
);

CREATE TABLE tree_files (
    tree    INTEGER NOT NULL,
    path    TEXT NOT NULL,
    size    INTEGER NOT NULL,
    stamp   TEXT NOT NULL,  -- While the file has this one, it need not be read.
    version INTEGER,        -- Null if it turned out binary, generated or unreadable.
    first   INTEGER,        -- The version's chunks, here too since ranking needs every file's.
    last    INTEGER,
    PRIMARY KEY (tree, path)
) WITHOUT ROWID;
CREATE INDEX tree_files_by_version ON tree_files (version, tree);

-- Apart from its words, since ranking visits thousands of these rows.
CREATE TABLE chunks (
    id         INTEGER PRIMARY KEY,
    version    INTEGER NOT NULL,
    first_line INTEGER NOT NULL,
    last_line  INTEGER NOT NULL,
    symbol     TEXT NOT NULL
);
CREATE INDEX chunks_by_version ON chunks (version);

CREATE VIRTUAL TABLE chunk_words USING fts5 (
    place, names, body, parts, tokenize = 'porter unicode61 remove_diacritics 2'
);

-- Merging less often than the usual 4 saves a first index seconds.
INSERT INTO chunk_words (chunk_words, rank) VALUES ('automerge', 8);

CREATE TRIGGER chunks_follow_versions AFTER DELETE ON versions BEGIN
    DELETE FROM chunk_words WHERE rowid IN (SELECT id FROM chunks WHERE version = old.id);
    DELETE FROM chunks WHERE version = old.id;
END;

-- Which files each of a work tree's latest commits changed. No author, message or text.
CREATE TABLE commit_files (
    tree INTEGER NOT NULL,
    hash TEXT NOT NULL,
    path TEXT NOT NULL,  -- Empty, and alone, for a commit that tells nothing.
    PRIMARY KEY (tree, hash, path)
) WITHOUT ROWID;
CREATE INDEX commit_files_by_path ON commit_files (tree, path);

CREATE TRIGGER commits_follow_trees AFTER DELETE ON trees BEGIN
    DELETE FROM commit_files WHERE tree = old.id;
END;
