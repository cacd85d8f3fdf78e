-- By these a secret is known again where its session repeats it. See events/redaction/repeats.py.
CREATE TABLE fingerprints (
    session       INTEGER NOT NULL,
    digest        BLOB NOT NULL,
    kind          TEXT NOT NULL,
    length        INTEGER NOT NULL,
    anchor_start  INTEGER NOT NULL,
    anchor_length INTEGER NOT NULL,
    anchor_check  INTEGER NOT NULL,
    PRIMARY KEY (session, digest)
) WITHOUT ROWID;

-- What a store already holds was redacted by weaker rules. See daemon/redacting.py.
INSERT INTO notes SELECT 'redaction_owed', '0'
WHERE EXISTS (SELECT 1 FROM sessions) OR EXISTS (SELECT 1 FROM notes);
