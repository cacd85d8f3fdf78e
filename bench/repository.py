"""Copy the commit under test out of the user's repository, and check out worktrees of it."""

import os
import subprocess
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

from ..core.errors import UserError
from ..core.git import run_git

_BRANCH = "main"
_NAME, _EMAIL = "ctx-stats bench", "bench@ctx-stats.invalid"
# The user's hooks, filters and line-ending rules would make runs differ between machines.
_UNCONFIGURED = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
# The same files then give the same commit, which is how a resume knows them.
_FIXED_AUTHOR = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in {"NAME": _NAME, "EMAIL": _EMAIL, "DATE": "@946684800 +0000"}.items()
}
# These are set while a git hook runs.
_REPOSITORY_VARIABLES = (
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_NAMESPACE"),
    *("GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_PREFIX"),
)


class GitError(UserError):
    """A git command failed."""


def environment_without_git() -> dict[str, str]:
    """Return our environment without the variables that point git at the user's repository."""
    return {k: v for k, v in os.environ.items() if k not in _REPOSITORY_VARIABLES}


def git(
    folder: Path, *words: str | Path, env: Mapping[str, str] = _UNCONFIGURED, protocols: str = ""
) -> str:
    """Run git and return its output. It ignores the user's git config, unless `env` is given."""
    env = {**environment_without_git(), **env}
    try:
        return run_git(folder, *words, env=env, protocols=protocols).removesuffix("\n")
    except FileNotFoundError as error:
        raise UserError(f"Can't run git in {folder}. A benchmark needs it on the PATH.") from error
    except subprocess.CalledProcessError as error:
        message = " ".join(error.stderr.decode(errors="replace").split())
        raise GitError(f"git failed in {folder}: {message.removeprefix('fatal: ')}") from error


def repository_root(folder: Path) -> Path:
    if git(folder, "rev-parse", "--is-bare-repository", env={}) == "true":
        return folder
    return Path(git(folder, "rev-parse", "--show-toplevel", env={}))


def full_commit_id(repo: Path, commit: str) -> str:
    return git(repo, "rev-parse", "--verify", "--end-of-options", f"{commit}^{{commit}}", env={})


def files_at(repo: Path, commit: str, env: Mapping[str, str]) -> list[str]:
    return git(repo, "ls-tree", "-r", "-z", "--name-only", commit, env=env).split("\0")[:-1]


def patch_between(repo: Path, start: str, end: str, is_wanted: Callable[[str], bool]) -> str:
    """Return the changes to the wanted files, as a patch. A rename is a removal and an addition."""
    compare = ("diff-tree", "-r", "--no-renames", "--no-ext-diff", "--no-textconv", start, end)
    changed = git(repo, *compare, "-z", "--name-only", env={}).split("\0")[:-1]
    if not (names := list(filter(is_wanted, changed))):
        return ""
    return git(repo, *compare, "--patch", "--binary", "--", *names, env={}) + "\n"


def apply_patch(folder: Path, patch: str, *options: str) -> None:
    file = folder.parent / f"{folder.name}.patch"
    file.write_bytes(patch.encode(errors="surrogateescape"))
    try:
        git(folder, "apply", *options, file)
    finally:
        file.unlink()


def has_uncommitted_changes(repo: Path) -> bool:
    if not (repo / ".git").exists():
        return False
    # To look inside a submodule, git would obey the submodule's own config.
    options = ("--porcelain", "--untracked-files=no", "--ignore-submodules=dirty")
    return bool(git(repo, "status", *options, env=_without_filters(repo)))


def _without_filters(repo: Path) -> dict[str, str]:
    """Return variables that turn git's filters off. `-c` can't take a name that contains `=`."""
    keys = git(repo, "config", "--list", "--name-only", "-z", env={}).split("\0")
    given = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
    filters = [key for key in keys if key.startswith("filter.")]
    env = {"GIT_CONFIG_COUNT": str(given + len(filters))}
    for number, key in enumerate(filters, given):
        env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": ""}
    return env


class Clone:
    """A bare repository that holds one commit and its history, and nothing that came later."""

    def __init__(self, folder: Path, object_format: str = "sha1") -> None:
        self.folder = folder
        folder.mkdir()
        options = ("--template=", f"--initial-branch={_BRANCH}", f"--object-format={object_format}")
        git(folder, "init", "--quiet", "--bare", *options)

    @classmethod
    def of_commit(cls, repo: Path, commit: str, folder: Path, depth: int | None = None) -> "Clone":
        clone = cls(folder, "sha256" if len(commit) == 64 else "sha1")
        # A fetch sends only what the commit can reach. A local clone would link every object.
        options = ["--quiet", "--no-tags", "--update-shallow", "--no-write-fetch-head"]
        options += [f"--depth={depth}"] if depth else []
        settings = ("--git-dir=.", "-c", "protocol.version=2", "-c", "maintenance.auto=false")
        wanted = f"{commit}:refs/heads/{_BRANCH}"
        git(folder, *settings, "fetch", *options, repo, wanted, env={}, protocols="file")
        return clone

    @classmethod
    def of_files(cls, source: Path, folder: Path, without: Iterable[Path]) -> "Clone":
        """Commit a snapshot of a folder's files, except those at the paths in `without`."""
        clone = cls(folder)
        location = (f"--git-dir={folder}", f"--work-tree={source}")
        git(source, *location, "add", "--all")
        for path in map(Path.resolve, without):
            if path.is_relative_to(source.resolve()):
                name = path.relative_to(source.resolve())
                git(source, *location, "rm", "-rqf", "--cached", "--ignore-unmatch", "--", name)
        message = ("--quiet", "--allow-empty", "--message=Start")
        git(source, *location, "commit", *message, env=_UNCONFIGURED | _FIXED_AUTHOR)
        return clone

    @property
    def commit(self) -> str:
        return git(self.folder, "rev-parse", "HEAD")

    def files(self) -> list[str]:
        return files_at(self.folder, "HEAD", _UNCONFIGURED)

    def commit_patch(self, patch: str, message: str) -> None:
        git(self.folder, "read-tree", "HEAD")
        apply_patch(self.folder, patch, "--cached")
        words = ("commit-tree", "-p", "HEAD", "-m", message, git(self.folder, "write-tree"))
        commit = git(self.folder, *words, env=_UNCONFIGURED | _FIXED_AUTHOR)
        git(self.folder, "update-ref", "HEAD", commit)

    def warnings(self) -> Iterator[str]:
        files = self.files()
        if ".gitmodules" in files:
            yield "Submodules are not checked out. If a task needs them, fetch them in `setup`."
        if ".gitattributes" in files and "=lfs" in git(self.folder, "show", "HEAD:.gitattributes"):
            yield "Git LFS files stay pointers. If a task needs them, fetch them in `setup`."

    def check_out(self, folder: Path) -> None:
        """Check out into a new repository: linked worktrees would share branches and stash."""
        identity = (f"--config=user.name={_NAME}", f"--config=user.email={_EMAIL}")
        options = ("--quiet", "--shared", "--template=", *identity)
        git(self.folder, "clone", *options, self.folder, folder, protocols="file")
        git(folder, "remote", "remove", "origin")


def ignored_paths(worktree: Path, env: Mapping[str, str] = _UNCONFIGURED) -> set[str]:
    """Return the files and whole folders that git ignores, without trailing slashes."""
    options = ("--others", "--ignored", "--exclude-standard", "--directory", "-z")
    listed = git(worktree, "ls-files", *options, env=env)
    return {name.rstrip("/") for name in listed.split("\0") if name}
