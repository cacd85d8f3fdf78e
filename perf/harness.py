"""What the benchmarks share: the installed wheel, figures, clocks, and a made-up session."""

import json
import math
import os
import sqlite3
import subprocess
import time
import uuid
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from ctxstats.hooks.install.script_files import hook_command
from ctxstats.store.blocks import BODY, Pieces
from installing import Environment
from rig import Home, wait_until

TOKENS = ("input", "output", "cache_write", "cache_read")
_USAGE = {"input": 4, "output": 90, "cache_read": 40_000}
_WIRE_USAGE = {"input_tokens": 4, "output_tokens": 90, "cache_read_input_tokens": 40_000}
_INDEX_AGAIN = f"""
CREATE VIRTUAL TABLE temp.again USING fts5 (
    body, content = '', tokenize = 'unicode61 remove_diacritics 2'
);
INSERT INTO again (rowid, body) SELECT number, {BODY} FROM texts;
CREATE VIRTUAL TABLE temp.right_words USING fts5vocab (temp, again, row);
CREATE VIRTUAL TABLE temp.words USING fts5vocab (main, text_index, row);
"""
_DIFFERENT = """
SELECT * FROM (SELECT * FROM words EXCEPT SELECT * FROM right_words)
UNION ALL SELECT * FROM (SELECT * FROM right_words EXCEPT SELECT * FROM words) LIMIT 3
"""


@dataclass
class Figure:
    what: str
    value: float
    unit: str
    at_most: float
    beside: str

    @property
    def met(self):
        return self.value <= self.at_most

    def __str__(self):
        figure = f"{self.what}: {self.value:.3g}{self.unit}, target {self.at_most:g}{self.unit}"
        return f"  {'met   ' if self.met else 'MISSED'}  {figure}\n          {self.beside}"


@dataclass
class Wheel:
    """The installed wheel. An editable install starts more slowly, so it is never measured."""

    command: Path
    python: Path

    @classmethod
    def install(cls, folder):
        environment = Environment(folder)
        wheel = environment.build_wheel()
        environment.install("--compile-bytecode", "--reinstall-package", "ctx-stats", wheel)
        return cls(environment.command, folder / "bin/python")

    def home(self):
        return Home(command=self.command)

    @contextmanager
    def recording_home(self):
        with self.home() as home:
            home.run("install")
            yield home


def interleaved(rounds, *arms):
    """Run the arms in rotating order, and return each one's results. A first round warms up."""
    results = [[] for _ in arms]
    for turn in range(rounds + 1):
        for offset in range(len(arms)):
            index = (turn + offset) % len(arms)
            results[index].append(arms[index]())
    return [each[1:] for each in results]


def milliseconds(action):
    began = time.perf_counter()
    action()
    return (time.perf_counter() - began) * 1000


def run_ms(home, *command):
    def run():
        streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        done = subprocess.run(command, env=home.env, cwd=home.project, **streams)
        assert done.returncode == 0, done

    return milliseconds(run)


@contextmanager
def importing(home, *paths):
    command = [home.command, "import", *paths]
    with subprocess.Popen(command, env=home.env, stdout=subprocess.DEVNULL) as process:
        yield process
    assert process.returncode == 0, "the import failed"


def check_totals(home, expected):
    totals = home.json("usage")["totals"]
    for name in ("requests", "tool_calls", "compactions", *TOKENS):
        assert totals[name] == expected[name], f"{name}: {totals[name]}, not {expected[name]}"


def expected_totals(sessions):
    calls = sum(session.calls for session in sessions)
    each = {"requests": 1, "tool_calls": 1, "compactions": 0, "cache_write": 0} | _USAGE
    return {name: count * calls for name, count in each.items()}


def faults_in_store(home):
    """List what SQLite's own checks find wrong, and where the search index and the texts differ."""
    with closing(sqlite3.connect(home.paths.database, timeout=60, isolation_level=None)) as db:
        faults = [found for (found,) in db.execute("PRAGMA integrity_check") if found != "ok"]
        try:
            db.execute("INSERT INTO text_index (text_index) VALUES ('integrity-check')")
            Pieces(db)
            db.executescript(_INDEX_AGAIN)
            faults += [
                f"the search index is wrong on {word}" for word, *_ in db.execute(_DIFFERENT)
            ]
        except sqlite3.DatabaseError as error:
            faults.append(f"the search index: {error}")
    return faults


def percentile(values, share):
    return sorted(values)[math.ceil(share * len(values)) - 1]


class Daemon:
    """Reads the daemon's CPU time and memory from /proc, so it needs Linux."""

    def __init__(self, home):
        self._proc = Path("/proc", str(home.json("daemon", "status")["pid"]))

    def cpu_seconds(self):
        return cpu_seconds(self._proc.name)

    def resident_mb(self):
        return resident_mb(self._proc.name)

    def own_resident_mb(self):
        return _megabytes((self._proc / "statm").read_text())


