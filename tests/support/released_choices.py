"""What a user has chosen with a release, as it stored that. As a script, it makes such a home:

    .venv/bin/python tests/support/released_choices.py tests/promises/choices/N

Do that once for each release that changes one of these files.
"""

import json
import shutil
import sys
from pathlib import Path
from unittest import mock

import msgspec
from ctxstats.bench.fixing import check
from ctxstats.events.moments import Moment
from ctxstats.signals.plugin_measurement import Delay, PluginMeasurement
from guarding import pretend_client
from recording import QuickHome, imported
from story import Story

USERS_SETTINGS = '{\n\t"model": "opus",\n\t"env": { }\n}\n'
NEW_MODEL = "claude-of-the-example"

_MAKERS_HOME = Path("/tmp/ctx-stats-release")
_STATE = ("fixes", "guard", "prices", "projects", "registered", "scope")
_PLACES = {f"{name}.json": f".local/share/ctx-stats/{name}.json" for name in _STATE} | {
    "settings.json": ".claude/settings.json",
    "settings.local.json": "project/.claude/settings.local.json",
}


def restore(folder, home):
    """Put the files in their places, with this home's path for the maker's."""
    pretend_client(home)
    home.paths.create()
    for name, place in _PLACES.items():
        (file := home.path / place).parent.mkdir(exist_ok=True)
        file.write_text((folder / name).read_text().replace(str(_MAKERS_HOME), str(home.path)))


def import_sessions(home):
    """Import a session of each project, and one of a model that only the price list has."""
    stories = [Story(live=False, cwd=f"/code/{name}") for name in ("shop", "shop-fix", "api")]
    stories[0].model = NEW_MODEL
    imported(home, *(story.prompt().reply(input=1_000, output=0) for story in stories))


def _choose(home):
    pretend_client(home)
    import_sessions(home)
    (home.path / ".claude/settings.json").write_text(USERS_SETTINGS)
    home.run("projects", "join", "shop", "shop-fix")
    home.run("projects", "rename", "api", "billing")
    prices = {"input_mtok": 7, "output_mtok": 35}
    model = {"id": NEW_MODEL, "match": {"equals": NEW_MODEL}, "prices": prices}
    provider = {"id": "anthropic", "name": "Anthropic", "api_pattern": "x", "models": [model]}
    provider["model_match"] = {"contains": "claude"}
    (home.project / "list.json").write_text(json.dumps([provider]))
    home.run("prices", "update", "--from", "list.json")
    home.run("fix", "apply", "compact-at:120k", "--yes", "--no-check")
    home.run("fix", "undo", "compact-at:120k", "--yes")
    home.run("fix", "apply", "cache:1h", "--yes", "--no-check")
    with (
        mock.patch.object(check, "check", return_value=check.Effect("A made-up finding.", 40)),
        mock.patch("ctxstats.cli.fix.apply.predict", return_value=_PREDICTED),
    ):
        home.run("fix", "apply", "model:haiku", "--user", "--yes")
    home.run("install", "--project")
    home.run("guard", "enable", "--max-cost", 20, "--max-subagents", 10)
    home.run("guard", "enable", "--max-cost", 5, "--warn-tokens", 0, "--project")


_PREDICTED = {"share": 0.25, "low": 0.2, "high": 0.3}
_MEASURED = PluginMeasurement(
    name="terse",
    version="1.0",
    revision="a1",
    at=1_800_000_000,
    client_version="2.1.358",
    tokens_per_request=1_600,
    deferred_tokens=900,
    call_tokens={"Bash": 30},
    injected_tokens=dict.fromkeys(Moment, 10),
    delays={Moment.START: Delay(200, 190, 210)},
    server_start_ms=300,
    call_delays={"Bash": Delay(90, 85, 95)},
    delay_per_call=Delay(90, 85, 95),
    problem="These figures are made up.",
)


def _make(folder):
    folder.mkdir(parents=True)
    _MAKERS_HOME.mkdir()
    try:
        with QuickHome(_MAKERS_HOME) as home:
            _choose(home)
            for name, place in _PLACES.items():
                shutil.copyfile(home.path / place, folder / name)
            (folder / "measurement.json").write_bytes(msgspec.json.encode(_MEASURED) + b"\n")
    finally:
        shutil.rmtree(_MAKERS_HOME)


if __name__ == "__main__":
    _make(Path(sys.argv[1]).absolute())
