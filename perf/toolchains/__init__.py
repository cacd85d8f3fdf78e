"""Real builds, test runs and installs, of generated projects whose failures are planted."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from rig.packages import USER_ENV, index_env

from . import projects

_PIP = "pytest flask requests rich mypy ruff"
_NPM = "jest@29 vitest@3 vite@6 mocha@10 eslint@8"
# The program that each needs, what writes its project, and the commands run there.
_RUNS = (
    (
        "python",
        projects.python,
        ("pytest", "pytest -v", "pytest -v | tee log", "python -m unittest -v"),
    ),
    ("ruff", projects.lint, ("ruff check --isolated .", "mypy .")),
    ("jest", projects.jest, ("jest", "jest --verbose")),
    (
        "vitest",
        projects.vitest,
        ("vitest run --globals", "vitest run --globals --reporter=verbose"),
    ),
    ("mocha", projects.mocha, ("mocha *.test.js", "node --test")),
    ("eslint", projects.eslint, ("eslint .",)),
    ("cargo", projects.rust, ("cargo build", "cargo test")),
    ("go", projects.go, ("go test ./...", "go test -v ./...")),
    ("gcc", projects.c, ("make -k",)),
    ("cmake", projects.cmake, ("cmake -B out && cmake --build out",)),
)


@dataclass
class Run:
    command: str
    status: int
    output: str
    planted: list[str]
    """The names of what was made to fail, or to warn."""


def runs(folder):
    tools = [folder / "venv/bin", folder / "node_modules/.bin"]
    path = os.pathsep.join([*map(str, tools), USER_ENV["PATH"]])
    env = _environment(folder / "home") | {"PATH": path}
    subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
    (folder / "package.json").write_text("{}")
    for command in (f"pip install {_PIP}", f"pip install {_PIP}", f"npm install {_NPM}"):
        yield _run(command, folder, env, [])
    yield _run("npm ci --loglevel http", folder, env, [])
    package = projects.write(folder / "broken", projects.broken_package())
    yield _run("pip install .", package, env, ["planted_header"])
    for program, project, commands in _RUNS:
        if not shutil.which(program, path=path):
            print(f"  skipped: {program} is not installed")
            continue
        for is_broken in (False, True):
            files, planted = project(is_broken)
            where = projects.write(folder / f"{project.__name__}-{is_broken:d}", files)
            done = [_run(command, where, env, planted) for command in commands]
            if not is_broken and any(run.status for run in done):
                print(f"  skipped: {program} fails on a sound project here")
                break
            yield from done


def _environment(home):
    """Make an environment with its own home, keeping only what finds tools and registries."""
    real = Path(USER_ENV["HOME"])
    defaults = {
        "XDG_CONFIG_HOME": real / ".config",
        "NPM_CONFIG_USERCONFIG": real / ".npmrc",
        "RUSTUP_HOME": real / ".rustup",
    }
    wanted = (*defaults, "NPM_CONFIG_", "NODE_EXTRA_CA_CERTS", "GOROOT")
    own = {name: value for name, value in USER_ENV.items() if name.upper().startswith(wanted)}
    home.mkdir()
    return defaults | index_env() | own | {"HOME": home, "LANG": "C.UTF-8"}


def _run(command, folder: Path, env, planted):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    done = subprocess.run(command, shell=True, cwd=folder, env=env, timeout=600, **pipes)
    return Run(command, done.returncode, done.stdout.decode(errors="replace"), planted)
