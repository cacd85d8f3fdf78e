"""`bench trial` with the real Claude Code, and a plugin installed from a local marketplace."""

import json

import pytest
from real_sessions import with_loaded_coin
from rig import Model, claude
from rig.processes import run_client

pytestmark = pytest.mark.clients

PLUGIN_SAYS, USER_SAYS = "terse-is-on", "the-user-s-own-hook"


def saying(words):
    return {
        "hooks": {
            "UserPromptSubmit": [{"hooks": [{"type": "command", "command": f"echo {words}"}]}]
        }
    }


def install_plugin(home):
    market = home.path / "market"
    files = {
        ".claude-plugin/marketplace.json": {
            "name": "local",
            "owner": {"name": "tests"},
            "plugins": [{"name": "terse", "source": "./terse"}],
        },
        "terse/.claude-plugin/plugin.json": {"name": "terse"},
        "terse/hooks/hooks.json": saying(PLUGIN_SAYS),
    }
    for name, content in files.items():
        (market / name).parent.mkdir(parents=True, exist_ok=True)
        (market / name).write_text(json.dumps(content))
    for words in (["marketplace", "add", market], ["install", "terse@local"]):
        done = run_client(["claude", "plugin", *words], [], home.env, home.project, 120)
        assert done.returncode == 0, done


def trial(home, coin, *words, prompt="Go"):
    """The client's result, and what the hooks added to this run's prompt."""
    model = Model()
    client_words = claude.command(prompt, words, "claude-sonnet-4-5", "Read")[1:]
    command = [*with_loaded_coin(coin), "bench", "trial", "terse", "--", *client_words]
    done = run_client(command, [model], home.env | claude.environment(model), home.project, 120)
    assert done.returncode == 0, done
    sent = json.dumps([request.body["messages"] for request in model.requests[-1:]])
    return json.loads(done.stdout)["session_id"], sent, done.stderr


def test_sessions_keep_the_side_that_the_coin_gave_them(home):
    install_plugin(home)
    own = home.project / "own.json"
    own.write_text(json.dumps(saying(USER_SAYS)), encoding="utf-16")

    off, sent, stderr = trial(home, "off", "--settings", own)
    assert (PLUGIN_SAYS in sent, USER_SAYS in sent) == (False, True)
    assert not {"on", "off"} & set(stderr.split())
    same, sent, _ = trial(home, "on", "--continue")
    assert (same, PLUGIN_SAYS in sent) == (off, False)
    fork, sent, _ = trial(home, "on", "--resume", off, "--fork-session")
    assert (fork != off, PLUGIN_SAYS in sent) == (True, False)
    on, sent, _ = trial(home, "on")
    assert PLUGIN_SAYS in sent

    home.run("import")
    answer = home.json("compare", "--trial", "terse")
    sides = [(c["label"], c["sessions"], c["units"]) for c in answer["cohorts"].values()]
    assert (sides, answer["left_out"]) == ([("on", 1, 1), ("off", 2, 1)], {})
    assert home.json("show", on)["tags"]["trial_side"] == "on"
