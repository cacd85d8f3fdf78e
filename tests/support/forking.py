"""Commands that start at once, so that a kill lands in their work and not in Python's imports.

Run as a program, it loads ctx-stats and then forks a command for each line of its input.
"""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from itertools import count

_CHANGES = ("os.rename", "os.remove", "os.rmdir")
# Long enough to be killed in, and wrong for good if a part of it were to stay.
SLOW_MIGRATION = """
ALTER TABLE events ADD COLUMN times_migrated INTEGER NOT NULL DEFAULT 0;
UPDATE events SET times_migrated = times_migrated + 1;
CREATE TABLE filler AS WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 5000)
    SELECT randomblob(1000) FROM n;
DROP TABLE filler;
"""


class Forker:
    def __init__(self, process):
        self._process = process

    def start(self, *words, migration=None, steps=None):
        """Returns its pid. With `migration`, it is a later ctx-stats that has that one too.

        With `steps`, it is killed when it has made so many changes to files, and is at the next.
        """
        self._tell([[str(word) for word in words], migration, steps])
        return int(self._process.stdout.readline())

    def finish(self, kill=False):
        """Its exit code, which is negative if the kill came before its end."""
        self._tell(kill)
        return int(self._process.stdout.readline())

    def _tell(self, message):
        print(json.dumps(message), file=self._process.stdin, flush=True)


@contextmanager
def forker(home, python=sys.executable):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([python, "-P", __file__], env=home.env, cwd=home.project, **pipes) as run:
        yield Forker(run)


def _serve():
    from ctxstats.cli import store  # noqa: F401
    from ctxstats.daemon import price_process
    from ctxstats.signals import price_list

    # Each daemon would otherwise spend its short life waiting for the price list to load.
    price_list.look_up("claude-sonnet-4-5", "2026-01-01", "")
    price_process.PriceProcess.look_up = staticmethod(price_list.look_up)
    while request := sys.stdin.readline():
        if not (pid := os.fork()):
            _run(*json.loads(request))
        print(pid, flush=True)
        if json.loads(sys.stdin.readline() or "true"):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), flush=True)


def _die_after(steps):
    changes = count()

    def watch(event, _):
        if event in _CHANGES and next(changes) == steps:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(watch)


def _run(words, migration, steps):
    from ctxstats.cli.main import main
    from ctxstats.store import database

    for stream in (0, 1, 2):
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    if migration:
        scripts = [*database.migrations(), migration]
        database.migrations, database.FORMAT = lambda: scripts, len(scripts)
    if steps is not None:
        _die_after(steps)
    code = 70
    try:
        code = main(words)
    finally:
        os._exit(code)


if __name__ == "__main__":
    _serve()
