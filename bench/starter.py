"""A first suite for a repository, with a guess at how its tests are run."""

import json
import os
from importlib.resources import files
from pathlib import Path
from string import Template

UNWRITTEN = "EDIT ME"
"""Marks what only the user can write. A suite is refused while it is there."""

# The first file that is present gives the gate, and an example of a set-up.
_SIGNS = {
    "Cargo.toml": ("cargo test", "cargo fetch"),
    "go.mod": ("go test ./...", "go mod download"),
    "uv.lock": ("uv run pytest -q", "uv sync"),
    "pytest.ini": ("python3 -m pytest -q", "make deps"),
    "pyproject.toml": ("python3 -m pytest -q", "make deps"),
    "pnpm-lock.yaml": ("pnpm test", "pnpm install"),
    "package.json": ("npm test", "npm ci"),
    "pom.xml": ("mvn -q test", "mvn -q dependency:resolve"),
    "test*.py": ("python3 -m unittest", "make deps"),
    "tests/test*.py": ("python3 -m unittest discover -s tests", "make deps"),
    "Makefile": ("make test", "make deps"),
}
_UNKNOWN = (f"{UNWRITTEN}: the command that runs the tests", "make deps")


def starter_suite(repo: Path, file: Path) -> str:
    gate, setup = next((found for sign, found in _SIGNS.items() if any(repo.glob(sign))), _UNKNOWN)
    template = files(__package__).joinpath("templates/suite.toml").read_text("utf-8")
    return Template(template).substitute(
        file=" ".join(file.name.split()),
        repo=_quoted(os.path.relpath(repo.resolve(), file.resolve().parent)),
        gate=_quoted(gate),
        setup=f"{_quoted(setup):<26} # runs first, in each fresh worktree",
        unwritten=UNWRITTEN,
    )


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
