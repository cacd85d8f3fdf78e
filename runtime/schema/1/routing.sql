-- The rules that have spoken to an agent. It holds none of a session's text.
CREATE TABLE routed (
    session TEXT NOT NULL,
    agent   TEXT NOT NULL,
    rule    TEXT NOT NULL,
    at      REAL NOT NULL,
    target  TEXT NOT NULL,     -- A digest of what the call was aimed at.
    chances INTEGER NOT NULL,  -- How many more times the rule may speak.
    PRIMARY KEY (session, agent, rule)
) WITHOUT ROWID;
