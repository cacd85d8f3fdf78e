"""The commands that are worth telling a later session: plain ones, that do one known thing."""

import posixpath
import re
import shlex
from typing import NamedTuple

from ctxstats.events.shell.programs import Invocation
from ctxstats.events.shell.runs import runs
from ctxstats.events.shell.verification import verifies

_LONGEST = 160
_TRIMMING = re.compile(r"( +2>&1)?( *\| *(tail|head)( +-n)?( +-?\d+)?)?\s*\Z")
# No pipe, redirection, substitution, comment or sentence: each could carry a planted instruction.
_PLAIN = re.compile(r"""([\w./:=@+,*\[\]-]|"[\w./:=*\[\]-]+"|'[\w./:=*\[\]-]+'| )+""", re.ASCII)
_MOST_WORDS = 12
_PREPARES = re.compile(r"(source|\.) \S*/activate|export \w+=\S+|nvm use( \S+)?")
_ELSEWHERE = re.compile(r"://|(^|[ =\"'])(/|\.\./)")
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


class Plain(NamedTuple):
    text: str
    """As it would be run from the top of the project."""
    folder: str
    last: str
    """The part that does the work."""
    program: Invocation

    @property
    def installs(self) -> bool:
        return bool(_INSTALLS.match(self.last))

    @property
    def purpose(self) -> str | None:
        if not verifies(self.program) or any(map(_NOT_A_CHECK.fullmatch, self.program.arguments)):
            return None
        said = (self.program.name, " ".join([self.program.name, *self.program.arguments[:2]]))
        found = (name for text in said for name, words in _PURPOSES.items() if words.search(text))
        purpose = next(found, None)
        if any(map(_PICKS_TESTS.search, self.program.arguments)):
            return "single test" if purpose == "test" else None
        return purpose

    @property
    def files(self) -> list[str]:
        """Those that it may rest on: the project's manifests, and any script that it names."""
        names = [n for tool, each in _MANIFESTS.items() if re.search(tool, self.last) for n in each]
        names += [word for word in shlex.split(self.last) if re.search(r"^\./|\.\w+$", word)]
        return [posixpath.normpath(posixpath.join(self.folder, name)) for name in names]


def plain(command: str, cwd: str, top: str) -> Plain | None:
    """None unless it is one program in the project, after at most a `cd` and some set-up."""
    if len(command) > 4 * _LONGEST:
        return None
    *before, last = (part.strip() for part in _TRIMMING.sub("", command, count=1).split("&&"))
    steps = [step for step in before if not step.startswith("cd ")]
    ran = runs(" && ".join([*before, last]), cwd)
    if not ran or not ran[-1].layers or not all(map(_PREPARES.fullmatch, steps)):
        return None
    where = ran[-1].cwd
    if not f"{where}/".startswith(f"{top}/"):
        return None
    folder = posixpath.relpath(where, top)
    moves = [f"cd {folder}"] if folder != "." else []
    parts = [part.replace(f"{where}/", "./") for part in (*moves, *steps, last)]
    text = " && ".join(parts)
    is_plain = all(map(_PLAIN.fullmatch, parts)) and not _ELSEWHERE.search(text)
    if not is_plain or len(text) > _LONGEST or len(last.split()) > _MOST_WORDS:
        return None
    return Plain(text, folder, parts[-1], ran[-1].layers[-1])


def folder_after(command: str, cwd: str, top: str) -> str:
    """The client's shell stays where a command left it, unless that is outside the project."""
    if not re.search(r"\b(cd|pushd|popd)\b", command):
        return cwd
    ran = runs(f"{command}\ntrue", cwd)
    return ran[-1].cwd if ran and f"{ran[-1].cwd}/".startswith(f"{top}/") else top
