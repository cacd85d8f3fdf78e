"""Another user of the machine can read nothing of ours, and can't reach or pose as a socket."""

import os
import stat
import subprocess
import tempfile
from pathlib import Path

import pytest
from recording import QuickHome, configure, eventually, totals

NOBODY = 65534
LONG = ("it's a $long home " * 8).strip()
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can be another user")


@pytest.fixture
def home():
    """Open to all, as homes are on many systems, and too long for a socket."""
    mask = os.umask(0)
    with tempfile.TemporaryDirectory() as folder, QuickHome(Path(folder, LONG)) as made:
        os.chmod(folder, 0o755)
        yield made
        if made.paths.socket.parent.is_symlink():
            made.paths.socket.parent.unlink()
    os.umask(mask)


def as_nobody(script, *files):
    command = ["/bin/sh", "-c", script, "sh", *files]
    options = {"user": NOBODY, "group": NOBODY, "extra_groups": [], "cwd": "/", "env": {}}
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, **options).stdout.splitlines()


def test_under_umask_0_all_that_we_write_is_private(home, story):
    configure(home, '[summaries]\nfolder = "~/notes/sessions"')
    theirs = set(home.path.rglob("*"))
    home.run("install", "--statusline")
    home.run("install", "--mcp", "--project")
    home.run("runtime", "enable")
    home.run("emit", input='{"plugin": "p", "type": "error", "session_id": "s1"}')
    story.prompt().reply().end().spool(home)
    assert totals(home, "requests") == 1
    assert eventually(home.paths.runtime_socket.exists)

    sockets = home.paths.socket.parent
    assert not sockets.is_relative_to(home.path)
    found = [*home.path.rglob("*"), sockets, *sockets.iterdir()]
    ours = [each for each in found if each not in theirs and "projects" not in each.parts]
    names = {"store.db-wal", "daemon.log", f"{story.id}.md", ".claude.json"}
    assert names | {"scope.json", "answer.sock"} <= {each.name for each in ours}
    assert [each for each in ours if each.exists() and each.stat().st_mode & 0o077] == []
    if os.geteuid() == 0:
        reached = as_nobody(
            'for f; do [ -r "$f" ] || [ -w "$f" ] && echo "$f"; done', home.path, *ours
        )
        assert reached == [str(home.path)]
    home.run("daemon", "stop")


@pytest.mark.parametrize("planted", ["link", pytest.param("folder", marks=needs_root)])
def test_a_socket_folder_that_was_planted_is_refused(home, story, planted):
    home.paths.create()
    folder = home.paths.socket.parent
    if planted == "link":
        folder.symlink_to(home.project)
    else:
        as_nobody('mkdir -m 777 "$1" && : >"$1/daemon.sock"', folder)

    assert "another user" in home.run("daemon", "start", check=False).stderr
    assert "shorter path" in home.run("doctor", "--json", check=False).stdout
    assert stat.S_IMODE(folder.stat().st_mode) == 0o777
    story.prompt().reply().spool(home)
    assert totals(home, "requests") == 1
