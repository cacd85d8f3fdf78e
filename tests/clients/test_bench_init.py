"""From `bench init` to a verdict, with the real client and an installed plugin."""

import json
import re

import pytest
from benching import THEIRS, furnish, hook, write
from known_plugins import Plugin, install
from past_commits import Library
from rig import Model, Tokens, say, step, tool

pytestmark = pytest.mark.clients

REPEATS = 5
# It changes its own folder, and speaks only if it finds that fresh and has the user's option.
SCRIPT = 'mkdir "$(dirname "$0")/ran" && echo "SPEND-$CLAUDE_PLUGIN_OPTION_LEVEL"'


def test_an_installed_plugin_is_judged_on_a_past_commit(home):
    model, sizes = Model(), iter(range(4 * REPEATS))

    def work(body):
        text = json.dumps(body)
        size = 10_000 if "SPEND-LESS" in text else 20_000
        usage = Tokens(input=size + 50 * (next(sizes) % 3), output=100)
        if '"tool_result"' in text:
            return step(say("Done."), usage=usage)
        return step(tool("Bash", command="echo 'tax = 1' >> src/shop.py"), usage=usage)

    model.script = [work] * (4 * REPEATS)
    furnish(home, model)
    plugin = Plugin(home.path / "market", "saver").write("start.sh", SCRIPT)
    option = {"level": {"type": "string", "title": "Level", "description": "How much"}}
    plugin.write(".claude-plugin/plugin.json", json.dumps({"name": "saver", "userConfig": option}))
    install(home, plugin, entries={"saver": hook("SessionStart", f"sh {plugin.folder}/start.sh")})
    settings = json.loads((home.path / ".claude/settings.json").read_text())
    settings["pluginConfigs"] = {"saver@local": {"options": {"level": "LESS"}}}
    write(home, ".claude/settings.json", settings)
    library = Library(home.project)
    library.add("tax", "Add the tax\n\nSigned-off-by: Someone <a@b.c>")

    home.run("bench", "init", "--plugin", "saver", "--from-history", "1")
    suite = home.project / "bench.toml"
    suite.write_text(re.sub(r"repeats = \d+", f"repeats = {REPEATS}", suite.read_text()))
    command = (home.command, "bench", "run", suite, "--out", home.path / "results", "--json")
    arm = json.loads(home.with_model(model, *command, timeout=300).stdout)["arms"]["saver"]

    assert arm["verdict"] == "improved"
    assert arm["passed"] == arm["baseline_passed"] == arm["pairs"]
    assert arm["effect"]["change"] == pytest.approx(-0.48, abs=0.03)
    sent = json.dumps(model.bodies())
    assert "Add the tax" in sent
    assert not re.search(f"Someone|ANSWER|{THEIRS}", sent)
    assert not (plugin.folder / "ran").exists()
