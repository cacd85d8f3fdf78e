"""Where our files are."""

import os
import stat
import zlib
from collections.abc import Iterable
from pathlib import Path

from .errors import UserError
from .install_info import HOOK_SCRIPT, own_folders, xdg

# sockaddr_un holds 104 bytes on macOS and 108 on Linux, the final NUL included.
_MAX_SOCKET_PATH_BYTES = 100

DAMAGED_STORES = "damaged-????????-??????.db"  # Kept in the state folder by `store rebuild`.
SETTINGS_BACKUPS = "settings*-????????.json"  # In `Paths.backups`.
RECOVERY_FILES = ("store.db*", "working-copy.db*", f"{DAMAGED_STORES}*")  # In `Paths.recovering`.


class Paths:
    """The files of one installation. It is no Struct, since light commands don't load msgspec."""

    def __init__(self, state: Path, config_dir: Path) -> None:
        self.state = state
        self.config_dir = config_dir
        self.config = config_dir / "config.toml"
        self.profiles = config_dir / "profiles"
        self.routing_rules = config_dir / "routing.toml"
        self.database = state / "store.db"
        self.recovering = state / "recovering"  # Where `store rebuild` works on a damaged store.
        self.project_choices = state / "projects.json"  # What `ctx-stats projects` has set.
        self.spool = state / "spool"
        self.spool_full = state / "spool.full"  # See spool_limit.py.
        self.dropped = state / "dropped"  # Grows by a byte for each event that a hook drops.
        self.trial_settings = state / "trial-settings"  # Copies of `bench trial --settings` files.
        self.runtime = state / "runtime"
        self.summaries = state / "summaries"
        self.opened_page = state / "ctx-stats-page.html"  # The page that `--open` showed last.
        self.log = state / "daemon.log"
        self.lock = state / "writer.lock"
        self.lease = state / "lease"  # The daemon's pid, dated ahead for a hook to test with `-nt`.
        # Left by a hook that launches the daemon, and removed once the daemon runs well.
        self.launch_stamp = state / "launched"
        self.scope = state / "scope.json"  # Which projects are recorded.
        self.registered = state / "registered.json"  # The settings files that we changed.
        self.fixes = state / "fixes.json"  # What `fix apply` changed, and how to undo it.
        self.fixes_lock = state / "fixes.lock"
        self.backups = state / "backups"  # Version 0.1's copies of settings, deleted when found.
        self.hook_script = state / HOOK_SCRIPT
        self.status_script = state / "statusline.sh"
        self.status_program = state / "statusline.py"
        self.runtime_switches = state / "runtime.json"
        self.runtime_script = state / "answer.sh"
        self.runtime_program = state / "ask.pyc"
        self.guard = state / "guard"  # What the guard keeps about each session.
        self.guard_caps = state / "guard.json"
        self.guard_script = state / "guard.sh"
        self.guard_program = self.guard / "ask.pyc"
        self.guard_failed = self.guard / "failed"  # When its hook last got no answer.
        self.team = state / "team"
        self.team_ledger = self.team / "sent.db"
        # Exists from `store forget` until every server has its tombstones.
        self.team_tombstones_pending = self.team / "tombstones-owed"
        self.best_change = state / "best-change.json"  # What the overview last worked out.
        self.sent_alerts = state / "alerts.json"

    @classmethod
    def from_environment(cls, *, default: bool = False) -> "Paths":
        """Return the paths in use. With `default`, those that apply without CTX_STATS_HOME."""
        return cls(*map(Path, own_folders(default=default)))

    @property
    def socket(self) -> Path:
        """The daemon's socket: in the state folder or, if that path is too long, in /tmp."""
        beside = self.state / "daemon.sock"
        if len(os.fsencode(beside)) <= _MAX_SOCKET_PATH_BYTES:
            return beside
        # Not TMPDIR: the daemon and each caller must agree, whatever their environments.
        name = zlib.crc32(os.fsencode(self.state.resolve()))
        return Path(f"/tmp/ctx-stats-{os.getuid()}-{name:08x}/daemon.sock")

    @property
    def runtime_socket(self) -> Path:
        """The runtime's socket. Its name is no longer than the daemon's, so it fits too."""
        return self.socket.with_name("answer.sock")

    @property
    def guard_socket(self) -> Path:
        return self.socket.with_name("guard.sock")

    def create(self) -> None:
        """Make the state folder and the spool, readable by their owner alone."""
        make_private_folder(self.state)
        make_private_folder(self.spool)

    def create_socket_folder(self) -> None:
        """Make the socket's folder. Raise if someone else has taken its name in /tmp first."""
        folder = self.socket.parent
        if not os.path.lexists(folder):
            make_private_folder(folder)
        if not self.socket_folder_is_ours():
            raise UserError(
                f"{folder}, the folder for the daemon's socket, is a link or another user's.",
                "Have it removed, or set CTX_STATS_HOME to a folder with a shorter path.",
            )
        make_private_folder(folder)

    def socket_folder_is_ours(self) -> bool:
        folder = self.socket.parent
        try:
            found = folder.stat() if folder == self.state else folder.lstat()
        except OSError:
            return False
        return stat.S_ISDIR(found.st_mode) and found.st_uid == os.geteuid()


def make_folders(folder: Path) -> None:
    """Make the folder and any missing parent private, so that no one can swap our files."""
    if not folder.parent.exists():
        make_folders(folder.parent)
    folder.mkdir(mode=0o700, exist_ok=True)


def make_private_folder(folder: Path) -> None:
    """Make sure that the folder exists, and is ours and private. Raises UserError."""
    try:
        make_folders(folder)
        found = folder.stat()
        if found.st_uid != os.geteuid():
            raise UserError(
                f"{folder} belongs to another user (uid {found.st_uid}).",
                "Take it back with chown, or set CTX_STATS_HOME to a folder of your own.",
            )
        if found.st_mode & 0o077:
            folder.chmod(0o700)
    except OSError as error:
        raise UserError(
            f"Can't make {folder}: {error.strerror}.", "Set CTX_STATS_HOME to a writable folder."
        ) from error


def absolute_folders(search_path: Iterable[str]) -> list[str]:
    """Return the absolute folders of a search path such as PATH.

    A relative one would find programs that the current project brought along.
    """
    return [folder for folder in search_path if os.path.isabs(folder)]


def absolute_path(text: str) -> Path:
    return Path(os.path.abspath(os.path.expanduser(text)))


def xdg_folder(variable: str, default: str) -> Path:
    return Path(xdg(variable, default))


def from_home(path: str) -> str:
    home = os.path.expanduser("~")
    return f"~{path.removeprefix(home)}" if path.startswith(f"{home}/") else path
