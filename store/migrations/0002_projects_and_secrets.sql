-- `place` is what a session's own events say of where it ran, as JSON. `project` and
-- `project_label` are derived from all sessions' places, by `signals/projects.py`.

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
CREATE INDEX sources_by_session ON sources (session, reader);

-- The number of compactions may now be unknown.
ALTER TABLE sessions RENAME COLUMN compactions TO known_compactions;
ALTER TABLE sessions ADD COLUMN compactions INTEGER DEFAULT 0;
UPDATE sessions SET compactions = known_compactions;
ALTER TABLE sessions DROP COLUMN known_compactions;

UPDATE sessions SET stale = 1;

-- The first release took any time from 1970 to 2200, and a limit's reset however far off.
UPDATE events SET at = 0 WHERE at != 0 AND at NOT BETWEEN 1577836800 AND 3155760000;
UPDATE texts SET at = 0 WHERE at != 0 AND at NOT BETWEEN 1577836800 AND 3155760000;
DELETE FROM events WHERE kind = 'limit_seen'
    AND json_extract(facts, '$.resets_at') - at > 60 * json_extract(facts, '$.window_minutes') + 3600;

-- It also wrote summaries of ids that had no session. Writing those again removes them.
INSERT INTO notes SELECT 'files_owed:' || number, '0' FROM sessions
WHERE live AND requests + tool_calls = 0;

-- These recognise a secret where its session repeats it. See events/redaction/fingerprints.py.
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

-- What a store already holds was redacted by weaker rules. See daemon/text_cleanup.py.
ALTER TABLE sessions ADD COLUMN unredacted INTEGER NOT NULL DEFAULT 0;
UPDATE sessions SET unredacted = 1;
CREATE INDEX unredacted_sessions ON sessions (last_at) WHERE unredacted;
INSERT INTO notes SELECT 'redaction_owed', ''
WHERE EXISTS (SELECT 1 FROM sessions) OR EXISTS (SELECT 1 FROM notes);

-- Who owns the messages that several sessions hold. See store/owners.py.
ALTER TABLE events ADD COLUMN owned INTEGER NOT NULL DEFAULT 0;
CREATE INDEX owned_by_line ON events (line) WHERE owned;
CREATE INDEX owned_by_identity ON events (identity) WHERE owned;
ALTER TABLE sessions ADD COLUMN undecided INTEGER NOT NULL DEFAULT 0;
CREATE INDEX undecided_sessions ON sessions (number) WHERE undecided;
UPDATE sessions SET undecided = 1 WHERE shares;

CREATE TABLE standings (
    session    INTEGER PRIMARY KEY,
    alone_from REAL NOT NULL,  -- its first line that no other session holds
    origins    TEXT NOT NULL,  -- JSON: the sessions that its lines name
    times      BLOB NOT NULL
);
CREATE INDEX standings_by_times ON standings (times);

-- One other holder is enough: it finds that the message has lost its owner, or its last copy.
CREATE TRIGGER shared_event_deleted AFTER DELETE ON events WHEN old.owned OR old.copied BEGIN
    UPDATE sessions SET undecided = 1 WHERE NOT undecided AND number IN (
        old.session,
        (SELECT session FROM events WHERE line = old.line AND session != old.session),
        (SELECT session FROM events WHERE identity = old.identity AND session != old.session)
    );
END;
CREATE TRIGGER event_superseded AFTER UPDATE OF at, line, identity ON events
WHEN (old.at, old.line, old.identity) IS NOT (new.at, new.line, new.identity) BEGIN
    UPDATE events SET owned = 0 WHERE number = old.number AND owned;
    UPDATE sessions SET undecided = 1 WHERE number = old.session AND shares;
END;

CREATE INDEX sharers_by_cutoff ON sessions (text_since) WHERE shares;

-- The git branch that each row was made on.
ALTER TABLE requests ADD COLUMN branch TEXT;
ALTER TABLE calls ADD COLUMN branch TEXT;
ALTER TABLE gaps ADD COLUMN branch TEXT;
ALTER TABLE compactions ADD COLUMN branch TEXT;

