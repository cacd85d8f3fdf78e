"""How often the ranking puts a file that the real fix changed first, and in the first five.

TASKS has a JSON object on each line, with `repo` (owner/name), `commit`, `task` and
`relevant_files`. CLONES holds the repositories, bare or not, as name, owner/name or owner__name,
and is only read. The peer is plain BM25 over the same files, whole: once over all of them, and once
over the source files alone.

The targets are for the mean over repositories, in which each counts once however many tasks it has.
Its interval is Student's t over the repositories' shares. Small repositories may agree by luck, so
their variance is taken as at least what chance alone gives their numbers of tasks. The held-out
mean leaves out the repositories that the ranker's weights were fitted on.
"""

import argparse
import json
import os
import re
import sqlite3
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from statistics import fmean, variance

NEEDS = "give --localisation TASKS CLONES"

_TARGETS = {1: 50, 5: 80}
_ARMS = ("ctx-stats", "plain BM25", "BM25, source only")
_FITTED_ON = {"django/django", "matplotlib/matplotlib", "pytest-dev/pytest"}
_FIELDS = {"repo": str, "commit": str, "task": str, "relevant_files": list}
_FOLDERS = ("{0}/{1}", "{0}__{1}", "{0}+{1}", "{0}_{1}", "{0}-{1}", "{0}--{1}", "{1}")
_INDEX_SECONDS = 600


def measure(wheel, tasks, clones):
    from harness import Figure

    with wheel.home() as home:
        results = home.project / "results.jsonl"
        given = [tasks.absolute(), clones.absolute(), "--results", results]
        subprocess.run([wheel.python, "-P", __file__, *given], env=home.env, check=True)
        rows = [json.loads(line) for line in results.read_text().splitlines()]
    print_table(rows)  # Here, since the wheel's environment has no SciPy.
    for name, group in _groups(rows).items():
        for depth, target in _TARGETS.items():
            ours, plain = (_mean_cell(group, arm, depth) for arm in _ARMS[:2])
            beside = f"found: {ours}; plain BM25: {plain}; {sum(map(len, group))} tasks"
            missed = 100 - 100 * fmean(_shares(group, _ARMS[0], depth))
            what = f"no right file in the first {depth}, {name}"
            yield Figure(what, missed, "%", 100 - target, beside)


def read_tasks(file):
    tasks = []
    data = file.read_bytes()
    text = data.decode(json.detect_encoding(data), "replace")
    for number, line in enumerate(re.split("\r\n?|\n", text), 1):
        if line.strip():
            try:
                task = json.loads(line)
                is_whole = all(isinstance(task[name], kind) for name, kind in _FIELDS.items())
            except (ValueError, KeyError, TypeError):
                is_whole = False
            if not is_whole:
                sys.exit(f"{file}, line {number}: expected a JSON object with {', '.join(_FIELDS)}")
            tasks.append(task)
    return tasks


def find_clone(clones, repo):
    """Return a repository's git directory, if it is there."""
    owner, _, name = repo.rpartition("/")
    for pattern in _FOLDERS:
        for ending in ("/.git", "", ".git", "/repo", "/repo/.git"):
            folder = clones / f"{pattern.format(owner, name).lstrip('/')}{ending}"
            if found := _git(clones, "--git-dir", folder, "rev-parse", "--git-common-dir"):
                return clones / found
    return None


def _git(folder, *words, check=False):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    env = inherited | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_NO_LAZY_FETCH": "1"}
    done = subprocess.run(["git", *words], cwd=folder, env=env, capture_output=True, check=check)
    return None if done.returncode else done.stdout.decode().strip()


class Checkout:
    """A work tree of our own that borrows a clone's objects. It sees no later commit."""

    def __init__(self, clone, scratch):
        from ctxstats.core.config import Config
        from ctxstats.core.paths import Paths
        from ctxstats.runtime.workspace import Workspace

        self.top = scratch / "tree"
        _git(scratch, "init", "tree", check=True)
        (self.top / ".git/objects/info/alternates").write_text(f"{clone / 'objects'}\n")
        if (clone / "shallow").exists():
            (self.top / ".git/shallow").write_bytes((clone / "shallow").read_bytes())
        self.site = Workspace.at(self.top, Paths(scratch / "state", scratch / "state"), Config())

    def date(self, commit):
        found = re.fullmatch("[0-9a-f]{7,64}", commit) and _git(
            self.top, "log", "-1", "--format=%ct", commit, "--"
        )
        return int(found) if found else None

    def move_to(self, commit):
        done = _git(self.top, "checkout", "--quiet", "--force", "--detach", commit)
        return done is not None and not _git(self.top, "ls-files", "--deleted")

    def rank(self, task):
        """Rank the files for a task, and also return those that it chose among."""
        from ctxstats.runtime.index.file_index import FileIndex, read_transaction
        from ctxstats.runtime.index.refresh import refresh_files
        from ctxstats.runtime.packs.ranker import rank

        with self.site.db() as db:
            fresh = refresh_files(self.site, db, _INDEX_SECONDS)
            if fresh.outdated:
                sys.exit(f"The index is incomplete: {'; '.join(fresh.gaps)}")
            with read_transaction(db):
                tree = FileIndex(db, str(self.site.top))
                return rank(tree, task), tree.sizes


