"""What a release has stored, and what it answered from that. As a script, it makes such a store:

    .venv/bin/python tests/support/released.py tests/promises/stores/N

Do that once for each new format. The sessions are the demo's and made-up ones.
"""

import json
import shutil
import sqlite3
import sys
import time
from contextlib import closing
from pathlib import Path

import msgspec
from ctxstats.clients.registry import CLIENTS
from ctxstats.core.config import Config
from ctxstats.daemon.demo import SESSION, play_sample
from ctxstats.events.types import AnyEvent
from ctxstats.runtime.parts import Part
from ctxstats.runtime.switches import Switches, save
from ctxstats.runtime.workspace import Workspace
from installing import CHECKOUT
from msgspec import inspect
from recording import QuickHome, ask, configure, snippets
from rollout import Rollout
from status import told_of_limit
from story import Story

FORGOTTEN = "f0f0f0f0-0000-4000-8000-000000000000"
REPORTED = "4e904e90-0000-4000-8000-000000000000"
CODEX = "c0dec0de-0000-4000-8000-000000000000"

# So that no answer moves with the price list.
_CONFIG = """\
[store]
max_megabytes = 500

[prices]
claude-sonnet-4-5 = { input = 3, output = 15, cache_read = 0.3, cache_write = 3.75 }
claude-haiku-4-5 = { input = 1, output = 5 }
"gpt-5.5" = { input = 5, output = 30, cache_read = 0.5 }
"""
_MAKERS_HOME = Path("/tmp/ctx-stats-release")


def restore(folder, home):
    """None of the logs comes with it."""
    home.paths.create()
    configure(home, (folder / "config.toml").read_text())
    shutil.copy(folder / "store.db", home.paths.database)
    home.paths.runtime.mkdir(mode=0o700)
    shutil.copy(folder / "runtime.db", _runtime_database(home))
    shutil.copy(folder / "runtime.json", home.paths.runtime_switches)


def answers(home):
    sessions = ask(home, "sessions")["sessions"]
    events = home.run("export", "--all", "--events", "--format", "jsonl").stdout.splitlines()
    return {
        "sessions": {session["id"]: session for session in sessions},
        "usage": ask(home, "usage")["totals"],
        # Their rank moves with the date.
        "search": sorted(snippets(home, "cents", "--limit", 100)),
        "signals": {session["id"]: _values(home, session["id"]) for session in sessions},
        "events": [json.loads(line) for line in events],
        "memory": home.json("runtime", "memory", "list")["facts"],
        "runtime": home.json("runtime", "status")["parts"],
    }


def stored_fields():
    """Each field that an event can hold, with its default, and each value of a choice."""
    kinds = inspect.type_info(AnyEvent).types
    return sorted({line for kind in kinds for line in _fields("", kind)})


def _fields(path, kind):
    if isinstance(kind, inspect.StructType):
        path += f"<{kind.tag}>" if kind.tag else ""
        for field in kind.fields:
            inner = f"{path}.{field.encode_name}"
            yield f"{inner} {_default(field)}"
            yield from _fields(inner, field.type)
            if field.name == "client":
                yield from (f"{inner} may be {client!r}" for client in CLIENTS)
    elif isinstance(kind, inspect.EnumType):
        yield from (f"{path} may be {member.value!r}" for member in kind.cls)
    elif isinstance(kind, inspect.LiteralType):
        yield from (f"{path} may be {value!r}" for value in kind.values)
    elif isinstance(kind, inspect.UnionType):
        for each in kind.types:
            yield from _fields(path, each)
    elif inner := getattr(kind, "item_type", None) or getattr(kind, "type", None):
        yield from _fields(path, inner)


def _default(field):
    if field.required:
        return "is required"
    default = field.default_factory() if callable(field.default_factory) else field.default
    return f"defaults to {msgspec.json.encode(default).decode()}"


def _values(home, session):
    signals = ask(home, "show", session)["signals"]
    return {name: each["value"] for name, each in signals.items() if each["value"] is not None}


def _runtime_database(home):
    return Workspace.at(home.project, home.paths, Config()).database


def _live_in(home):
    configure(home, _CONFIG)
    play_sample(home.paths, home.path / ".claude/projects/sample")
    told_of_limit(home, SESSION, 62, int(time.time()) + 3600)
    reported = Story(REPORTED).prompt("Keep prices in cents: ¢, 分").edit("cart.py").reply().end()
    reported.spool(home)
    reported.fork().prompt("Try it another way").reply().write(home.path / ".claude")
    Story(FORGOTTEN).prompt("Forget this one").reply().end().spool(home)
    rollout = home.path / ".codex/sessions/rollout.jsonl"
    rollout.parent.mkdir(parents=True)
    Rollout(CODEX).prompt("List the files").shell("ls").say("There are none.").write(rollout)
    home.run("emit", "--session", REPORTED, CHECKOUT / "examples/reports/every-type.jsonl")
    home.run("import")
    home.run("annotate", SESSION, "--task", "totals", "--tag", "arm=with")
    home.run("store", "forget", FORGOTTEN)
    for branch in ("main", "release"):
        home.run("runtime", "memory", "add", f"Deploy from {branch}", "--topic", "deploy")
    home.run("runtime", "memory", "add", "Prices are kept in cents")
    save(home.paths, Switches(frozenset({Part.MEMORY})))


def _copy_database(source, target):
    with closing(sqlite3.connect(source)) as db, closing(sqlite3.connect(target)) as copy:
        db.backup(copy)


def _make(folder):
    folder.mkdir(parents=True)
    _MAKERS_HOME.mkdir()
    try:
        with QuickHome(_MAKERS_HOME) as home:
            _live_in(home)
            given = answers(home)
            events = "".join(f"{json.dumps(event)}\n" for event in given.pop("events"))
            (folder / "events.jsonl").write_text(events)
            (folder / "answers.json").write_text(f"{json.dumps(given, indent=1)}\n")
            (folder / "fields.txt").write_text("".join(f"{each}\n" for each in stored_fields()))
            (folder / "config.toml").write_text(_CONFIG)
            _copy_database(home.paths.database, folder / "store.db")
            _copy_database(_runtime_database(home), folder / "runtime.db")
            shutil.copy(home.paths.runtime_switches, folder / "runtime.json")
    finally:
        shutil.rmtree(_MAKERS_HOME)


if __name__ == "__main__":
    _make(Path(sys.argv[1]).absolute())
