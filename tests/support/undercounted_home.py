"""Logs that the first release read wrongly. As a script, run with that release's Python and its
tests/support, it writes them and the store that it made of them to tests/promises/undercounted:

    PYTHONPATH=OLD/tests/support OLD/.venv/bin/python -P tests/support/undercounted_home.py FOLDER
"""

import shutil
import sys
from pathlib import Path

from recording import QuickHome, totals
from rollout import Rollout
from story import Story, usage

SEARCHED, PLAIN, AGREED, LONG = (f"0000000{n}-0000-4000-8000-000000000000" for n in range(1, 5))

_MAKERS_HOME = Path("/tmp/ctx-stats-release")


def _write_logs(folder):
    searched = Story(SEARCHED, live=False)
    searched.user("<command-name>/fix</command-name>\n<command-args>the rates</command-args>")
    searched.call("WebSearch", {"query": "vat"}, tokens=usage(input=100_000, output=0))
    searched.logs[""][-1]["toolUseResult"] = {"results": [], "searchCount": 3}
    searched.user(
        "Another Claude session sent a message:\n<teammate-message>zebra</teammate-message>"
    )
    plain = Story(PLAIN, live=False).prompt().reply()
    agreed = Story(AGREED, live=False).prompt().reply().line("cost-state", totalCostUSD=0.00045)
    for story in (searched, plain, agreed):
        story.write(folder)

    turn = Rollout(LONG).prompt("Go").say("An okapi.")
    for _ in range(140):
        turn.item("reasoning", summary=[]).call("exec_command", {"cmd": "ls"}).output("ok").bill()
    (folder / "sessions").mkdir()
    turn.write(folder / "sessions/rollout-long.jsonl")


def _make(folder):
    _MAKERS_HOME.mkdir()
    try:
        with QuickHome(_MAKERS_HOME) as home:
            _write_logs(folder / "logs")
            home.run("import", shutil.copytree(folder / "logs", home.path / "logs"))
            assert totals(home, "requests") < 143
            shutil.copy(home.paths.database, folder)
    finally:
        shutil.rmtree(_MAKERS_HOME)


if __name__ == "__main__":
    _make(Path(sys.argv[1]).absolute())
