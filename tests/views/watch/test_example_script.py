"""The script that docs/daily-use.md links to, run against a real daemon."""

import os
import select
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from story import Story

SCRIPT = Path(__file__).parents[3] / "examples/scripts/failed-calls.sh"


@pytest.mark.skipif(not shutil.which("jq"), reason="The script needs jq.")
def test_it_prints_the_calls_that_fail_and_no_others(home):
    programs = (Path(home.command).parent, Path(shutil.which("jq")).parent)
    env = home.env | {"PATH": os.pathsep.join([*map(str, programs), home.env["PATH"]])}
    story = Story(at=time.time()).prompt()
    options = {"env": env, "stdout": subprocess.PIPE, "start_new_session": True}
    with subprocess.Popen(["/bin/sh", SCRIPT], **options) as script:
        try:
            # Calls from before the stream's first line are not printed, so fail until one is.
            for _ in range(60):
                story.bash("ls").bash("pytest -x", "1 failed", exit_code=1).spool(home)
                if select.select([script.stdout], [], [], 1)[0]:
                    break
        finally:
            os.killpg(script.pid, signal.SIGTERM)
        assert set(script.stdout.read().splitlines()) == {b"pytest -x"}
