"""Work out the command that runs a commit's changed tests, and what a fresh clone needs for it."""

import os
import re
import shlex
import shutil
import subprocess
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from ...core.userfiles import parse_json
from ...events.jsonl import as_object
from ..dependencies import is_virtual_environment
from ..repository import files_at, git, ignored_paths
from ..worktree import WORKTREE_VARIABLE
from .commits import Changes, Commit

TESTS_PLACEHOLDER = "{tests}"

_PYTHON = re.compile(r"(^|/)(test_[^/]*|[^/]*_test|tests)\.py$")
_NEEDS_PYTEST = re.compile(r"^(import pytest|from pytest|def test_)", re.MULTILINE)
_GO = re.compile(r"_test\.go$")
_RUST = re.compile(r"(^|/)tests/(?P<name>[^/]+)(/main)?\.rs$")
_SCRIPT = re.compile(r"([._](test|spec)|(^|/)(test|(tests?|__tests__)/[^/]+))\.[cm]?[jt]sx?$")
_SCRIPT_RUNNERS = {
    "vitest": "npx --no -- vitest run",
    "jest": "npx --no -- jest --runTestsByPath",
    "mocha": "npx --no -- mocha",
}
_INSTALLS = {
    "pnpm-lock.yaml": "pnpm install --frozen-lockfile",
    "yarn.lock": "yarn install --frozen-lockfile",
    "package-lock.json": "npm ci",
}
# An edit to one of these could keep the tests from running.
_BUILD_FILES = ("pyproject.toml", "setup.cfg", "package.json", "Cargo.toml", "go.mod", "Makefile")


class Gate(NamedTuple):
    command: str
    tests: list[str]
    setup: str | None
    dependencies: tuple[str, ...]
    env: dict[str, str]
    build_files: list[str]
    """What the command relies on besides the tests, and the commit leaves as it is."""


class _Tree:
    """The files of one commit."""

    def __init__(self, repo: Path, commit: str) -> None:
        self._repo, self._commit = repo, commit
        self.files = set(files_at(repo, commit, env={}))

    def text(self, name: str) -> str:
        if name not in self.files:
            return ""
        return git(self._repo, "cat-file", "blob", f"{self._commit}:{name}", env={})

    def package(self, folder: str) -> dict[str, object]:
        with suppress(ValueError):
            return as_object(parse_json(self.text(str(PurePosixPath(folder, "package.json")))))
        return {}

    def by_project(self, tests: Iterable[str], manifest: str) -> dict[str, list[str]]:
        """Group tests by the nearest folder with this manifest. Their paths then start there."""
        found = defaultdict(list)
        for test in map(PurePosixPath, tests):
            top = next((each for each in test.parents if str(each / manifest) in self.files), ".")
            found[str(top)].append(str(test.relative_to(top)))
        return found


