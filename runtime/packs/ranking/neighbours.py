"""Evidence from the files that lead so far: what they import, test, and change along with."""

import math
import re
from collections.abc import Callable
from itertools import islice

from ctxstats.runtime.index import Tree
from ctxstats.runtime.packs.ranking.evidence import Evidence, Kind
from ctxstats.runtime.packs.ranking.places import Places
from ctxstats.runtime.packs.ranking.vocabulary import role_of

_LEADERS = 5
_MOST_IMPORTS = 60
_LEAST_TOGETHER = 2
_VERY_BUSY = 100
_TEST_MARK = re.compile(r"^test_|[._-](?:tests?|spec)$|Tests?$")


def weigh_neighbours(evidence: Evidence, tree: Tree, places: Places) -> None:
    """A neighbour with no evidence of its own is not brought in."""
    paths = evidence.in_order()
    known = set(paths)
    for place, leader in enumerate(paths[:_LEADERS], 1):
        written = tree.imports_of(leader)[:_MOST_IMPORTS]
        imported = {path for each in written for path in places.imported(leader, each)}
        for path in imported & known - {leader}:
            evidence.add(path, Kind.IMPORTED, 1 / place, f"imported by {leader}")
        together, commits = tree.changed_with(leader), tree.commits(leader)
        for path in together.keys() & known:
            if together[path] >= _LEAST_TOGETHER:
                share = together[path] / math.sqrt(commits * tree.commits(path))
                reason = f"changed with {leader} in {together[path]} commits"
                evidence.add(path, Kind.TOGETHER, share / math.sqrt(place), reason)
    for path in paths:
        evidence.add(path, Kind.BUSY, min(1, math.log(1 + tree.commits(path), _VERY_BUSY)))


def weigh_tested(evidence: Evidence, may_read: Callable[[str], bool]) -> None:
    """A test often has a task's words when the code that it tests does not."""
    paths = evidence.in_order()
    tests = (path for path in paths if role_of(path) == "test" and may_read(path))
    for test in islice(tests, _LEADERS):
        strength = evidence.found[test].get(Kind.WORDS, (0, ""))[0]
        subject = _TEST_MARK.sub("", _name(test))
        for path in paths:
            if _name(path) == subject and role_of(path) == "source":
                evidence.add(path, Kind.TESTED, strength, f"tested by {test}")


def _name(path: str) -> str:
    return path.rpartition("/")[2].rpartition(".")[0]
