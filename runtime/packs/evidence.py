"""The evidence that a task needs a file, and how much each kind weighs.

The weights were fitted to English bug reports of Python projects, then rounded. Go, Rust, Java and
TypeScript were checked only with commit messages as tasks, which are easier.
"""

import math
import re
from collections import defaultdict
from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

from ..index.file_index import FileChunk, FileIndex
from .path_resolver import PathResolver
from .task_parser import Frame, ParsedTask, role_of

_MAX_REASONS = 3
_MIN_REASON_STRENGTH = 0.15

_MAX_FRAMES = 40
_MAX_AMBIGUITY = 8  # A path or module that matches more files than this names none of them.
_MAX_DEFINITIONS = 100
_MAX_SYMBOLS = 50

_TOP_FILES = 5
_MAX_IMPORTS = 60
_MIN_SHARED_COMMITS = 2
_FULL_CHURN_COMMITS = 100
_TEST_AFFIX = re.compile(r"^test_|[._-](?:tests?|spec)$|Tests?$")

WEIGHTS = {
    "path": 2.0,
    "frame": 2.0,
    "module": 1.5,
    "definition": 1.5,
    "message": 1.0,
    "words": 1.5,
    "together": 1.5,
    "imported": 1.0,
    "tested": 1.0,
    "file_name": 1.0,
    "title": 2.0,
    "passage": 5.5,
    "churn": 0.5,
    "size": 2.0,
    "source": 5.5,
}
"""Each kind of evidence, most informative for a reader first, and its points at a strength of 1.

One point more makes a file e times as likely.
"""


class Definition(NamedTuple):
    name: str  # The name as the task wrote it.
    chunk: FileChunk


