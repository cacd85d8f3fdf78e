"""examples/ci/record.sh around the real Claude Code."""

import json
import time
from pathlib import Path

import pytest
from otlp_receiver import Receiver
from real_sessions import USAGE, bash, subagent
from rig import Model, claude
from story import Story

pytestmark = pytest.mark.clients

SCRIPT = Path(__file__).parents[2] / "examples/ci/record.sh"


def test_only_the_job_is_exported_and_pushed_and_it_keeps_its_output_and_status(home):
    Story(live=False, at=time.time() - 60).prompt().reply().write(home.path / ".claude")
    helper = {"Count them": [bash("echo two")]}
    model = Model([bash("echo zqprivate"), subagent("Count them")], helper, usage=USAGE)
    receiver = Receiver()
    client = claude.command("Look at zqprivate", [], "claude-sonnet-4-5", claude.ALLOWED_TOOLS)
    job = ["sh", "-c", '"$@"; exit 7', "job", *client]
    env = claude.environment(model) | {"RECORD_OTLP": receiver.url}

    done = home.with_model(model, SCRIPT, *job, env=env, pages=receiver, check=False)

    assert (done.returncode, "failed" in done.stderr) == (7, False), done.stderr
    cost = json.loads(done.stdout)["total_cost_usd"]
    table, page = (home.project / "ctx-stats-report" / n for n in ("sessions.jsonl", "report.html"))
    row = json.loads(table.read_text())
    assert (row["requests"], row["tool_calls"], row["recorded_live"]) == (5, 3, True)
    assert row["cost_usd"] == pytest.approx(cost)
    assert receiver.total("ctx_stats.cost_usd") == pytest.approx(cost)
    assert [line for line in receiver.tree() if "chat" not in line] == [
        "session",
        "  invoke_agent claude-code",
        "    execute_tool Bash",
        "    execute_tool Agent",
        "      invoke_agent general-purpose",
        "        execute_tool Bash",
    ]
    assert b"zqprivate" not in b"".join([table.read_bytes(), page.read_bytes(), *receiver.bodies])
    assert not home.paths.lease.exists()
