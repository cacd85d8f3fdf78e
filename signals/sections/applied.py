"""Product: whether the agent's edits were committed."""

import posixpath
from collections.abc import Iterator

from ctxstats.events.types import CommitsChecked
from ctxstats.signals.declare import Analysis, Better, Evidence, Type, signal
from ctxstats.signals.reading import Reading, measured, unknown
from ctxstats.signals.records import Call
from ctxstats.signals.session import Session

_DAY_SECONDS = 86_400


def first_edits(session: Session) -> dict[str, float]:
    """Each file of the project that the agent edited, and when it first asked to."""
    edits: dict[str, float] = {}
    for call in session.all(Call):
        # A command can edit a file and then fail.
        if call.input.edits and (call.succeeded or (call.executed and call.input.command)):
            # Our hook is asynchronous, and may run after a quick command has ended.
            at = min(call.at, call.use.at or call.at) if call.use else call.at
            for path in map(session.info.relative, call.input.edits):
                if at and not posixpath.isabs(path) and not path.startswith("~"):
                    edits[path] = min(edits.get(path, at), at)
    return edits


def commit_deadline(session: Session) -> float:
    return (session.info.last_at or 0) + _DAY_SECONDS


def last_commit_check(session: Session) -> CommitsChecked | None:
    return next(iter(session.all(CommitsChecked)), None)


def _evidence(analysis: Analysis) -> Iterator[Evidence]:
    for path, at in sorted(first_edits(analysis.session).items(), key=lambda edit: edit[::-1]):
        yield Evidence(at, f"edited {path}", counted=False)
    if (look := last_commit_check(analysis.session)) and look.commit:
        yield Evidence(look.committed_at, f"commit {look.commit[:12]}")


@signal(
    "harness.output_applied",
    Type.BOOL,
    better=Better.HIGHER,
    meaning="Whether a file that the agent edited was then committed.",
    formula="A commit on a local branch or at HEAD, made after the edit and within a day of the "
    "session's last activity, changes that file.",
    pitfall="Any commit of the file counts: one that replaces the agent's work, a colleague's that "
    "was pulled, or an older one that was rebased.",
    evidence=_evidence,
)
def output_applied(analysis: Analysis) -> Reading:
    look = last_commit_check(analysis.session)
    if look and look.commit:
        return measured(True)
    if not first_edits(analysis.session):
        return unknown("No edit of a file in the project was seen at a known time.")
    if look is None:
        return unknown("The session's folder is not in a git repository on this machine.")
    if look.failed:
        return unknown("Git could not read the repository. `ctx-stats store rebuild` asks again.")
    if look.through >= commit_deadline(analysis.session):
        return measured(False)
    return unknown("No commit has changed an edited file yet. One within a day will count.")
