"""record.sh, run as the client runs it: its command line, given to a shell."""

import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from ctxstats.core import spool_limit
from ctxstats.core.paths import Paths
from ctxstats.hooks.install import script_files

PAYLOAD = b'{"hook_event_name":"Stop","text":"caf\xc3\xa9 \\n $HOME `id` %s"}'
OTHER_SHELLS = {"bash": "--posix", "busybox": "sh"}
SHELLS = [["/bin/sh"]]
SHELLS += [[found, how] for name, how in OTHER_SHELLS.items() if (found := shutil.which(name))]
LARGE = b"x" * 300_000


class Hook:
    """An installed script whose daemon only notes that it was launched."""

    def __init__(self, folder: Path, shell: list[str]):
        self.shell = shell
        self.paths = Paths(folder / 'o\'dd "$HOME" `é` \\ * @spool@', folder)
        self.paths.create()
        self.log = folder / "launches"
        self.log.touch()
        note = 'echo "$PATH" >>"$0"; echo noise; echo noise >&2; exit 3'
        script_files.install_recorder(self.paths, ["/bin/sh", "-c", note, str(self.log)])

    def start(self, before="", env=None):
        return subprocess.Popen(
            [*self.shell, "-c", before + script_files.hook_command(self.paths)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=env or {"PATH": "/nowhere"},
        )

    def fire(self, payload=PAYLOAD, **options):
        with self.start(**options) as process:
            # Not `communicate`, which hides a closed pipe. Some clients report one as an error.
            process.stdin.write(payload)
            process.stdin.close()
            assert (process.stdout.read(), process.wait()) == (b"", 0)

    def limit(self, name, value):
        text = self.paths.hook_script.read_text()
        self.paths.hook_script.write_text(re.sub(rf"(?m)^{name}=.*", f"{name}={value}", text))

    def dropped(self):
        return self.paths.dropped.stat().st_size or 1

    def lease(self, pid, seconds_ahead):
        self.paths.lease.write_text(f"{pid}\n")
        os.utime(self.paths.lease, (time.time() + seconds_ahead,) * 2)

    def stamp(self, seconds_ago):
        self.paths.launch_stamp.write_text(f"{int(time.time()) - seconds_ago}\n")

    def spooled(self):
        return sorted(file.read_bytes() for file in self.paths.spool.glob("*.json"))

    def launches(self):
        return self.log.read_text().splitlines()


@pytest.fixture(params=SHELLS, ids=lambda shell: Path(shell[0]).name)
def hook(request, tmp_path):
    return Hook(tmp_path, request.param)


def test_the_payload_is_spooled_in_a_private_file(hook):
    hook.lease(os.getpid(), 30)
    hook.fire(before="umask 0; ")
    assert hook.spooled() == [PAYLOAD]
    assert [file.stat().st_mode & 0o777 for file in hook.paths.spool.iterdir()] == [0o600]
    assert hook.launches() == []


def test_a_large_payload_arrives_whole(hook):
    hook.fire(b"x" * 3_000_000)
    assert [len(payload) for payload in hook.spooled()] == [3_000_000]


def test_a_reused_pid_overwrites_nothing(hook):
    earlier = 'echo a >"$S/$$-0.json"; echo b >"$S/$$-1.json"; '
    hook.fire(b"c", before=earlier, env={"S": str(hook.paths.spool)})
    assert hook.spooled() == [b"a\n", b"b\n", b"c"]


def test_the_environment_does_not_matter(hook):
    hook.fire(env={"SHELLOPTS": "errexit:nounset:noglob", "IFS": "0", "lost": "1"})
    assert hook.spooled() == [PAYLOAD]
    assert len(hook.launches()) == 1


def test_it_is_silent_without_its_script(hook):
    hook.paths.hook_script.unlink()
    hook.fire(b"")
    assert (hook.spooled(), hook.launches()) == ([], [])


def test_a_deleted_spool_is_made_again(hook):
    hook.paths.spool.rmdir()
    hook.fire(before="umask 0; ")
    assert (hook.spooled(), hook.paths.spool.stat().st_mode & 0o777) == ([PAYLOAD], 0o700)


def test_a_hook_that_is_overtaken_by_uninstall_makes_no_spool(hook):
    hook.paths.spool.rmdir()
    hook.limit("script", "/nowhere/record.sh")
    hook.fire(LARGE)
    assert (hook.paths.spool.exists(), hook.paths.dropped.exists()) == (False, False)


def test_an_event_is_counted_if_the_spool_is_not_ours(hook):
    hook.paths.spool.rmdir()
    # Nobody but root can give a folder away, and `/` is another user's to anybody else.
    if os.geteuid() == 0:
        hook.paths.spool.mkdir()
        os.chown(hook.paths.spool, 12345, -1)
    else:
        hook.paths.spool.symlink_to("/")
    hook.fire(LARGE)
    hook.fire()
    assert (hook.spooled(), hook.dropped(), hook.launches()) == ([], 2, [])


def test_it_is_silent_when_the_spool_takes_no_file(hook):
    hook.paths.spool.rmdir()
    hook.paths.spool.touch()
    hook.fire(LARGE)
    assert (hook.launches(), hook.dropped()) == ([], 1)


@pytest.mark.parametrize("lease_seconds", [30, -30])
def test_a_payload_that_does_not_fit_is_dropped_and_counted(hook, lease_seconds):
    hook.lease(os.getpid(), lease_seconds)
    hook.limit("max_event_blocks", 1)
    hook.fire(LARGE)
    hook.fire()
    assert (hook.spooled(), hook.dropped()) == ([PAYLOAD], 1)


def test_with_no_lease_it_launches_the_daemon_with_the_clients_path(hook):
    hook.fire()
    assert (hook.spooled(), hook.launches()) == ([PAYLOAD], ["/nowhere"])


def test_an_expired_lease_is_not_trusted_even_if_its_pid_exists(hook):
    hook.lease(os.getpid(), -5)
    hook.fire()
    assert len(hook.launches()) == 1


def test_a_killed_daemon_is_launched_again_before_its_lease_ends(hook):
    with subprocess.Popen(["/bin/sh", "-c", ":"]) as ended:
        hook.lease(ended.pid, 30)
    hook.fire()
    assert len(hook.launches()) == 1


@pytest.mark.parametrize(("seconds_ago", "launches"), [(5, 0), (61, 1), (-3600, 1)])
def test_a_daemon_that_fails_is_tried_once_a_minute(hook, seconds_ago, launches):
    hook.stamp(seconds_ago)
    hook.fire()
    hook.fire()
    assert (len(hook.spooled()), len(hook.launches())) == (2, launches)


@pytest.mark.parametrize("content", ["", "soon\n", "089\n"])
def test_a_damaged_stamp_does_not_block_the_launch(hook, content):
    hook.paths.launch_stamp.write_text(content)
    hook.fire()
    assert len(hook.launches()) == 1


@pytest.mark.parametrize("tried_before", [False, True])
def test_twenty_hooks_at_once_launch_one_daemon(hook, tried_before):
    if tried_before:
        hook.stamp(120)
    processes = [hook.start() for _ in range(20)]
    for process in processes:
        process.stdin.write(PAYLOAD)
        process.stdin.close()
    for process in processes:
        with process:
            assert (process.stdout.read(), process.wait()) == (b"", 0)
    assert (hook.spooled(), len(hook.launches())) == ([PAYLOAD] * 20, 1)


def test_with_no_daemon_the_hook_finds_the_spool_full_and_then_with_room(hook):
    hook.limit("max_spool_kb", 100)
    hook.fire()
    hook.stamp(61)
    hook.fire(LARGE)
    hook.fire(b"dropped too")
    hook.stamp(61)
    hook.fire(b"again")
    assert (hook.spooled(), hook.dropped()) == ([b"again", PAYLOAD], 2)


def test_beside_a_daemon_the_hook_takes_its_word_that_the_spool_is_full(hook):
    hook.lease(os.getpid(), 30)
    spool_limit.mark_full(hook.paths, True)
    hook.fire(LARGE)
    spool_limit.mark_full(hook.paths, False)
    hook.fire()
    assert (hook.spooled(), hook.dropped()) == ([PAYLOAD], 1)


def test_the_hook_and_the_daemon_have_one_limit():
    text = (Path(script_files.__file__).parents[1] / "scripts/record.sh").read_text()
    assert f"max_spool_kb={spool_limit.MAX_BYTES // 1024}\n" in text


def test_the_command_line_is_short():
    command = script_files.hook_command(Paths(Path("/data"), Path("/data")))
    assert command == 'f=/data/record.sh; [ ! -r "$f" ] || . "$f"'


@pytest.mark.parametrize(
    ("command", "ours"),
    [
        ('f=/moved/record.sh; [ ! -r "$f" ] || . "$f"', True),
        ("""f='/a b/record.sh'; [ ! -r "$f" ] || . "$f\"""", True),
        ("sh ~/.local/share/ctx-stats/record.sh", True),
        ('"$HOME/.local/share/ctx-stats/record.sh"', True),
        ("sh ~/bin/record.sh", False),
        ("ctx-stats emit", False),
        ("notify-send done; sh ~/.local/share/ctx-stats/record.sh", False),
    ],
)
def test_our_hooks_are_known_by_their_command(command, ours):
    assert script_files.is_recorder_hook(command) is ours
