"""Learn facts from a finished session: the checks that passed, and what fixed an error.

Only simple commands are remembered, so that a fact can't carry a planted instruction.
"""

import posixpath
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ...events.calls import POWERSHELL
from ...events.collector import TextKind, text_key
from ...events.measures import content_hash
from ...events.shell.programs import Invocation
from ...events.shell.simple_commands import simple_commands
from ...events.shell.verification import verifies
from ...events.types import Prompt
from ...signals.analysis.fixes import solved_errors
from ...signals.analysis.task_files import edits_of
from ...signals.analysis.timeline import main_thread, threads
from ...signals.declare import Analysis
from ...signals.records import Call
from ..session.progress import MISTYPED, call_error, command_text
from ..storage.facts import Fact, FactKind
from .notes import keywords, make_note, no_numbers, notes_in_prompt

_MAX_FIXES = 5
_MAX_FILES_PER_FIX = 4
_MIN_ERROR_WORDS = 3
# A pipe hides the exit code, and a command in the background has none yet.
_DID_NOT_RUN = re.compile(
    r"not found|No such file|No module named|[Mm]issing script|No rule to make|no tests ran"
    r"|^(\w+: )?(error|ERROR|usage)\b|in (the )?background|Process running",
    re.MULTILINE,
)

_MAX_COMMAND_CHARS = 160
_TAIL_FILTER = re.compile(r"( +2>&1)?( *\| *(tail|head)( +-n)?( +-?\d+)?)?\s*\Z")
# No pipe, redirection, substitution, comment or sentence: each could carry a planted instruction.
_SAFE_TEXT = re.compile(r"""([\w./:=@+,*\[\]-]|"[\w./:=*\[\]-]+"|'[\w./:=*\[\]-]+'| )+""", re.ASCII)
_MAX_COMMAND_WORDS = 12
_SETUP_STEP = re.compile(r"(source|\.) \S*/activate|export \w+=\S+|nvm use( \S+)?")
_OUTSIDE_PROJECT = re.compile(r"://|(^|[ =\"'])(/|\.\./)")
_INSTALLS = re.compile(
    r"((uv |\S*python3? -m )?\S*pip3? install|uv (sync|add)|(npm|pnpm|yarn|bun) (install|ci|i|add)"
    r"|(poetry|bundle|composer) install|go (mod (tidy|download)|get|generate)|cargo add)( |$)"
)
_PURPOSES = {
    "test": re.compile(r"test|spec\b|jest|mocha|\b(tox|nox|pest|bats|npm t)\b"),
    "type check": re.compile(r"mypy|pyright|\b(tsc|ty)\b|type-?check"),
    "lint": re.compile(r"lint|ruff check|flake8|clippy|\bvet\b|rubocop"),
    "build": re.compile(r"build|^make$"),
    "check": re.compile(r"check|verify|\bci\b"),
}
_PICKS_TESTS = re.compile(r"::|\.\w{1,4}$|^(-k|-m|-t|-run|--filter|--grep|--tests?)(=|$)|test_")
_NOT_A_CHECK = re.compile(r"--(markers|fixtures|fix|write|watch\w*|update\S*|snapshot-update)|-u")
_MANIFESTS = {
    r"\b(npm|npx|pnpm|yarn|bun|node|jest|vitest|tsc|eslint)\b": ("package.json",),
    r"pytest|python|\b(uv|poetry|tox|mypy|ruff)\b": ("pyproject.toml", "pytest.ini", "tox.ini"),
    r"\bmake\b": ("Makefile",),
    r"\bjust\b": ("justfile",),
    r"\bcargo\b": ("Cargo.toml",),
    r"\bgo\b": ("go.mod",),
    r"\bmvnw?\b": ("pom.xml",),
    r"\bgradlew?\b": ("build.gradle", "build.gradle.kts"),
    r"\b(bundle|rspec|rake)\b": ("Gemfile",),
    r"\bswift\b": ("Package.swift",),
}


class _Command(NamedTuple):
    text: str  # The command as it would be run from the top of the project.
    folder: str
    last: str  # The part that does the work.
    program: Invocation

    @property
    def purpose(self) -> str | None:
        if not verifies(self.program) or any(map(_NOT_A_CHECK.fullmatch, self.program.arguments)):
            return None
        texts = (self.program.name, " ".join([self.program.name, *self.program.arguments[:2]]))
        found = (name for text in texts for name, words in _PURPOSES.items() if words.search(text))
        purpose = next(found, None)
        if any(map(_PICKS_TESTS.search, self.program.arguments)):
            return "single test" if purpose == "test" else None
        return purpose

    @property
    def files(self) -> list[str]:
        """The files that it may depend on: the project's manifests, and any script it names."""
        names = [n for tool, each in _MANIFESTS.items() if re.search(tool, self.last) for n in each]
        names += [word for word in shlex.split(self.last) if re.search(r"^\./|\.\w+$", word)]
        return [posixpath.normpath(posixpath.join(self.folder, name)) for name in names]


def learn_facts(analysis: Analysis, top: Path, cwd: str, ended_at: float) -> list[Fact]:
    commands = _simple_commands(analysis, str(top), cwd)
    found = [*_passed_checks(analysis, commands), *list(_fixes(analysis, commands))[-_MAX_FIXES:]]
    facts = [fact.with_files(paths, top, ended_at) for fact, paths in found]
    # A fix whose files are gone says nothing.
    return [f for f in facts if f.kind is not FactKind.FIX or f.files or f.remedy]