class Gates:
    """Makes the gates of one repository. `command` and `setup` replace what it would choose."""

    def __init__(self, repo: Path, command: str | None, setup: str | None) -> None:
        self._repo, self._command, self._setup = repo, command, setup
        is_checkout = (repo / ".git").exists()
        ignored = sorted(
            filter(str.isprintable, ignored_paths(repo, env={}) if is_checkout else ())
        )
        self._modules = tuple(name for name in ignored if Path(name).name == "node_modules")
        environments = (repo / name for name in (".venv", "venv", *ignored))
        active = Path(os.environ.get("VIRTUAL_ENV", "/")).resolve()
        inside = [each for each in (active, *environments) if each.is_relative_to(repo)]
        self._venv = next(filter(is_virtual_environment, inside), None)

    def of(self, commit: Commit, changes: Changes) -> Gate | None:
        """Return the commit's gate, or None if none of its tests is of a known kind."""
        tree = _Tree(self._repo, commit.id)
        present = [name for name in changes.tests if name in tree.files]
        kinds: dict[re.Pattern[str], Callable[[_Tree, list[str]], Iterable[str]]] = {
            _PYTHON: self._python,
            _GO: _go,
            _RUST: _cargo,
            _SCRIPT: _node,
        }
        found = {kind: names for kind in kinds if (names := list(filter(kind.search, present)))}
        tests = [name for names in found.values() for name in names] or present
        if self._command and tests:
            command = self._command.replace(TESTS_PLACEHOLDER, _words(tests))
        elif found:
            command = " && ".join(each for kind in found for each in kinds[kind](tree, found[kind]))
        else:
            return None
        # A set-up of the user's own installs what is needed.
        dependencies, setup = ((), self._setup) if self._setup else self._needs(tree, found)
        top = f"${{{WORKTREE_VARIABLE}}}"
        # These come before an editable install, which leads to the user's checkout.
        roots = [f"{top}/src"] * any(name.startswith("src/") for name in tree.files) + [top]
        env = {"PYTHONPATH": os.pathsep.join(roots)} if _PYTHON in found else {}
        relied_on = _build_files(command, tests) & tree.files - {*changes.others, *changes.tests}
        return Gate(command, tests, setup, dependencies, env, sorted(relied_on))

    def _needs(
        self, tree: _Tree, kinds: Iterable[re.Pattern[str]]
    ) -> tuple[tuple[str, ...], str | None]:
        """Return the folders to copy from the checkout, and the set-up for what it lacks."""
        folders, commands = list[str](), []
        if self._venv and (_PYTHON in kinds or self._command):
            folders.append(str(self._venv.relative_to(self._repo)))
        elif _PYTHON in kinds and self._uses_uv(tree):
            commands.append("uv sync --frozen")
        if self._modules and (_SCRIPT in kinds or self._command):
            folders += self._modules
        elif _SCRIPT in kinds and _declared(tree.package(".")):
            locked = (command for name, command in _INSTALLS.items() if name in tree.files)
            commands.append(next(locked, "npm install --no-package-lock"))
        return tuple(folders), " && ".join(commands) or None

    def _uses_uv(self, tree: _Tree) -> bool:
        return not self._venv and "uv.lock" in tree.files and bool(shutil.which("uv"))

    @cached_property
    def _has_pytest(self) -> bool:
        python = self._venv / "bin/python" if self._venv else "python3"
        with suppress(OSError, subprocess.SubprocessError):
            words = [python, "-B", "-c", "import pytest"]
            return not subprocess.run(words, cwd="/", capture_output=True, timeout=60).returncode
        return False

    def _python(self, tree: _Tree, tests: list[str]) -> Iterable[str]:
        python = "uv run --no-sync python" if self._uses_uv(tree) else "python3"
        has_pytest = "pytest" in tree.text("uv.lock") if self._uses_uv(tree) else self._has_pytest
        # unittest would find no test in these, and say nothing of what is missing.
        if has_pytest or any(_NEEDS_PYTEST.search(tree.text(test)) for test in tests):
            is_apart = not (has_pytest or self._venv) and shutil.which("pytest")
            yield f"{'pytest' if is_apart else f'{python} -m pytest'} -q {_words(tests)}"
            return
        for test in map(PurePosixPath, tests):
            if str(test.with_name("__init__.py")) in tree.files:
                yield f"{python} -m unittest {_words([str(test)])}"
            else:
                folder, name = _words([str(test.parent)]), shlex.quote(f"-p{test.name}")
                yield f"{python} -m unittest discover -s {folder} {name}"


def _go(tree: _Tree, tests: list[str]) -> Iterable[str]:
    for top, names in tree.by_project(tests, "go.mod").items():
        packages = sorted({f"./{os.path.dirname(name)}" for name in names})
        # Without the count, a result would come from the cache.
        command = f"go test -count=1 {_words(packages)}"
        is_module = str(PurePosixPath(top, "go.mod")) in tree.files
        yield _inside(top, command if is_module else f"GO111MODULE=off {command}")


def _cargo(tree: _Tree, tests: list[str]) -> Iterable[str]:
    for top, names in tree.by_project(tests, "Cargo.toml").items():
        targets = sorted(f"--test={each['name']}" for each in map(_RUST.search, names) if each)
        yield _inside(top, shlex.join(["cargo", "test", *targets]))


def _node(tree: _Tree, tests: list[str]) -> Iterable[str]:
    for top, names in tree.by_project(tests, "package.json").items():
        package = tree.package(top)
        script = str(as_object(package.get("scripts")).get("test", ""))
        declared = _declared(package) | _declared(tree.package("."))
        # The one that the test script names comes first.
        known = sorted(declared & _SCRIPT_RUNNERS.keys(), key=lambda n: (n not in script, n))
        if not (script or known) or "node:test" in tree.text(str(PurePosixPath(top, names[0]))):
            loader = " --import tsx" if "tsx" in script else ""
            runner = f"node{loader} --test"
        else:
            runner = _SCRIPT_RUNNERS[known[0]] if known else "npm test --"
        yield _inside(top, f"{runner} {_words(names)}")


def _declared(package: dict[str, object]) -> set[str]:
    return {*as_object(package.get("dependencies")), *as_object(package.get("devDependencies"))}


def _build_files(command: str, tests: list[str]) -> set[str]:
    """Return the possible names of the build files above the tests, and of the gate's scripts."""
    folders = {folder for test in tests for folder in PurePosixPath(test).parents}
    named = {os.path.normpath(word) for word in re.findall(r"[\w./-]+", command)}
    return named | {str(folder / name) for folder in folders for name in _BUILD_FILES}


def _inside(folder: str, command: str) -> str:
    return command if folder == "." else f"(cd {shlex.quote(f'./{folder}')} && {command})"


def _words(paths: Sequence[str]) -> str:
    """Return paths as words of a command, so that none is taken for an option."""
    return shlex.join(f"./{path}" if path.startswith(("-", "@", "+")) else path for path in paths)
