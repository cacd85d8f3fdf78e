import os
import signal
import subprocess
import sys

import pytest
from ctxstats.core.processes import run_in_group
from recording import eventually

# Leaves a process in a session of its own, as an agent's shell does, and then waits.
_LEAVE_ONE = """
import os, pathlib, subprocess, sys, time
left = subprocess.Popen(["sleep", "600"], start_new_session=True)
pathlib.Path("draft").write_text(f"{os.getpid()} {left.pid}")
os.rename("draft", "pids")
time.sleep(float(sys.argv[1]))
"""


def leave_one(seconds):
    return [sys.executable, "-ISc", _LEAVE_ONE, str(seconds)]


def living(folder):
    pids = (folder / "pids").read_text().split()
    listing = ["ps", "-o", "state=", "-p", ",".join(pids)]
    states = subprocess.run(listing, capture_output=True, text=True).stdout.split()
    return [state for state in states if not state.startswith("Z")]


def test_a_command_gets_its_input_as_data_and_gives_its_status(tmp_path):
    text = "$(touch made) `touch made` é\n" * 10_000
    done = run_in_group(["sh", "-c", "cat; echo bad >&2; exit 3"], tmp_path, None, 60, stdin=text)
    assert (done.exit_status, done.timed_out, done.output) == (3, False, text + "bad\n")


@pytest.mark.parametrize(
    ("command", "status"), [(["no-such-program"], 127), (["sh", "-c", "kill -9 $$"], 137)]
)
def test_a_status_is_as_a_shell_gives_it(tmp_path, command, status):
    assert run_in_group(command, tmp_path, None, 60).exit_status == status


def test_a_time_out_is_told_from_an_exit(tmp_path):
    done = run_in_group(["sleep", "600"], tmp_path, None, 0.05)
    assert (done.exit_status, done.timed_out) == (None, True)


def test_giving_up_ends_other_process_groups_too(tmp_path):
    done = run_in_group(leave_one(600), tmp_path, None, 60, should_stop=(tmp_path / "pids").exists)
    assert (done.exit_status, done.timed_out, living(tmp_path)) == (None, False, [])


def test_a_normal_exit_leaves_nothing_behind(tmp_path):
    # Only Linux hands us orphans. Elsewhere one must have been seen while its parent lived.
    done = run_in_group(leave_one(0 if sys.platform == "linux" else 3), tmp_path, None, 60)
    assert (done.exit_status, living(tmp_path)) == (0, [])


def test_a_command_that_ignores_the_request_to_end_is_killed(tmp_path):
    command = ["sh", "-c", "trap '' TERM; echo $$ > draft; mv draft pids; sleep 600"]
    run_in_group(command, tmp_path, None, 60, should_stop=(tmp_path / "pids").exists)
    assert living(tmp_path) == []


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_nothing_outlives_its_runner(tmp_path, ending):
    program = (
        "import signal, sys; signal.signal(signal.SIGINT, signal.default_int_handler);"
        "from ctxstats.core.processes import run_in_group;"
        "run_in_group(sys.argv[1:], '.', None, 600)"
    )
    command = [sys.executable, "-c", program, *leave_one(600)]
    options = {"cwd": tmp_path, "stderr": subprocess.DEVNULL, "start_new_session": True}
    with subprocess.Popen(command, **options) as runner:
        try:
            assert eventually((tmp_path / "pids").exists)
            assert len(living(tmp_path)) == 2
        finally:
            os.killpg(runner.pid, ending)
    assert eventually(lambda: not living(tmp_path))