def missed_notes(analysis: Analysis, top: Path, known: set[str]) -> list[Fact]:
    """Return the notes that the prompts' own hooks missed, as when the daemon was down."""
    notes = (
        make_note(text, top, step.at, analysis.session.id)
        for step in analysis.get(main_thread).steps
        if isinstance(step, Prompt)
        for text in notes_in_prompt(analysis.text(text_key(TextKind.PROMPT, step.text)) or "")
    )
    return [each for each in notes if each.id not in known]


def _simple_commands(analysis: Analysis, top: str, cwd: str) -> dict[Call, _Command]:
    """Return the calls that ran a simple check or install, in order."""
    found = {}
    for thread in analysis.get(threads).values():
        folder = cwd
        for call in thread.calls:
            # What is remembered is offered as a Bash command.
            if call.ran and call.input.program and call.input.tool != POWERSHELL:
                text = command_text(analysis, call)
                may_matter = call.input.verifies or re.search("install|sync|add|mod |ci", text)
                if may_matter and (command := _simple_command(text, folder, top)):
                    found[call] = command
                if call.input.command and not call.task and thread is analysis.get(main_thread):
                    folder = _cwd_after(text, folder, top)
    return dict(sorted(found.items(), key=lambda each: each[0].at))


def _passed_checks(
    analysis: Analysis, commands: dict[Call, _Command]
) -> list[tuple[Fact, list[str]]]:
    """Return the last passing check of each kind and folder, with its files."""
    latest, session = {}, analysis.session.id
    for call, command in commands.items():
        if (purpose := command.purpose) and _really_passed(analysis, call):
            topic = purpose if command.folder == "." else f"{purpose} in {command.folder}"
            text, at = command.text, call.at
            fact = Fact(kind=FactKind.COMMAND, text=text, topic=topic, at=at, session=session)
            latest[topic] = fact, command.files
    return list(latest.values())


def _fixes(analysis: Analysis, commands: dict[Call, _Command]) -> Iterator[tuple[Fact, list[str]]]:
    """Yield each error that lasting edits or an install fixed, with the edited files."""
    for failed, passed, edited in analysis.get(solved_errors):
        if passed not in commands or not _really_passed(analysis, passed):
            continue
        error = call_error(analysis, failed)
        between = (c for call, c in commands.items() if failed.at < call.at < passed.at)
        remedy = [command.text for command in between if _INSTALLS.match(command.last)][-1:]
        files = [path for path in edited if not path.startswith(("/", "~"))]
        # A slip in a file that the agent had just been editing won't recur.
        is_lasting = remedy or any(analysis.get(_first_edits).get(f, 0) > failed.at for f in files)
        is_clear = is_lasting and len(files) <= _MAX_FILES_PER_FIX and not MISTYPED.search(error)
        if is_clear and len(words := keywords(error)) >= _MIN_ERROR_WORDS:
            signature = " ".join(sorted(no_numbers(words)))
            fact = Fact(
                kind=FactKind.FIX,
                text=commands[passed].text,
                topic=f"error {content_hash(signature)[:8]}",
                at=passed.at,
                session=analysis.session.id,
                error=error,
                remedy="".join(remedy),
            )
            yield fact, files


def _first_edits(analysis: Analysis) -> dict[str, float]:
    calls = sorted(analysis.session.all(Call), key=lambda call: -call.at)
    return {path: call.at for call in calls if call.edited for path in edits_of(analysis, call)}


def _really_passed(analysis: Analysis, call: Call) -> bool:
    return call.passed and not _DID_NOT_RUN.search(analysis.text(call.result_key) or "")


def _simple_command(command: str, cwd: str, top: str) -> _Command | None:
    """Parse one program in the project, after at most a `cd` and set-up. Else return None."""
    if len(command) > 4 * _MAX_COMMAND_CHARS:
        return None
    *before, last = (part.strip() for part in _TAIL_FILTER.sub("", command, count=1).split("&&"))
    steps = [step for step in before if not step.startswith("cd ")]
    ran = simple_commands(" && ".join([*before, last]), cwd)
    if not ran or not ran[-1].layers or not all(map(_SETUP_STEP.fullmatch, steps)):
        return None
    where = ran[-1].cwd
    if not f"{where}/".startswith(f"{top}/"):
        return None
    folder = posixpath.relpath(where, top)
    moves = [f"cd {folder}"] if folder != "." else []
    parts = [part.replace(f"{where}/", "./") for part in (*moves, *steps, last)]
    text = " && ".join(parts)
    is_plain = all(map(_SAFE_TEXT.fullmatch, parts)) and not _OUTSIDE_PROJECT.search(text)
    if not is_plain or len(text) > _MAX_COMMAND_CHARS or len(last.split()) > _MAX_COMMAND_WORDS:
        return None
    return _Command(text, folder, parts[-1], ran[-1].layers[-1])


def _cwd_after(command: str, cwd: str, top: str) -> str:
    """Return the shell's folder after a command. The client resets it if it left the project."""
    if not re.search(r"\b(cd|pushd|popd)\b", command):
        return cwd
    ran = simple_commands(f"{command}\ntrue", cwd)
    return ran[-1].cwd if ran and f"{ran[-1].cwd}/".startswith(f"{top}/") else top
