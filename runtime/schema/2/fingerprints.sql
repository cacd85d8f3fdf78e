-- Of the secrets in saved output, which the recorder may never see. As in the store.
CREATE TABLE IF NOT EXISTS fingerprints (
    session       TEXT NOT NULL,
    digest        BLOB NOT NULL,
    kind          TEXT NOT NULL,
    length        INTEGER NOT NULL,
    anchor_start  INTEGER NOT NULL,
    anchor_length INTEGER NOT NULL,
    anchor_check  INTEGER NOT NULL,
    PRIMARY KEY (session, digest, kind)
) WITHOUT ROWID;
