-- `place` is what a session's own events say of where it ran, as JSON. `project` and
-- `project_label` are worked out from all sessions' places, by `signals/projects.py`.

ALTER TABLE sessions ADD COLUMN project_label TEXT;
ALTER TABLE sessions ADD COLUMN place TEXT;
CREATE INDEX sessions_by_place ON sessions (place);

-- What was billed outside the transcript's requests, and why a total is a lower bound.
ALTER TABLE sessions ADD COLUMN unlogged_usd REAL;
ALTER TABLE sessions ADD COLUMN gaps TEXT;
ALTER TABLE requests ADD COLUMN unlogged INTEGER NOT NULL DEFAULT 0;
CREATE TABLE gaps (
    session    INTEGER NOT NULL,
    at         REAL NOT NULL,
    agent_type TEXT,
    model      TEXT,
    reason     TEXT NOT NULL
);
CREATE INDEX gaps_by_session ON gaps (session);

UPDATE sessions SET stale = 1;

-- By these a secret is known again where its session repeats it. See events/redaction/repeats.py.
CREATE TABLE fingerprints (
    session       INTEGER NOT NULL,
    digest        BLOB NOT NULL,
    kind          TEXT NOT NULL,
    length        INTEGER NOT NULL,
    anchor_start  INTEGER NOT NULL,
    anchor_length INTEGER NOT NULL,
    anchor_check  INTEGER NOT NULL,
    PRIMARY KEY (session, digest, kind)
) WITHOUT ROWID;

-- What a store already holds was redacted by weaker rules. See daemon/redacting.py.
INSERT INTO notes SELECT 'redaction_owed', '0'
WHERE EXISTS (SELECT 1 FROM sessions) OR EXISTS (SELECT 1 FROM notes);
