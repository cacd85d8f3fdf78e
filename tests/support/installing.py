"""Builds the wheel and installs it as a user would, for the tests and the benchmarks."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from rig.packages import USER_ENV

CHECKOUT = Path(__file__).resolve().parents[2]
# The user's own settings name their package index, and their cache makes it quick.
_INDEX_ENV = {name: value for name, value in USER_ENV.items() if not name.startswith("PYTHON")}


def source_files():
    """Those that git tracks or would track, as they are now."""
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.check_output(listing, cwd=CHECKOUT, env=USER_ENV, text=True).split("\0")
    return sorted(name for name in names if (CHECKOUT / name).is_file())


def copy_source(folder):
    for name in source_files():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(CHECKOUT / name, folder / name)
    return folder


def lighten(folder):
    """Leave out of a copy the large dependencies that recording never imports.

    They are most of the cost of a run of install.sh, and other tests install them all.
    """
    project = folder / "pyproject.toml"
    project.write_text(re.sub(r'(?m)^    "(textual|mcp)[>=].*\n', "", project.read_text()))
    return folder


class Environment:
    """A new virtual environment. Its `command` exists once ctx-stats is installed."""

    def __init__(self, folder):
        uv("venv", "--no-project", "--allow-existing", "--python", sys.executable, folder)
        self.folder = folder
        self.python = folder / "bin/python"
        self.command = folder / "bin/ctx-stats"

    def install(self, *args):
        uv("pip", "install", "--python", self.python, *args)

    def build_wheel(self):
        """From a clean copy, since a stale build/ would bring deleted modules back."""
        source = copy_source(self.folder / "source")
        uv("build", "--wheel", "--python", self.python, "--out-dir", self.folder, source)
        shutil.rmtree(source)
        [wheel] = self.folder.glob("*.whl")
        return wheel


def uv(*args, env=None):
    program = Path(sys.executable).with_name("uv")
    subprocess.run([program, "--quiet", *args], env=_INDEX_ENV | (env or {}), check=True)
