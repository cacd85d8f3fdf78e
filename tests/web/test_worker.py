"""A worker answers from another process, passes errors on, and is replaced when it dies."""

import os
import signal

import pytest
from ctxstats.core.errors import UserError
from ctxstats.events.changes import Change
from ctxstats.web.worker import Worker, WorkerError


def test_it_keeps_its_process_through_errors_and_replaces_a_dead_one():
    worker = Worker(niceness=0)
    first = worker.run(os.getpid)
    with pytest.raises(UserError, match="sideways"):
        worker.run(Change.parse, "sideways")
    with pytest.raises(WorkerError, match="ZeroDivisionError"):
        worker.run(divmod, 1, 0)
    assert worker.run(os.getpid) == first != os.getpid()
    with pytest.raises(UserError, match="was ended"):
        worker.run(os.kill, first, signal.SIGKILL)
    assert worker.run(divmod, 7, 2) == (3, 1)
    with pytest.raises(UserError):
        worker.run(os._exit, 0)
