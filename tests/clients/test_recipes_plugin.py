"""The real Claude Code validates and loads the plugin that `advise` generates."""

import json
import re
import subprocess

import pytest
from ctxstats.events.measures import estimate_tokens
from real_sessions import bash, subagent
from recording import ask, imported
from rig import FULL_CONTEXT, Model, packages, say, step

pytestmark = pytest.mark.clients


def reminders_with(text, body):
    """Wherever they are: after a compaction, the client puts them inside a tool's result."""
    escaped = re.findall("<system-reminder>.*?</system-reminder>", json.dumps(body["messages"]))
    return [each for each in (json.loads(f'"{e}"') for e in escaped) if text in each]


def test_every_context_gets_the_recipes_once_at_their_stated_cost(quick, history):
    imported(quick, history.metered().prompt().bash("pytest", "abc\n" * 9_000).reply())
    folder = quick.path / "my recipes"
    answer = ask(quick, "advise", "--plugin", folder)
    plugin = answer["plugin"]

    validate = [packages.CLAUDE.bin / "claude", "plugin", "validate", "--strict", folder]
    checked = subprocess.run(validate, env=quick.env, capture_output=True, text=True, timeout=120)
    assert checked.returncode == 0, checked.stdout + checked.stderr

    script = [subagent("Count"), bash("true", usage=FULL_CONTEXT)]
    model = Model(script, subagents={"Count": [step(say("3"))]})
    quick.with_model(Model(), "sh", "-c", answer["install_command"])
    quick.claude(model, "Say hello")

    assert model.bodies("compact")
    main = model.bodies()
    for body in (main[0], model.bodies("subagent")[0], main[-1]):
        [added] = reminders_with(plugin["text"], body)
        assert estimate_tokens(added) == pytest.approx(plugin["tokens"], abs=1)

    quick.run("import")
    [bill] = ask(quick, "plugins")["plugins"]
    assert (bill["kind"], bill["name"]) == ("plugin", "ctx-stats-recipes")
    assert bill["injected_tokens"] == pytest.approx(3 * estimate_tokens(plugin["text"]), rel=0.3)