class Evidence:
    def __init__(self) -> None:
        self.found: dict[str, dict[str, tuple[float, str]]] = {}

    def add(self, path: str, kind: str, strength: float, reason: str = "") -> None:
        """Add evidence with a strength from 0 to 1. A file keeps its strongest of each kind."""
        self.consider(path)
        if strength > self.found[path].get(kind, (0, ""))[0]:
            self.found[path][kind] = (strength, reason)

    def points(self, path: str) -> float:
        return sum(WEIGHTS[kind] * strength for kind, (strength, _) in self.found[path].items())

    def consider(self, path: str) -> None:
        """Make a file a candidate, with no evidence yet."""
        self.found.setdefault(path, {})

    def keep(self, paths: list[str]) -> None:
        self.found = {path: self.found[path] for path in paths}

    def in_order(self) -> list[str]:
        return sorted(self.found, key=lambda path: (-self.points(path), path))

    def reasons(self, path: str) -> tuple[str, ...]:
        found = self.found[path]
        given = [found[kind] for kind in WEIGHTS if kind in found and found[kind][1]]
        strong = [reason for strength, reason in given if strength >= _MIN_REASON_STRENGTH]
        return tuple(strong or [reason for _, reason in given])[:_MAX_REASONS]

    def weigh_paths(self, resolver: PathResolver, task: ParsedTask) -> tuple[str, ...]:
        """Weigh the paths and modules that the task names. Return the unambiguous files."""
        certain = []
        for written in task.paths:
            if len(paths := resolver.at(written)) <= _MAX_AMBIGUITY:
                certain += paths if len(paths) == 1 else []
                for path in paths:
                    self.add(path, "path", 1 / len(paths), "the task names it")
        for name in task.names:
            if len(paths := resolver.module(name.split("."))) <= _MAX_AMBIGUITY:
                for path in paths:
                    self.add(path, "module", 1 / len(paths), f"the task names {name}")
        return tuple(dict.fromkeys(certain))

    def weigh_frames(self, resolver: PathResolver, task: ParsedTask) -> tuple[Frame, ...]:
        """Weigh the stack frames, the innermost most. Return those that are in the project."""
        ours = [
            frame._replace(path=paths[0])
            for frame in task.frames[:_MAX_FRAMES]
            if len(paths := resolver.at(frame.path)) == 1
        ]
        for depth, path in enumerate(dict.fromkeys(frame.path for frame in ours)):
            line = next(frame.line for frame in ours if frame.path == path)
            reason = f"in the stack trace, at line {line}" if line else "in the stack trace"
            self.add(path, "frame", 1 / math.sqrt(1 + depth), reason)
        return tuple(ours)

    def weigh_definitions(self, index: FileIndex, task: ParsedTask) -> tuple[Definition, ...]:
        """Weigh the files that define a name in the task. Return the strong definitions."""
        found: dict[str, list[tuple[float, Definition]]] = defaultdict(list)
        for name, weight in _symbol_names(task).items():
            owner, _, own = name.rpartition(".")
            definers = reversed(index.defining(own, owner, _MAX_DEFINITIONS))
            # A heading is a symbol too, but it defines nothing.
            chunks = {chunk.path: chunk for chunk in definers if role_of(chunk.path) != "prose"}
            if len(chunks) > 4 * _MAX_AMBIGUITY:
                continue
            rivals = sum(role_of(path) == "source" for path in chunks) or len(chunks)
            # `total()` may be another library's. `grand_total` and `Cart.total` seldom are.
            plainness = 2 if name.isalpha() and name.islower() else 1
            for path, chunk in chunks.items():
                found[path].append((weight / rivals / plainness, Definition(name, chunk)))
        for path, defined in found.items():
            defined.sort(key=lambda pair: -pair[0])
            total = sum(strength / rank for rank, (strength, _) in enumerate(defined, 1))
            names = ", ".join(definition.name for _, definition in defined[:2])
            self.add(path, "definition", total / (total + 2), f"defines {names}")
        everywhere = sorted((pair for each in found.values() for pair in each), key=lambda p: -p[0])
        return tuple(definition for strength, definition in everywhere if strength >= 1 / 2)

    def weigh_neighbours(self, index: FileIndex, resolver: PathResolver) -> None:
        """Weigh what the top files import and change along with. It adds no new candidate."""
        paths = self.in_order()
        known = set(paths)
        for rank, leader in enumerate(paths[:_TOP_FILES], 1):
            written = index.imports_of(leader)[:_MAX_IMPORTS]
            imported = {path for each in written for path in resolver.imported(leader, each)}
            for path in imported & known - {leader}:
                self.add(path, "imported", 1 / rank, f"imported by {leader}")
            together, commits = index.changed_with(leader), index.commits(leader)
            for path in together.keys() & known:
                if together[path] >= _MIN_SHARED_COMMITS:
                    share = together[path] / math.sqrt(commits * index.commits(path))
                    reason = f"changed with {leader} in {together[path]} commits"
                    self.add(path, "together", share / math.sqrt(rank), reason)
        for path in paths:
            self.add(path, "churn", min(1, math.log(1 + index.commits(path), _FULL_CHURN_COMMITS)))

    def weigh_tested(self, may_read: Callable[[str], bool]) -> None:
        """Weigh the files that matching tests are named after, which may lack the task's words."""
        paths = self.in_order()
        tests = (path for path in paths if role_of(path) == "test" and may_read(path))
        for test in islice(tests, _TOP_FILES):
            strength = self.found[test].get("words", (0, ""))[0]
            subject = _TEST_AFFIX.sub("", _file_stem(test))
            for path in paths:
                if _file_stem(path) == subject and role_of(path) == "source":
                    self.add(path, "tested", strength, f"tested by {test}")


def _symbol_names(task: ParsedTask) -> dict[str, float]:
    """Return the possible symbols: `Cart.total`, `total` and `Cart` for `shop.Cart.total`."""
    symbols: dict[str, float] = {}
    for name, weight in task.names.items():
        parts = name.split(".")
        owners = [part for part in parts[:-1] if not part.islower()]
        qualified = [".".join(parts[-2:])] if len(parts) > 1 else []
        for symbol in [*qualified, parts[-1], *owners]:
            symbols.setdefault(symbol, weight)
    return dict(islice(symbols.items(), _MAX_SYMBOLS))


def _file_stem(path: str) -> str:
    return path.rpartition("/")[2].rpartition(".")[0]
