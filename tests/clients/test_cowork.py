"""The real client's output stream, kept as Cowork keeps it, beside the client's own transcript."""

import json
import shutil

import pytest
from cowork import Task
from recording import totals
from rig import claude
from rig.script import say, step, tool
from story import Story, as_jsonl

pytestmark = pytest.mark.clients

_RUN = (
    "claude -p --input-format stream-json --output-format stream-json --verbose "
    "--replay-user-messages --model claude-sonnet-4-5 --allowedTools 'Bash Agent' < prompt.json"
)


def test_the_stream_adds_nothing_to_the_transcript_and_stands_in_for_it(quick):
    task = Task(quick, Story())
    prompt = {"type": "user", "message": {"role": "user", "content": "Look around"}}
    (quick.project / "prompt.json").write_bytes(as_jsonl([prompt]))
    agent = tool("Agent", description="Look", prompt="SUBTASK", run_in_background=False)
    model = claude.Model(
        [step(say("Looking"), tool("Bash", command="ls")), step(agent), step(say("Done"))],
        subagents={"SUBTASK": [step(tool("Bash", command="pwd")), step(say("Here"))]},
    )
    env = claude.environment(model) | {"CLAUDE_CONFIG_DIR": task.folder / ".claude"}
    printed = quick.with_model(model, "/bin/sh", "-c", _RUN, env=env).stdout
    lines = [json.loads(line) | {"_audit_hmac": "00"} for line in printed.splitlines()]
    (task.folder / "audit.jsonl").write_bytes(as_jsonl(lines))
    [result] = [line for line in lines if line["type"] == "result"]

    answer = quick.json("import")
    assert (answer["sessions"], answer["skipped"]) == (1, [])
    assert totals(quick, "requests", "tool_calls") == (5, 3)
    assert totals(quick, "cost_usd") == pytest.approx(result["total_cost_usd"])

    shutil.rmtree(task.folder / ".claude")
    shutil.rmtree(quick.paths.state)
    quick.run("import")
    # The stream leaves out a subagent's last reply.
    assert totals(quick, "requests", "tool_calls") == (4, 3)
