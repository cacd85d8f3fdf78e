"""Where an error was solved: the edits that followed it, and the command that then passed."""

from ..declare import Sheet
from ..records import Call
from ..report import FixRow
from .timeline import threads

_MOST_CALLS_BETWEEN = 60
_MOST_FILES = 12


def fixes(sheet: Sheet) -> list[FixRow]:
    relative = sheet.session.outline.relative
    found = []
    for thread in sheet.get(threads).values():
        for index, call in enumerate(thread.calls):
            if call.input.program and call.ran and not call.passed:
                later = thread.calls[index + 1 : index + 1 + _MOST_CALLS_BETWEEN]
                passed, edited = _next_pass(call, later)
                if passed:
                    paths = list(dict.fromkeys(map(relative, edited)))[:_MOST_FILES]
                    found.append(FixRow(call.id, passed.id, passed.at, paths))
    return found


def _next_pass(failed: Call, later: list[Call]) -> tuple[Call | None, list[str]]:
    """The same call, or after an edit a verification. A linter does not vouch for a test."""
    edited: list[str] = []
    for call in later:
        same_kind = not failed.input.verifies or call.input.program == failed.input.program
        checks_it = bool(edited) and call.input.verifies and same_kind
        if call.passed and (checks_it or call.input.digest == failed.input.digest):
            return call, edited
        if call.edited:
            edited += call.input.edits
    return None, []
