-- Each version of a session's plan.
CREATE TABLE plans (
    session TEXT NOT NULL,
    version INTEGER NOT NULL,
    at      REAL NOT NULL,
    steps   BLOB NOT NULL,  -- JSON. Redacted, and with no words if store.text is off.
    PRIMARY KEY (session, version)
);

-- The run of failures that each shell command is on. It holds none of a session's text.
CREATE TABLE failing (
    session   TEXT NOT NULL,
    agent     TEXT NOT NULL,
    command   TEXT NOT NULL,     -- A digest, as is the error.
    at        REAL NOT NULL,
    error     TEXT NOT NULL,
    times     INTEGER NOT NULL,
    log_bytes INTEGER NOT NULL,  -- How long the transcript was at the last failure.
    PRIMARY KEY (session, agent, command)
) WITHOUT ROWID;

-- The reminders that a session was given.
CREATE TABLE reminded (
    session TEXT NOT NULL,
    subject TEXT NOT NULL,  -- A digest of the step or the command.
    at      REAL NOT NULL,
    tokens  INTEGER NOT NULL,
    PRIMARY KEY (session, subject)
) WITHOUT ROWID;
