"""The real Claude Code calls the server that `install --mcp` registered."""

import json
import subprocess

import pytest
from real_sessions import WAIT_FOR_SERVERS, bash
from rig import Model, step, tool

pytestmark = pytest.mark.clients


def ours(name, **arguments):
    return step(tool(f"mcp__ctx-stats__{name}", **arguments))


@pytest.mark.parametrize("scope", [[], ["--project"]], ids=["user", "project"])
def test_the_agent_asks_about_its_own_session(home, scope):
    # The client files a folder's servers under the top of its repository.
    subprocess.run(["git", "init", "-q", home.project], env=home.env, check=True)
    (folder := home.project / "src").mkdir()
    home.run("install", "--mcp", *scope, cwd=folder)
    script = [
        bash("echo marzipan"),
        ours("session_report"),
        ours("search_history", text="marzipan"),
    ]
    model = Model([*script, ours("session_report", session="nope")])

    result = home.claude(
        model, "Ask", allow="Bash mcp__ctx-stats", cwd=folder, env=WAIT_FOR_SERVERS
    )

    _, report, search, refusal = model.results()
    assert json.loads(report)["session"]["id"] == result["session_id"]
    assert "<quoted>echo marzipan</quoted>" in [
        hit["snippet"] for hit in json.loads(search)["hits"]
    ]
    assert "No session starts with 'nope'" in refusal
    assert "ListMcpResourcesTool" not in json.dumps(model.bodies()[0])

    home.run("uninstall")
    left = (home.path / ".claude.json").read_text()
    assert "ctxstats" not in left
    assert "firstStartTime" in json.loads(left)
