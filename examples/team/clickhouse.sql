-- Statements for whoever runs a team's ClickHouse server. Run them one at a time, as needed.

-- A user for laptops. On a cluster, run these on each server. Whoever asks questions needs SELECT
-- in the same way, and may have `readonly = 1`. These grants are untested: 18.16 has none.
CREATE USER laptop IDENTIFIED BY 'change me';
GRANT INSERT ON team.sessions_v1 TO laptop;
GRANT INSERT ON team.sessions_v1_shard TO laptop;  -- only on a cluster

-- sessions_v1 has one row per session. It is a ReplacingMergeTree or, on a cluster, a Distributed
-- table over sessions_v1_shard. Another format would get another table, which `team init` and
-- `team push --again` fill. In your own queries, always use FINAL and leave out the tombstones.
--
--   means, quotients   arrays of the signals; team/clickhouse/positions.py gives their order
--   usage, tools       arrays by quarter hour
--   lower_bound        1 if cost_usd is a lower bound; the `gaps` arrays give the reasons
--   unlogged_usd       the part of the cost that was billed outside the transcripts
--
-- lower_bound, unlogged_usd and unlogged_tokens are null if an older ctx-stats sent the row, or if
-- the table lacked those columns then.
SELECT project, count() AS sessions, sum(cost_usd) AS usd
FROM team.sessions_v1 FINAL WHERE forgotten = 0 GROUP BY project ORDER BY usd DESC;

-- A replaced or forgotten row stays on disk until it is merged away. This does so at once. On a
-- cluster, run it on each server's sessions_v1_shard.
OPTIMIZE TABLE team.sessions_v1 FINAL;

-- A session's hash picks its shard, so that its versions and its tombstone meet there. Changing the
-- number of shards would part them. To grow, run `team init` on a new database, and copy the rows.
INSERT INTO new_team.sessions_v1 SELECT * FROM team.sessions_v1;

-- To size a server, multiply by the figures under "Teams" in docs/performance.md:
--
--   sessions a year   developers x 5 a day x 250 days
--   disk              sessions x bytes a session, and as much again for merges
--   inserts a second  developers at work / every_seconds; cores = that x CPU seconds an insert
--   a question        millions of sessions x CPU seconds a question / cores
--
-- That is arithmetic, not a trial. For 100,000 developers it suggests `every_seconds = 3600`, and
-- about four shards of 16 cores for a year of history.
--
-- At a large scale, disk is no concern, but small inserts and scans are. Each insert makes a part
-- that must be merged, unless the server buffers them (`async_insert`), so raise `every_seconds` on
-- the laptops. A question reads every session whatever its period, so use a current server, whose
-- FINAL runs on all cores, and add shards or delete old rows.
ALTER TABLE team.sessions_v1 DELETE WHERE forgotten = 0 AND last_at < toUnixTimestamp(now()) - 365 * 86400;

-- On a server older than 23 with under ten million rows, the team's commands avoid FINAL. There, a
-- session that is replaced while a question runs can be missing from that one answer. It is never
-- counted twice.