-- Where each session's money went. See store/parts.py.
ALTER TABLE sessions ADD COLUMN rough_split INTEGER NOT NULL DEFAULT 0;
CREATE TABLE parts (
    session  INTEGER NOT NULL,
    kind     TEXT NOT NULL,
    name     TEXT NOT NULL,
    tokens   REAL NOT NULL,
    cost_usd REAL NOT NULL,
    series   BLOB NOT NULL  -- the same two for each request
);
CREATE INDEX parts_by_session ON parts (session);

-- What each session shows of its models' tokenizers. See daemon/scale_sharing.py.
CREATE TABLE fits (
    session INTEGER NOT NULL,
    family  TEXT NOT NULL,
    texture INTEGER NOT NULL,
    scale   REAL NOT NULL,
    weight  INTEGER NOT NULL,
    waits   INTEGER NOT NULL
);
CREATE INDEX fits_by_session ON fits (session);
CREATE INDEX fits_by_family ON fits (family, weight);
CREATE INDEX waiting_fits ON fits (family) WHERE waits;

-- What `plugins measure` found. No event gives it again, so `store rebuild` leaves it alone.
CREATE TABLE measurements (
    name      TEXT NOT NULL,
    revision  TEXT NOT NULL,
    soundness INTEGER NOT NULL,  -- see signals/plugin_measurement.py
    facts     TEXT NOT NULL,     -- JSON
    PRIMARY KEY (name, revision)
) WITHOUT ROWID;

-- What a session is doing now. See signals/live_state.py.
ALTER TABLE sessions ADD COLUMN state_reason TEXT;
ALTER TABLE sessions ADD COLUMN state_holds_until REAL;
ALTER TABLE sessions ADD COLUMN process TEXT;
ALTER TABLE sessions ADD COLUMN latest_branch TEXT;
ALTER TABLE sessions ADD COLUMN context_is_estimate INTEGER NOT NULL DEFAULT 0;
CREATE INDEX watched_sessions ON sessions (process) WHERE process IS NOT NULL;

-- What `whatif` replays. See signals/trace.py.
CREATE TABLE traces (
    session INTEGER PRIMARY KEY,
    packed  BLOB NOT NULL
);

-- Sessions whose totals were counted ahead of their events. See store/counts.py.
ALTER TABLE sessions ADD COLUMN counted INTEGER NOT NULL DEFAULT 0;
CREATE TABLE counted_logs (
    path     BLOB PRIMARY KEY,
    session  INTEGER NOT NULL,
    size     INTEGER NOT NULL,
    mtime_ns INTEGER NOT NULL,
    is_read  INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX counted_logs_by_session ON counted_logs (session);
CREATE TABLE counted_messages (
    hash    INTEGER NOT NULL,  -- a message's `line` or `identity`, as `events` would have it
    session INTEGER NOT NULL,
    PRIMARY KEY (hash, session)
) WITHOUT ROWID;

-- Compressed texts and facts. See store/blocks.py. What format 1 stored stays plain, and valid.
CREATE TABLE blocks (
    number INTEGER PRIMARY KEY AUTOINCREMENT,  -- never used again, since readers cache by it
    packed BLOB NOT NULL
);
CREATE TABLE dropped_pieces (place BLOB NOT NULL);
CREATE TRIGGER packed_text_deleted AFTER DELETE ON texts WHEN typeof(old.body) = 'blob' BEGIN
    INSERT INTO dropped_pieces VALUES (old.body);
END;
CREATE TRIGGER packed_text_changed AFTER UPDATE OF body ON texts
WHEN typeof(old.body) = 'blob' AND old.body IS NOT new.body BEGIN
    INSERT INTO dropped_pieces VALUES (old.body);
END;
CREATE TRIGGER packed_event_deleted AFTER DELETE ON events WHEN typeof(old.facts) = 'blob' BEGIN
    INSERT INTO dropped_pieces VALUES (old.facts);
END;
CREATE TRIGGER packed_event_changed AFTER UPDATE OF facts ON events
WHEN typeof(old.facts) = 'blob' AND old.facts IS NOT new.facts BEGIN
    INSERT INTO dropped_pieces VALUES (old.facts);
END;
