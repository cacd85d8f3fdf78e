"""The project index on 5,000 real files: the Python sources of the packages installed here.

`git grep` is the peer. It ranks nothing and keeps no index, so it reads every file each time.
"""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import time
from pathlib import Path
from statistics import median

from ctxstats.core.config import Config
from ctxstats.core.paths import Paths
from ctxstats.runtime import switches
from ctxstats.runtime.index.file_index import FileIndex
from ctxstats.runtime.index.refresh import refresh_files
from ctxstats.runtime.packs.ranker import rank
from ctxstats.runtime.parts import DEFAULT_PARTS
from ctxstats.runtime.permissions.launch import Launch
from ctxstats.runtime.storage import captures
from ctxstats.runtime.tools.tool_set import ToolSet
from ctxstats.runtime.workspace import Workspace

_FILES = 5_000
_ROUNDS = 9
_QUERIES = ("redirect", "parse header value", "self return")


def measure(wheel):
    from harness import Figure

    with wheel.home() as home:
        megabytes = fill_project(home.project) / 1e6
        for words in (["init", "--quiet"], ["add", "--all"]):
            subprocess.run(["git", *words], cwd=home.project, env=home.env, check=True)
        command = [wheel.python, "-P", __file__]
        output = subprocess.check_output(command, cwd=home.project, env=home.env)
    took = json.loads(output)
    size = f"{_FILES:,} files, {megabytes:.0f} MB; {took['kept']:,} kept in {took['mb']:.0f} MB"
    yield Figure("first index", took["first"], " s", 20, f"{size}; {took['cpu']:.0f} s of CPU")
    yield Figure("a hook's write meanwhile, slowest", max(took["writes"]), " ms", 200, _of(took))
    yield Figure("a search meanwhile", took["early"], " ms", 3_000, "it answers in part")
    yield Figure(
        "warm refresh", took["refresh"], " ms", 300, f"git status: {took['status']:.0f} ms"
    )
    yield Figure("warm refresh without git", took["walk"], " ms", 300, "with a .gitignore")
    yield Figure(
        "refresh and ranking of a task", took["task"], " ms", 300, f"of {took['words']} words"
    )
    for query, (ours, grep) in took["searches"].items():
        yield Figure(f"ctx_search {query!r}", ours, " ms", 300, f"git grep: {grep:.0f} ms")
    yield Figure("ctx_search after an edit", took["edit"], " ms", 300, "one file is re-indexed")


def _of(took):
    return f"median {median(took['writes']):.1f} ms of {len(took['writes'])}"


def fill_project(project, files=_FILES):
    packages = Path(sysconfig.get_path("purelib"))
    sources = [file for file in sorted(packages.rglob("*.py")) if file.stat().st_size]
    assert len(sources) >= _FILES, f"{packages} has too few files: install the dev extras"
    chosen = [sources[n * len(sources) // files] for n in range(files)]
    for source in chosen:
        copy = project / source.relative_to(packages)
        while copy.exists():  # More files were asked for than there are.
            copy = project / "again" / copy.relative_to(project)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, copy)
    (project / ".gitignore").write_text("".join(f"*.x{n}\n/out{n}/\n" for n in range(60)))
    return sum(source.stat().st_size for source in chosen)


def _ms(action, rounds=_ROUNDS):
    times = []
    for _ in range(rounds):
        began = time.perf_counter()
        action()
        times.append((time.perf_counter() - began) * 1000)
    return median(times)


def _git(*words):
    return _ms(lambda: subprocess.run(["git", *words], capture_output=True, check=True))


class _Trial:
    """Times the index inside the wheel's environment, where the MCP server would run."""

    def __init__(self):
        paths = Paths.from_environment()
        switches.save(paths, switches.Switches(DEFAULT_PARTS))
        self.workspace = Workspace.at(".", paths, Config())
        self.tools = ToolSet(paths, Launch(self.workspace.top), lambda: "perf")

    def search(self, query, expected="Best matches\n"):
        answer = self.tools.answer("ctx_search", {"query": query}).text
        assert answer.startswith(expected), answer

    def refresh(self):
        with self.workspace.db() as db:
            return refresh_files(self.workspace, db, 0)

    def write(self):
        with self.workspace.db() as db:
            captures.save(db, "perf", captures.CaptureKind.OUTPUT, "make", "ok\n" * 3_000, 0)

    def rank(self, task):
        with self.workspace.db() as db:
            assert not refresh_files(self.workspace, db, 0).gaps
            assert len(rank(FileIndex(db, str(self.workspace.top)), task).files) >= 10

    def edit(self):
        with open("edited.py", "a") as file:
            file.write("def marzipan(): ...\n")
        self.search("marzipan", "Best matches (re-indexed 1)")

    def first_index(self):
        began, writes = time.perf_counter(), []
        early = _ms(lambda: self.search("redirect", ""), rounds=1)
        while self.refresh().gaps:
            assert time.perf_counter() - began < 300, "the first index did not end"
            for _ in range(10):
                time.sleep(0.05)
                writes.append(_ms(self.write, rounds=1))
        took = {"first": time.perf_counter() - began, "early": early, "writes": writes}
        time.sleep(1)  # The indexer's time is counted once it has ended.
        return took | {"cpu": os.times().children_user + os.times().children_system}

    def run(self):
        took = self.first_index()
        with self.workspace.db() as db:
            took["kept"] = len(FileIndex(db, str(self.workspace.top)).sizes)
        took["mb"] = self.workspace.database.stat().st_size / 1e6
        took |= {"refresh": _ms(self.refresh), "status": _git("status", "--short")}
        task = " ".join(subprocess.__doc__.split() + shutil.copytree.__doc__.split()[:60])
        took["words"] = len(task.split())
        took["task"] = _ms(lambda: self.rank(task))
        took["searches"] = {query: self.beside_grep(query) for query in _QUERIES}
        took["edit"] = _ms(self.edit)
        shutil.rmtree(".git")
        return took | {"walk": _ms(self.refresh)}

    def beside_grep(self, query):
        patterns = [f"-e{word}" for word in query.split()]
        return _ms(lambda: self.search(query)), _git("grep", "-il", "--all-match", *patterns)


if __name__ == "__main__":
    json.dump(_Trial().run(), sys.stdout)