def cpu_seconds(pid):
    """Return the CPU time of a process and its children, running or ended."""
    stats = _tree_files(pid, "stat")
    ticks = sum(int(field) for stat in stats for field in stat.rpartition(")")[2].split()[11:15])
    return ticks / os.sysconf("SC_CLK_TCK")


def resident_mb(pid):
    """Return the resident memory of a process and its children."""
    own, *others = _tree_files(pid, "statm") or ["0 0"]
    # Until it runs its program, a child has the very memory of its parent.
    return sum(map(_megabytes, [own, *(each for each in others if each != own)]))


def _megabytes(statm):
    return int(statm.split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def _tree_files(pid, name):
    proc = Path("/proc", str(pid))
    try:
        own = (proc / name).read_text()
        children = [pid for f in proc.glob("task/*/children") for pid in f.read_text().split()]
    except (FileNotFoundError, ProcessLookupError):
        return []
    return [own, *(text for child in children for text in _tree_files(child, name))]


class Session:
    """Writes what the client would for a run of shell calls, as fast as it is told to."""

    def __init__(self, home, hooked=True):
        """Start a session. Unless `hooked`, it writes to the spool itself and starts no daemon."""
        self.id = str(uuid.uuid4())
        self.calls = 0
        self._home, self._paths = home, home.paths
        self._log = home.path / f".claude/projects/project/{self.id}.jsonl"
        self._log.parent.mkdir(parents=True, exist_ok=True)
        self._log.touch()
        self._command = ["/bin/sh", "-c", hook_command(self._paths)]
        (self.fire if hooked else self._spool)(self._payload("SessionStart", source="startup"))

    def fire(self, payload):
        subprocess.run(self._command, input=payload, env=self._home.env, check=True)

    def next_call(self, result_lines=30):
        """Return a new call's PreToolUse payload, PostToolUse payload and transcript lines."""
        self.calls += 1
        call, inputs = f"toolu_{uuid.uuid4().hex}", {"command": f"cat src/part_{self.calls}.py"}
        output = "".join(f"def step_{self.calls}_{n}(order): ...\n" for n in range(result_lines))
        about = {"tool_name": "Bash", "tool_use_id": call, "tool_input": inputs}
        post = {"tool_response": {"stdout": output}, "duration_ms": 5 + self.calls % 90}
        use = {"type": "tool_use", "id": call, "name": "Bash", "input": inputs}
        reply = {"id": f"msg_{call}", "model": "claude-sonnet-4-5", "usage": _WIRE_USAGE}
        result = {"type": "tool_result", "tool_use_id": call, "content": output}
        lines = self._line("assistant", **reply, content=[use])
        lines += self._line("user", content=[result])
        return (
            self._payload("PreToolUse", **about),
            self._payload("PostToolUse", **about, **post),
            lines,
        )

    def finish_call(self, post, lines):
        self.fire(post)
        self._append(lines)

    def call(self):
        pre, post, lines = self.next_call()
        self.fire(pre)
        self.finish_call(post, lines)

    def spool_call(self, result_lines=30):
        """Write a call straight to the spool, since thousands of shells would take minutes."""
        pre, post, lines = self.next_call(result_lines)
        self._spool(pre)
        self._spool(post)
        self._append(lines)

    def end(self):
        self._spool(self._payload("SessionEnd", reason="other"))

    def fast_forward(self, calls):
        for _ in range(calls):
            self.spool_call()
        self.wait_until_recorded()

    def wait_until_recorded(self):
        def is_recorded():
            done = self._home.run("show", self.id, "--json", check=False)
            shown = json.loads(done.stdout or '{"partial": true}')
            return not shown["partial"] and shown["session"]["requests"] == self.calls

        assert wait_until(is_recorded, seconds=900), "the daemon did not catch up"

    @contextmanager
    def stored_calls(self):
        """Yield a function that counts the stored calls, without asking the daemon to catch up."""
        query = "SELECT total(tool_calls) FROM sessions WHERE id = ?"
        with closing(sqlite3.connect(f"{self._paths.database.as_uri()}?mode=ro", uri=True)) as db:
            yield lambda: db.execute(query, (self.id,)).fetchone()[0]

    def _spool(self, payload):
        (self._paths.spool / f"{uuid.uuid4().hex}.json").write_bytes(payload)

    def _append(self, lines):
        with self._log.open("a") as log:
            log.write(lines)

    def _payload(self, event, **fields):
        where = {"cwd": str(self._home.project), "transcript_path": str(self._log)}
        return json.dumps(
            {"hook_event_name": event, "session_id": self.id} | where | fields
        ).encode()

    def _line(self, kind, **message):
        line = {"type": kind, "uuid": str(uuid.uuid4()), "sessionId": self.id, "message": message}
        stamp = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        return json.dumps(line | {"timestamp": stamp, "cwd": str(self._home.project)}) + "\n"
