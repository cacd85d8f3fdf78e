"""The throw-away home in which a plugin is weighed: its project, environment and plugin's copy."""

import os
import shutil
import signal
import stat
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ...core.git import run_git
from ...core.paths import absolute_folders

MAX_PLUGIN_BYTES = 1_000_000_000
MAX_PLUGIN_FILES = 100_000

_KEPT = ("LANG", "LC_ALL", "LC_CTYPE", "TZ", "SHELL", "USER", "LOGNAME", "LD_LIBRARY_PATH")
# A version manager's shim on the PATH looks below HOME for the program that it stands for.
_TOOL_FOLDERS = {
    "ASDF_DIR": ".asdf",
    "ASDF_DATA_DIR": ".asdf",
    "MISE_DATA_DIR": ".local/share/mise",
    "MISE_CONFIG_DIR": ".config/mise",
    "NODENV_ROOT": ".nodenv",
    "NVM_DIR": ".nvm",
    "PROTO_HOME": ".proto",
    "PYENV_ROOT": ".pyenv",
    "RBENV_ROOT": ".rbenv",
    "RUSTUP_HOME": ".rustup",
    "UV_PYTHON_INSTALL_DIR": ".local/share/uv/python",
    "VOLTA_HOME": ".volta",
}
_DATE = "2025-01-01T00:00:00Z"
_VERSION_FILES = (".tool-versions", ".node-version", ".nvmrc", ".python-version")


class CopyError(Exception):
    """A plugin can't be copied. The message is worded to follow the plugin's name."""


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """Yield a private folder for homes, and delete it afterwards, also on SIGTERM or SIGHUP."""
    fatal = [s for s in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(s) == signal.SIG_DFL]
    for each in fatal:
        signal.signal(each, signal.default_int_handler)
    scratch = Path(tempfile.mkdtemp(prefix="ctx-stats-", dir=parent)).resolve()
    try:
        yield scratch
    finally:
        remove(scratch)
        for each in fatal:
            signal.signal(each, signal.SIG_DFL)


def make_home(home: Path, project: Path | None = None) -> Path:
    """Make a home and a small repository, by default in it, and return the repository."""
    project = project or home / "project"
    for folder in (project, home / "tmp", home / ".claude"):
        folder.mkdir(parents=True, exist_ok=True)
    (project / "README.md").write_text("A small project.\n")
    for name in _VERSION_FILES:
        if os.path.isfile(theirs := Path.home() / name):
            with suppress(OSError):
                shutil.copyfile(theirs, home / name)
    # Many hooks ask git. The session also works without it.
    with suppress(OSError, subprocess.SubprocessError):
        author = ("-c", "user.name=ctx-stats", "-c", "user.email=ctx-stats@localhost")
        # The commit's hash is in each request, so it is the same in every home.
        env = environment(home) | dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), _DATE)
        for words in (("init",), ("add", "."), (*author, "commit", "-m", "Begin")):
            run_git(project, *words, env=env, timeout=10)
    return project


def environment(home: Path) -> dict[str, str]:
    """Return an environment with none of the user's keys, in which their programs still start."""
    usual = {name: Path.home() / folder for name, folder in _TOOL_FOLDERS.items()}
    return {
        **{name: str(folder) for name, folder in usual.items() if os.path.isdir(folder)},
        **{name: os.environ[name] for name in (*_KEPT, *_TOOL_FOLDERS) if name in os.environ},
        "PATH": os.pathsep.join(absolute_folders(os.get_exec_path())),
        "HOME": str(home),
        "TMPDIR": str(home / "tmp"),
        "CLAUDE_CODE_TMPDIR": str(home / "tmp"),
    }


def remove(folder: Path) -> None:
    """Delete a folder, even if a plugin has left parts of it read-only."""
    shutil.rmtree(folder, ignore_errors=True)
    for parent, folders, _ in os.walk(folder):
        for inner in (os.path.join(parent, name) for name in folders):
            if not os.path.islink(inner):
                with suppress(OSError):
                    os.chmod(inner, stat.S_IRWXU)
    shutil.rmtree(folder, ignore_errors=True)


def copy_plugin(folder: Path, copy: Path, scratch: Path) -> None:
    """Copy a plugin, so that what it writes to its own folder is thrown away too.

    What a link leads to is copied as well, unless it is a program. `scratch` is left out, should
    the plugin's folder hold it.
    """
    try:
        _Copier(scratch).copy_tree(folder.resolve(), copy)
    except OSError as error:
        raise CopyError(f"can't be copied: {error.filename}: {error.strerror}") from error
    except RecursionError as error:
        raise CopyError("can't be copied: its folders are nested too deeply") from error


class _Copier:
    def __init__(self, left_out: Path) -> None:
        self._left_out = left_out
        self._trees: dict[Path, Path] = {}
        """The copy of the plugin's folder, and of each folder outside it that a link leads to."""
        self._bytes = self._files = 0

    def copy_tree(self, source: Path, target: Path) -> None:
        self._trees[source] = target
        self._copy(source, target)

    def _copy(self, source: Path, target: Path) -> None:
        status = source.lstat()
        self._count(status.st_size)
        if stat.S_ISLNK(status.st_mode):
            self._copy_link(source, target)
        elif stat.S_ISREG(status.st_mode):
            shutil.copy2(source, target)  # With its times, so that compiled caches stay valid.
            target.chmod(status.st_mode & 0o777 | stat.S_IWUSR)
        elif stat.S_ISDIR(status.st_mode) and source != self._left_out:
            target.mkdir(parents=True)
            for name in set(os.listdir(source)) - {".git"}:
                self._copy(source / name, target / name)

    def _copy_link(self, link: Path, target: Path) -> None:
        real = Path(os.path.realpath(link))
        if tree := next((each for each in (real, *real.parents) if each in self._trees), None):
            inside = self._trees[tree] / real.relative_to(tree)
            target.symlink_to(os.path.relpath(inside, target.parent))
        elif os.path.isdir(real):
            self.copy_tree(real, target)
        elif os.path.isfile(real) and os.access(real, os.X_OK):
            target.symlink_to(real)  # Such as a virtual environment's Python, which can't move.
        elif os.path.isfile(real):
            self._copy(real, target)

    def _count(self, size: int) -> None:
        self._bytes, self._files = self._bytes + size, self._files + 1
        if self._bytes > MAX_PLUGIN_BYTES or self._files > MAX_PLUGIN_FILES:
            limit = f"{MAX_PLUGIN_BYTES / 1e6:,.0f} MB and {MAX_PLUGIN_FILES:,} files"
            raise CopyError(f"is too large to copy: the limit is {limit}")
