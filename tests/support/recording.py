"""Feeding a home's recorder, and looking at what it kept."""

import io
import json
import os
import sqlite3
import subprocess
import sys
import time
from contextlib import chdir, closing, contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from unittest import mock

from ctxstats.cli.main import main
from ctxstats.store.blocks import Pieces, decompress
from rig import Home, wait_until

PATIENCE = 60
"""Seconds. Only a test that fails waits this long."""


class QuickHome(Home):
    """Runs each command in this process, which saves starting Python for it."""

    def run(self, *args, check=True, input=None, env=None, cwd=None):
        streams = [io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2)]
        stdin = sys.stdin if input is None else _piped(input)
        with (
            _environment(self._env_with(env)),
            chdir(cwd or self.project),
            mock.patch("sys.stdin", stdin),
            redirect_stdout(streams[0]),
            redirect_stderr(streams[1]),
        ):
            try:
                code = main([str(arg) for arg in args])
            except SystemExit as refusal:
                code = refusal.code
        done = subprocess.CompletedProcess(
            args, code, *(s.buffer.getvalue().decode() for s in streams)
        )
        assert not (check and code), done
        return done


def _piped(text):
    return io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8")


@contextmanager
def _environment(variables):
    try:
        with mock.patch.dict(os.environ, variables, clear=True):
            time.tzset()
            yield
    finally:
        time.tzset()


def eventually(condition):
    return wait_until(condition, PATIENCE)


def ask(home, *question, **options):
    """The answer in full: on a busy machine, the first may be partial."""
    # By the clock, since a daemon that is far behind says so at once.
    deadline = time.monotonic() + PATIENCE
    while (answer := home.json(*question, **options))["partial"]:
        assert time.monotonic() < deadline, f"the answer to {question} stayed partial"
        time.sleep(0.05)
    return answer


def totals(home, *names):
    found = ask(home, "usage")["totals"]
    return found[names[0]] if len(names) == 1 else tuple(found[name] for name in names)


def requests_by_session(home):
    return {row["key"]: row["requests"] for row in ask(home, "usage", "--by", "session")["rows"]}


def snippets(home, *words):
    return [hit["snippet"] for hit in ask(home, "search", *words)["hits"]]


def write(home, *stories):
    """Where the client would, with no hook. Returns the transcripts."""
    return [story.write(home.path / ".claude") for story in stories]


def imported(home, *stories):
    files = write(home, *stories)
    home.run("import")
    return files


def configure(home, text):
    home.paths.config_dir.mkdir(parents=True, exist_ok=True)
    draft = home.path / "draft.toml"
    draft.write_text(text)
    draft.replace(home.paths.config)


def drop(home, payload, age=0):
    """Leave one payload in the spool, as the hook did `age` seconds ago."""
    home.paths.create()
    draft, at = home.path / "draft.json", time.time() - age
    draft.write_bytes(payload if isinstance(payload, bytes) else json.dumps(payload).encode())
    os.utime(draft, (at, at))
    return draft.rename(home.paths.spool / f"0-{time.time_ns()}.json")


def fire(home, payload, env=None):
    """Run the installed hook as the client does."""
    settings = json.loads((home.path / ".claude/settings.json").read_text())
    command = ["/bin/sh", "-c", settings["hooks"]["Stop"][0]["hooks"][0]["command"]]
    data = json.dumps(payload).encode()
    done = subprocess.run(command, input=data, capture_output=True, env=home.env | (env or {}))
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


def run_patched(home, patch):
    """A daemon as a hook would launch it, but in the foreground and with something changed."""
    code = f"{patch}; from ctxstats.daemon.__main__ import serve; import sys; serve(*sys.argv[1:])"
    home.paths.create()
    places = [home.paths.state, home.paths.config_dir]
    return subprocess.Popen([sys.executable, "-c", code, *places], env=home.env, cwd=home.path)


def call_payload(number, session="s1"):
    return {
        "session_id": session,
        "hook_event_name": "PreToolUse",
        "tool_use_id": f"toolu_{number}",
        "tool_name": "Bash",
        "tool_input": {"command": f"echo {number}"},
    }


def stored(home, query, *values):
    """The first column, straight from the store: a question would ask for a catch-up."""
    with closing(sqlite3.connect(f"{home.paths.database.as_uri()}?mode=ro", uri=True)) as db:
        Pieces(db)
        return [row[0] for row in db.execute(query, values)]


def files_holding(home, text):
    # Unlike rglob, os.walk passes over a folder that a daemon deletes meanwhile.
    found = [Path(folder, name) for folder, _, names in os.walk(home.paths.state) for name in names]
    files = filter(Path.is_file, found)
    needle = text.lower().encode()
    return [f.name for f in files if text in f.name or needle in _content(f).lower()]


def _content(file):
    """The file's bytes and, for a store, all that its blocks hold."""
    try:
        content = file.read_bytes()
    except FileNotFoundError:
        return b""
    if file.name == "store.db":
        with (
            closing(sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True)) as db,
            suppress(sqlite3.DatabaseError),
        ):
            content += b"".join(decompress(b) for (b,) in db.execute("SELECT packed FROM blocks"))
    return content