class PlainBm25:
    """Ranks by SQLite's BM25: a file's path and text are one document, and any word matches."""

    def __init__(self, top):
        self._top, self._rows = top, {}
        self._db = sqlite3.connect(":memory:")
        self._db.execute("CREATE VIRTUAL TABLE files USING fts5 (path, text)")

    def rank(self, task, paths):
        stamps = {(path, (self._top / path).stat().st_ctime_ns) for path in paths}
        for gone in self._rows.keys() - stamps:
            self._db.execute("DELETE FROM files WHERE rowid = ?", (self._rows.pop(gone),))
        for path, stamp in sorted(stamps - self._rows.keys()):
            row = (path, (self._top / path).read_text("utf-8", "replace"))
            added = self._db.execute("INSERT INTO files VALUES (?, ?)", row)
            self._rows[path, stamp] = added.lastrowid
        words = " OR ".join(f'"{word}"' for word in sorted({*re.findall(r"\w+", task.lower())}))
        query = "SELECT rowid FROM files WHERE files MATCH ? ORDER BY rank"
        named = {number: path for (path, _), number in self._rows.items()}
        return [named[number] for (number,) in self._db.execute(query, (words or '""',))]


def run_repository(clone, tasks, skipped):
    """Run a repository's tasks, oldest commit first, so that little is indexed twice."""
    from ctxstats.runtime.packs.task_parser import role_of

    with tempfile.TemporaryDirectory(prefix="ctx-stats-localisation-") as scratch:
        checkout = Checkout(clone, Path(scratch))
        peer = PlainBm25(checkout.top)
        dates = {task["commit"]: checkout.date(task["commit"]) for task in tasks}
        for task in sorted(tasks, key=lambda task: (dates[task["commit"]] or 0, task["commit"])):
            if dates[task["commit"]] is None or not checkout.move_to(task["commit"]):
                skipped[f"{task['repo']}: the commit is missing or incomplete"] += 1
                continue
            ranking, paths = checkout.rank(task["task"])
            plain = peer.rank(task["task"], paths)
            sources = [path for path in plain if role_of(path) == "source"]
            orders = ([file.path for file in ranking.files], plain, sources)
            places = {
                arm: _place(order, task["relevant_files"])
                for arm, order in zip(_ARMS, orders, strict=True)
            }
            yield {"id": task.get("id"), "repo": task["repo"], "sure": ranking.confidence} | places


def _place(order, relevant):
    return next((place for place, path in enumerate(order, 1) if path in relevant), None)


def _hits(rows, arm, depth):
    return sum(row[arm] is not None and row[arm] <= depth for row in rows)


def _shares(group, arm, depth):
    return [_hits(rows, arm, depth) / len(rows) for rows in group]


def _by_repo(rows):
    repos = sorted({row["repo"] for row in rows})
    return {repo: [row for row in rows if row["repo"] == repo] for repo in repos}


def _groups(rows):
    """Return each repository's rows, for all repositories and for the held-out ones."""
    repos = _by_repo(rows)
    held_out = [own for repo, own in repos.items() if repo not in _FITTED_ON]
    groups = {f"mean of all {len(repos)}": list(repos.values())}
    if 0 < len(held_out) < len(repos):
        groups[f"mean of {len(held_out)} held out"] = held_out
    return groups


def _repo_cell(group, arm, depth):
    from scipy.stats import binomtest

    [rows] = group
    share = binomtest(_hits(rows, arm, depth), len(rows))
    return _cell(share.statistic, *share.proportion_ci(method="wilson"))


def _mean_cell(group, arm, depth):
    from scipy.stats import t

    shares = _shares(group, arm, depth)
    mean = fmean(shares)
    if len(shares) == 1 or mean in (0, 1):  # Nothing shows the spread.
        return f"{mean:.0%} (unknown)"
    by_chance = fmean(mean * (1 - mean) / len(rows) for rows in group)
    error = (max(variance(shares), by_chance) / len(shares)) ** 0.5
    margin = t.ppf(0.975, len(shares) - 1) * error
    return _cell(mean, max(0, mean - margin), min(1, mean + margin))


def _cell(share, low, high):
    return f"{share:.0%} ({100 * low:.0f}-{100 * high:.0f})"


def print_table(rows):
    print(f"{'':28}{'tasks':>5}  {'':19}{'first':15}first five")
    for repo, own in _by_repo(rows).items():
        _print_arms(f"{repo} *" if repo in _FITTED_ON else repo, [own], _repo_cell)
    for name, group in _groups(rows).items():
        _print_arms(name, group, _mean_cell)
    print("95% intervals: Wilson's for a repository, and Student's t for a mean.")
    print("* The ranker's weights were fitted on this repository.")


def _print_arms(name, group, cell):
    for arm in _ARMS:
        lead = f"{name:28}{sum(map(len, group)):5}" if arm == _ARMS[0] else ""
        print(f"{lead:33}  {arm:19}{cell(group, arm, 1):15}{cell(group, arm, 5)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path, metavar="TASKS")
    parser.add_argument("clones", type=Path, metavar="CLONES")
    parser.add_argument(
        "--results", type=Path, metavar="FILE", help="write each task's places, and no table"
    )
    args = parser.parse_args()
    if not args.tasks.is_file() or not args.clones.is_dir():
        parser.error("TASKS must be a file, and CLONES a folder")

    by_repo, rows, skipped = defaultdict(list), [], Counter()
    for task in read_tasks(args.tasks):
        by_repo[task["repo"]].append(task)
    for repo, tasks in by_repo.items():
        if clone := find_clone(args.clones.resolve(), repo):
            print(f"{repo}: {len(tasks)} tasks", file=sys.stderr, flush=True)
            rows += run_repository(clone, tasks, skipped)
        else:
            skipped[f"{repo}: no clone"] += len(tasks)
    for reason, count in skipped.items():
        print(f"Skipped {count} of {reason}")
    if not rows:
        sys.exit("No task could be run.")
    if args.results:
        args.results.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    else:
        print_table(rows)


if __name__ == "__main__":
    main()
