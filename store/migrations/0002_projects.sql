-- `place` is what a session's own events say of where it ran, as JSON. `project` and
-- `project_label` are worked out from all sessions' places, by `signals/projects.py`.

ALTER TABLE sessions ADD COLUMN project_label TEXT;
ALTER TABLE sessions ADD COLUMN place TEXT;
CREATE INDEX sessions_by_place ON sessions (place);

UPDATE sessions SET stale = 1;
