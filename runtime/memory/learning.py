"""The facts in a finished session: the checks that passed, and what ended an error."""

import re
from collections.abc import Iterator
from pathlib import Path

from ctxstats.events.calls import POWERSHELL
from ctxstats.events.collector import TextKind, text_key
from ctxstats.events.excerpt import error_line
from ctxstats.events.measures import content_hash
from ctxstats.events.types import Prompt
from ctxstats.runtime.memory.commands import Plain, folder_after, plain
from ctxstats.runtime.memory.facts import Fact, Kind
from ctxstats.runtime.memory.notes import note, said_to_remember
from ctxstats.runtime.memory.words import words_of
from ctxstats.runtime.snapshots.checks import MISTYPED
from ctxstats.signals.analysis.fixes import solved_errors
from ctxstats.signals.analysis.task_files import edits_of
from ctxstats.signals.analysis.timeline import main_thread, threads
from ctxstats.signals.declare import Analysis
from ctxstats.signals.records import Call

_MOST_FIXES = 5
_MOST_FILES_IN_A_FIX = 4
_FEWEST_ERROR_WORDS = 3
# A pipe hides the exit code, and a command in the background has none yet.
_DID_NOT_RUN = re.compile(
    r"not found|No such file|No module named|[Mm]issing script|No rule to make|no tests ran"
    r"|^(\w+: )?(error|ERROR|usage)\b|in (the )?background|Process running",
    re.MULTILINE,
)


def learnt(analysis: Analysis, top: Path, cwd: str, ended_at: float) -> list[Fact]:
    commands = _plain_commands(analysis, str(top), cwd)
    found = [*_checks(analysis, commands), *list(_fixes(analysis, commands))[-_MOST_FIXES:]]
    rested = [fact.resting_on(paths, top, ended_at) for fact, paths in found]
    # A fix whose files are gone says nothing.
    return [f for f in rested if f.kind is not Kind.FIX or f.files or f.remedy]


def missed_notes(analysis: Analysis, top: Path, known: set[str]) -> list[Fact]:
    """A prompt's own hook takes its notes, unless the daemon was down."""
    notes = (
        note(text, top, step.at, analysis.session.id)
        for step in analysis.get(main_thread).steps
        if isinstance(step, Prompt)
        for text in said_to_remember(analysis.text(text_key(TextKind.PROMPT, step.text)) or "")
    )
    return [each for each in notes if each.id not in known]


def _plain_commands(analysis: Analysis, top: str, cwd: str) -> dict[Call, Plain]:
    """In the order in which they ran."""
    found = {}
    for thread in analysis.get(threads).values():
        folder = cwd
        for call in thread.calls:
            # What is remembered is offered as a Bash command.
            if call.ran and call.input.program and call.input.tool != POWERSHELL:
                text = analysis.text(text_key(TextKind.COMMAND, call.id)) or ""
                may_matter = call.input.verifies or re.search("install|sync|add|mod |ci", text)
                if may_matter and (command := plain(text, folder, top)):
                    found[call] = command
                if call.input.command and not call.task and thread is analysis.get(main_thread):
                    folder = folder_after(text, folder, top)
    return dict(sorted(found.items(), key=lambda each: each[0].at))


def _checks(analysis: Analysis, commands: dict[Call, Plain]) -> list[tuple[Fact, list[str]]]:
    latest = {}
    for call, command in commands.items():
        if (purpose := command.purpose) and _worked(analysis, call):
            topic = purpose if command.folder == "." else f"{purpose} in {command.folder}"
            fact = Fact(
                kind=Kind.COMMAND,
                text=command.text,
                topic=topic,
                at=call.at,
                session=analysis.session.id,
            )
            latest[topic] = fact, command.files
    return list(latest.values())


def _fixes(analysis: Analysis, commands: dict[Call, Plain]) -> Iterator[tuple[Fact, list[str]]]:
    for failed, passed, edited in analysis.get(solved_errors):
        if passed not in commands or not _worked(analysis, passed):
            continue
        error = error_line(_result(analysis, failed)) or ""
        between = (c for call, c in commands.items() if failed.at < call.at < passed.at)
        remedy = [command.text for command in between if command.installs][-1:]
        files = [path for path in edited if not path.startswith(("/", "~"))]
        # The agent's slip in a file that it had just been changing won't come again.
        is_lasting = remedy or any(analysis.get(_first_edits).get(f, 0) > failed.at for f in files)
        is_clear = is_lasting and len(files) <= _MOST_FILES_IN_A_FIX and not MISTYPED.search(error)
        if is_clear and len(words := words_of(error)) >= _FEWEST_ERROR_WORDS:
            fact = Fact(
                kind=Kind.FIX,
                text=commands[passed].text,
                topic="error "
                + content_hash(" ".join(sorted(w for w in words if not w.isdigit())))[:8],
                at=passed.at,
                session=analysis.session.id,
                error=error,
                remedy="".join(remedy),
            )
            yield fact, files


def _first_edits(analysis: Analysis) -> dict[str, float]:
    calls = sorted(analysis.session.all(Call), key=lambda call: -call.at)
    return {path: call.at for call in calls if call.edited for path in edits_of(analysis, call)}


def _worked(analysis: Analysis, call: Call) -> bool:
    return call.passed and not _DID_NOT_RUN.search(_result(analysis, call))


def _result(analysis: Analysis, call: Call) -> str:
    return analysis.text(call.result_key) or ""
