"""List the commits that could become tasks, and turn a commit's message into a request."""

import re
from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from ...core.sanitize import sanitize
from ..repository import git
from ..worktree import default_protected

MAX_COMMITS = 2_000
MAX_FILES, MAX_LINES = 20, 500
"""The most files and lines, tests aside, that one task may change."""
_MAX_TEST_FILES = 200
_MAX_MESSAGE = 10_000

_VENDORED = {"vendor", "vendored", "_vendor", "third_party", "node_modules", "site-packages"}
_NOT_CODE = {"", ".md", ".rst", ".txt", ".adoc", ".json", ".toml", ".yml", ".yaml", ".cfg", ".ini"}
_LOCK_FILE = re.compile(r"[.-]lock(\.json|\.yaml)?$|(^|/)go\.(sum|mod)$")
_REVERT = re.compile(r"^This reverts commit [0-9a-f]{7}", re.MULTILINE)
# These name people, or lead to the finished change.
_TRAILER = re.compile(
    r"([a-z-]+-(by|to|on|id|url)|cc|refs?|link|bug|see-also|claude-session): .*"
    r"|(close[sd]?|fix(e[sd])?|resolve[sd]?|refs?):? +(\S*#\d+|https?://\S+)[.,]?"
    r"|\(cherry picked from commit \w+\)|\W*generated (with|by) \[.*",
    re.IGNORECASE,
)
_PULL_REQUEST = re.compile(r" \(#\d+\)$")


class Dropped(StrEnum):
    """Why a commit did not become a task."""

    NO_PARENT = "no_parent"
    NOT_CODE_AND_TESTS = "not_code_and_tests"
    TOO_LARGE = "too_large"
    VENDORED = "vendored"
    FILE_NAME = "file_name"
    MESSAGE = "message"
    REVERT = "revert"
    REPEATED = "repeated"
    UNREADABLE = "unreadable"
    NO_GATE = "no_gate"
    SETUP_FAILS = "setup_fails"
    FAILS_AFTER = "fails_after"
    PASSES_BEFORE = "passes_before"
    FLAKY = "flaky"
    TOO_SLOW = "too_slow"


class Commit(NamedTuple):
    id: str
    parent: str
    """Empty for a first commit, and for the oldest of a shallow clone."""
    request: str
    """Its message, without trailers."""

    @property
    def subject(self) -> str:
        return self.request.partition("\n")[0]


class Changes(NamedTuple):
    """The files that a commit changed. A rename is a removal and an addition."""

    tests: list[str]
    others: list[str]
    lines: int
    """Added and removed in `others`, lock files aside."""


def recent_commits(repo: Path, head: str) -> Iterator[Commit]:
    """Yield the latest commits that are no merges, newest first."""
    options = ("-z", "--no-merges", "--no-notes", "--encoding=UTF-8", "--format=%H %P%n%B")
    listed = git(repo, "log", *options, f"--max-count={MAX_COMMITS}", head, "--", env={})
    for entry in filter(None, listed.split("\0")):
        ids, _, message = entry.partition("\n")
        commit, _, parent = ids.partition(" ")
        yield Commit(commit, parent, request_of(message))


def request_of(message: str) -> str:
    """Return a commit's message as plain text, without trailers or its pull request's number."""
    text = sanitize(message.encode(errors="replace").decode().replace("\r\n", "\n"))
    subject, *body = text.strip().split("\n")
    kept = [line.rstrip() for line in body if not _TRAILER.fullmatch(line.strip())]
    return re.sub(r"\n{3,}", "\n\n", "\n".join([_PULL_REQUEST.sub("", subject), *kept])).strip()


def changes_of(repo: Path, commit: Commit) -> Changes:
    options = ("-r", "-z", "--numstat", "--no-renames", "--no-textconv")
    listed = git(repo, "diff-tree", *options, commit.parent, commit.id, env={})
    tests, others, lines = [], [], 0
    for added, removed, name in (each.split("\t", 2) for each in listed.split("\0") if each):
        if default_protected().match_file(name):
            tests.append(name)
        else:
            others.append(name)
            if added.isdigit() and not _LOCK_FILE.search(name):
                lines += int(added) + int(removed)
    return Changes(tests, others, lines)


def unsuitable(commit: Commit, changes: Changes) -> Dropped | None:
    """Return why a commit can't be a task, as far as that shows without running anything."""
    names = changes.tests + changes.others
    has_code = any(
        PurePosixPath(name).suffix not in _NOT_CODE or name.startswith(("bin/", "src/", "lib/"))
        for name in changes.others
        if not _LOCK_FILE.search(name)
    )
    is_large = len(changes.others) > MAX_FILES or len(changes.tests) > _MAX_TEST_FILES
    reasons = {
        Dropped.NOT_CODE_AND_TESTS: not (changes.tests and has_code),
        Dropped.VENDORED: any(_VENDORED.intersection(name.split("/")[:-1]) for name in names),
        Dropped.TOO_LARGE: is_large or changes.lines > MAX_LINES,
        Dropped.FILE_NAME: not all(map(str.isprintable, names)),
        Dropped.MESSAGE: not 0 < len(commit.request) <= _MAX_MESSAGE,
        # The answer is then in the history that the agent gets.
        Dropped.REVERT: _REVERT.search(commit.request),
    }
    return next((reason for reason, applies in reasons.items() if applies), None)
