"""The probe behind `harness.output_applied`: was a file that the agent edited committed?

Git runs only when the repository's refs have moved since an edit, and once more when the day after
the session has passed. Until then the session leaves a list of files to watch (`awaiting`).
"""

import os
from collections.abc import Iterator
from typing import NamedTuple

from ctxstats.core.checkout import Checkout, find_checkout, git_dir
from ctxstats.core.git import query_git
from ctxstats.events.measures import content_hash
from ctxstats.events.types import CommitsChecked
from ctxstats.signals.records import Call
from ctxstats.signals.sections.product import commit_deadline, first_edits, last_commit_check
from ctxstats.signals.session import Session
from ctxstats.store.lifecycle import mtime_ns
from ctxstats.store.rows import Row
from msgspec.structs import replace

_NO_COMMIT = CommitsChecked(id="git")
# A commit touches one of these, even with no reflog or with the reftable format.
_SIGNS_OF_A_COMMIT = ("logs/HEAD", "refs/heads", "reftable/tables.list")
# No file's name begins with a slash here, so a header can't be taken for one.
_HEADER = "/%H %ct"
_LOG = (
    *("log", "--branches", "--ignore-missing", "HEAD", "--root", "--name-only", "-z"),
    *("--no-renames", "--no-ext-diff", "--no-textconv", "--no-notes", "--no-color"),
    *("--encoding=UTF-8", f"--format=tformat:{_HEADER}"),
)


class Look(NamedTuple):
    events: list[CommitsChecked]
    awaited: list[Row]
    """A file, its mtime and the deadline, for as long as a commit could still count."""


class _Change(NamedTuple):
    second: int
    commit: str
    path: str


def check_commits(session: Session, now: float) -> Look:
    known, deadline = last_commit_check(session), commit_deadline(session)
    if known and (known.commit or known.through >= deadline):
        return Look([], [])
    edits = first_edits(session)
    checkout = _checkout_of(session) if edits else None
    if checkout is None:
        return Look(_if_new(replace(_NO_COMMIT, failed=True), known) if known else [], [])

    # Before git runs, so that a commit made meanwhile is noticed next time.
    watched = {path: mtime_ns(path) for path in _files_to_watch(checkout)}
    moved_at = min(max(watched.values()) / 1e9, deadline)
    # A second's slack: a file system's clock can be coarser than the client's.
    earlier = sorted(edit for edit in edits.items() if edit[1] <= moved_at + 1)
    seen = content_hash(ascii((watched, moved_at, earlier))) if earlier else ""
    if now > deadline:
        found = _ask(session, checkout, edits, deadline)
        return Look(_if_new(found if found.failed else replace(found, through=deadline), known), [])
    if known and known.seen == seen:
        found = known
    else:
        found = replace(_ask(session, checkout, edits, deadline), seen=seen) if seen else _NO_COMMIT
    awaited = [(os.fsencode(path), mtime, deadline) for path, mtime in watched.items()]
    return Look(_if_new(found, known), [] if found.commit else awaited)


def _if_new(found: CommitsChecked, known: CommitsChecked | None) -> list[CommitsChecked]:
    return [] if found == known else [found]


def _checkout_of(session: Session) -> Checkout | None:
    """A worktree that has been removed leaves its branch with the project."""
    outline = session.info
    return find_checkout(outline.checkout or "") or find_checkout(outline.project or "")


def _files_to_watch(checkout: Checkout) -> list[str]:
    folders = dict.fromkeys(_git_folder(top) for top in checkout)
    return [os.path.join(folder, name) for folder in folders for name in _SIGNS_OF_A_COMMIT]


def _git_folder(top: str) -> str:
    """A bare repository is its own."""
    return git_dir(top) if os.path.exists(os.path.join(top, ".git")) else top


def _ask(
    session: Session, checkout: Checkout, edits: dict[str, float], deadline: float
) -> CommitsChecked:
    # Names are matched here: given paths, git would compare the trees of every later commit too.
    window = (f"--max-age={int(min(edits.values()))}", f"--min-age={int(deadline)}")
    answer = query_git(checkout.top, *_LOG, *window, "--")
    if answer is None:
        return replace(_NO_COMMIT, failed=True)
    for change in sorted(each for each in _changes(answer) if each.path in edits):
        if _follows_edit(change, edits[change.path], session, checkout):
            return replace(_NO_COMMIT, commit=change.commit, committed_at=change.second)
    return _NO_COMMIT


def _changes(answer: list[str]) -> Iterator[_Change]:
    commit = second = ""
    for part in answer:
        if part.startswith("/"):
            commit, _, second = part[1:].partition(" ")
        elif second.isdecimal():
            yield _Change(int(second), commit, part.removeprefix("\n"))


def _follows_edit(change: _Change, edited_at: float, session: Session, checkout: Checkout) -> bool:
    if change.second != int(edited_at):
        return change.second > edited_at
    # Git keeps whole seconds. Until the commit is packed, its own file has a finer time.
    objects = os.path.join(_git_folder(checkout.project), "objects")
    written_at = mtime_ns(os.path.join(objects, change.commit[:2], change.commit[2:])) / 1e9
    if change.second < written_at < change.second + 2:
        return written_at > edited_at
    commits = (call for call in session.all(Call) if call.input.commits and call.succeeded)
    return any(edited_at <= call.at < change.second + 1 for call in commits)
