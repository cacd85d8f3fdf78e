"""A home with secrets that the first release stored in clear. As a script, run with that release's
Python and its tests/support, it writes tests/promises/leaky-store:

    PYTHONPATH=OLD/tests/support OLD/.venv/bin/python -P tests/support/leaky_home.py FOLDER
"""

import shutil
import sys
import time
from pathlib import Path

from ctxstats.core.config import Config
from ctxstats.runtime.storage import captures
from ctxstats.runtime.workspace import Workspace
from recording import QuickHome, ask, drop, files_holding
from story import Story

SESSION = "1ea41ea4-0000-4000-8000-000000000000"
PLACES = (
    *("prompt", "cut title", "command", "half redacted", "env file", "repeat", "error", "reply"),
    *("report", "tag", "sample", "hook", "capture", "note", "index", "log"),
)
SECRETS = {place: f"q7Zx{number:02}Kw9Vj2Rt5Yb8Nm" for number, place in enumerate(PLACES)}

_MAKERS_HOME = Path("/tmp/ctx-stats-release")


def runtime_database(home):
    return Workspace.at(home.project, home.paths, Config()).database


def _live_in(home):
    s = SECRETS
    story = Story(SESSION, cwd=home.project)
    story.prompt(f"{'Deploy the shop. ' * 6}ADMIN_PW={s['cut title']} and PASS={s['prompt']}")
    story.prompt(f"Given TOKEN_CI={s['prompt']} we go on. Never touch the ledger tables.")
    story.read(".env", f"1\tVENDOR={s['env file']}\n2\tDB_PASSWORD_STAGING={s['repeat']}\n")
    story.bash(f"DB_PASSWORD=ab;={s['half redacted']} make")
    story.ran_hook(f"notify --account-key {s['hook']}")
    for _ in range(4):
        failure = f"error: TOKEN_GITHUB={s['error']} was refused"
        story.bash(f"docker login -p {s['command']}", failure, exit_code=1)
    story.compact(summary="We deployed.").reply(f"I used {s['repeat']}. API key: {s['reply']}")
    story.report("error", note=f"API_KEYS={s['report']}")
    story.report("task", "annotate", tags={"ADMIN_PW": s["tag"]})
    story.end().spool(home)
    drop(home, f"no JSON, but PASSWORD_ADMIN={s['sample']}".encode())
    ask(home, "sessions")
    (home.project / "deploy.py").write_text(f"API_KEY_OPENAI = '{s['index']}'\n")
    home.run("pack", "deploy")
    home.run("runtime", "memory", "add", f"Staging takes ADMIN_PW={s['note']} to log in")
    with Workspace.at(home.project, home.paths, Config()).db() as db:
        printed = f"started\nTOKEN_GITHUB={s['capture']}\nsent {s['repeat']}\ndone"
        captures.save(db, SESSION, captures.CaptureKind.OUTPUT, "make", printed, time.time())
    with home.paths.log.open("a") as log:
        log.write(f"WARNING ValueError: PASS={s['log']}\n")


def _make(folder):
    _MAKERS_HOME.mkdir()
    try:
        with QuickHome(_MAKERS_HOME) as home:
            _live_in(home)
            assert [place for place in PLACES if not files_holding(home, SECRETS[place])] == []
            shutil.copytree(home.paths.summaries, folder / "summaries")
            shutil.copy(runtime_database(home), folder / "runtime.db")
            shutil.copy(home.paths.log, folder / "daemon.log")
            for file in home.paths.state.glob("store.db*"):
                if file.stat().st_size and not file.name.endswith("-shm"):
                    shutil.copy(file, folder)
    finally:
        shutil.rmtree(_MAKERS_HOME)


if __name__ == "__main__":
    _make(Path(sys.argv[1]).absolute())
