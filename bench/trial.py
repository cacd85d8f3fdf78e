"""Starting Claude Code on one side of a trial."""

import json
import secrets
import shlex
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from ctxstats.bench.client_settings import merged
from ctxstats.bench.trial_arguments import is_inline, read_settings
from ctxstats.bench.trial_subjects import Switch
from ctxstats.core.files import write_private
from ctxstats.core.paths import Paths, make_private_folder
from ctxstats.events.reports import TaskReport
from ctxstats.queries import trials
from ctxstats.queries.trials import OFF, ON, SIDE_TAG, SUBJECT_TAG, TOSS_TAG, Assignment

_MARK_SCRIPT = Path(__file__).with_name("templates") / "trial_mark.sh"
_KEPT_SECONDS = 7 * 86_400


def toss(subject: str) -> Assignment:
    return Assignment(subject, secrets.choice((ON, OFF)), str(secrets.randbelow(10**12)))


def mark(session: str, assignment: Assignment) -> TaskReport:
    return TaskReport(session_id=session, plugin=trials.REPORTER, tags=_tags(assignment))


def settings_argument(paths: Paths, given: str | None, switch: Switch, side: Assignment) -> str:
    """The user's own `--settings` and ours as one, since the client takes only the last."""
    settings = {} if given is None else read_settings(given)
    text = json.dumps(merged(merged(settings, switch.settings), _marking_hooks(paths, side)))
    # A file may hold keys, which anyone could read on a command line.
    return text if given is None or is_inline(given) else str(_private_copy(paths, text))


def _tags(assignment: Assignment) -> dict[str, str]:
    return dict(zip((SUBJECT_TAG, SIDE_TAG, TOSS_TAG), assignment, strict=True))


def _marking_hooks(paths: Paths, assignment: Assignment) -> dict[str, Any]:
    def hooks(step: str) -> list[dict[str, str]]:
        tags = _tags(assignment) | {trials.STEP_TAG: step}
        report = json.dumps({"plugin": trials.REPORTER, "type": "task", "tags": tags})
        words = ["/bin/sh", str(_MARK_SCRIPT), str(paths.spool), report.removeprefix("{")]
        # An upgrade can take the script away under a running session.
        return [{"type": "command", "command": f"{shlex.join(words)} 2>/dev/null || :"}]

    start = {"matcher": "startup|resume|clear|fork", "hooks": hooks(trials.STARTED)}
    return {"hooks": {"SessionStart": [start], "SessionEnd": [{"hooks": hooks(trials.ENDED)}]}}


def _private_copy(paths: Paths, text: str) -> Path:
    """This process becomes the client and can't delete it, so a later trial does."""
    folder = paths.trial_settings
    make_private_folder(folder)
    for old in folder.glob("*.json"):
        with suppress(OSError):
            if time.time() - old.stat().st_mtime > _KEPT_SECONDS:
                old.unlink()
    copy = folder / f"{secrets.token_hex(8)}.json"
    write_private(copy, text.encode())
    return copy
