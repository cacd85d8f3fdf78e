"""Copy installed dependencies, such as .venv or node_modules, from a checkout into a worktree.

An editable install names the checkout. In the copy it names the worktree, so that the tests import
the agent's code and not the finished one.
"""

import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from ..core.errors import UserError

_MAX_BYTES = 10_000_000_000
_MAX_REWRITTEN_BYTES = 1_000_000
_NAMING_THE_CHECKOUT = (
    *("pyvenv.cfg", "bin/*", ".bin/*"),
    *(f"lib/*/site-packages/{name}" for name in ("*.pth", "*.egg-link", "_*editable*.py")),
    "lib/*/site-packages/*.dist-info/direct_url.json",
)


def is_virtual_environment(folder: Path) -> bool:
    return os.path.isfile(folder / "pyvenv.cfg")


def copy_dependencies(names: Iterable[str], checkout: Path, worktree: Path) -> dict[str, str]:
    """Copy these folders, and return the variables that activate a virtual environment in them."""
    env = {}
    for name in names:
        copy = worktree / name
        if not copy.resolve().is_relative_to(worktree.resolve()):
            raise UserError(f"Can't copy {name}: in the commit, a link leads out of the worktree.")
        _copy_folder(checkout / name, copy, checkout, worktree)
        files = (file for pattern in _NAMING_THE_CHECKOUT for file in copy.glob(pattern))
        replace_path(files, checkout, worktree)
        if is_virtual_environment(copy):
            path = os.pathsep.join([str(copy / "bin"), *os.get_exec_path()])
            env = {"VIRTUAL_ENV": str(copy), "PATH": path}
        # An older commit may not ignore it yet.
        (worktree / ".git/info").mkdir(exist_ok=True)
        with (worktree / ".git/info/exclude").open("a", encoding="utf-8") as exclude:
            exclude.write(f"/{name}\n")
    return env


def _copy_folder(source: Path, copy: Path, checkout: Path, worktree: Path) -> None:
    copied = 0

    def copy_file(file: str, target: str) -> None:
        nonlocal copied
        if (copied := copied + os.path.getsize(file)) > _MAX_BYTES:
            problem = f"{source} is larger than the limit of {_MAX_BYTES // 10**9} GB."
            raise UserError(problem, "Install the dependencies in a set-up instead.")
        shutil.copy2(file, target)

    try:
        shutil.copytree(source, copy, symlinks=True, copy_function=copy_file, dirs_exist_ok=True)
    except OSError as error:
        raise UserError(f"Can't copy {source}: {str(error)[:300]}") from error
    for folder, folders, files in os.walk(copy):
        for link in filter(os.path.islink, (f"{folder}/{name}" for name in folders + files)):
            if (target := Path(os.readlink(link))).is_relative_to(checkout):
                os.unlink(link)
                os.symlink(worktree / target.relative_to(checkout), link)


def replace_path(files: Iterable[Path], old: Path, new: Path) -> None:
    """Replace a folder's path in those of the files that are small and hold text."""
    pattern = re.compile(re.escape(os.fsencode(old)) + rb"(?![\w.-])")
    for file in files:
        if file.is_file() and not file.is_symlink() and file.stat().st_size <= _MAX_REWRITTEN_BYTES:
            content = file.read_bytes()
            if b"\0" not in content and pattern.search(content):
                file.chmod(file.stat().st_mode | 0o200)
                file.write_bytes(pattern.sub(lambda _: os.fsencode(new), content))
