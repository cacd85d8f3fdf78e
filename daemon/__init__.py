"""The one writer: the only process that changes the store.

It is the daemon (`service.py`) or, with none running, a command (`client.py`). An event takes
this path:

1. A hook leaves it in the spool, or a client writes it to a log.
2. `periodic.py` wakes up and calls `recorder.py`, which has `ingest/` read the new files into a
   `Batch`. `tailer.py` chooses the logs, and passes large amounts to `backlog.py`, whose
   `pool.py` runs `workers.py`. For quick totals, those first count the logs (`counting.py`).
3. `writer.py` commits the batch together with the session's streamed readings.
4. Later, `recompute.py` derives all other readings, and `writer.py` commits those.
   `store/lifecycle.py` says when.
5. `listeners/` act on the result: summaries, alerts, the status line and team pushes.

Requests from commands arrive at `server.py`, and `operations.py` runs them.
"""
