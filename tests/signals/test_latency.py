MCP = "runtime.mcp_server_latency_ms"
WAIT = "runtime.call_wait_ms"
HOOKS = "runtime.hook_latency_ms"


def test_mcp_latency_is_the_clients_duration_per_server_and_tool(story):
    for ms in (10, 20, 30):
        story.call("mcp__db__query", {}, ms=ms, wait_ms=500)
    story.call("mcp__web__get", {}, ms=400).bash("sleep 9", ms=9_000)
    reading = story.reading(MCP)
    assert (reading.value, reading.basis) == (
        {"p50": 20, "p95": 400, "max": 400, "n": 4},
        "measured",
    )
    assert reading.part("db").part("query").value == {"p50": 20, "p95": 30, "max": 30, "n": 3}


def test_history_estimates_mcp_latency_from_timestamps(history):
    reading = history.call("mcp__db__query", {}, ms=250).reading(MCP)
    assert (reading.value["p50"], reading.basis) == (250, "estimated")


def test_a_refused_mcp_call_has_no_round_trip(story):
    story.call("mcp__db__query", {}, refused="The user doesn't want to proceed")
    assert story.reason(MCP) == "No MCP call ran."


def test_a_wait_leaves_out_the_call_and_permission_prompts_are_timed_apart(story):
    story.bash("ls", ms=900, wait_ms=40).bash("git push", asks=True, wait_ms=7_000)
    story.bash("git push", wait_ms=60)
    assert story.value(WAIT) == {"p50": 40, "p95": 60, "max": 60, "n": 2}
    assert story.reading(WAIT).part("permission").value["max"] == 7_000


def test_only_a_live_recording_has_waits(history):
    assert "timed live" in history.bash("ls").reason(WAIT)


def test_hooks_are_timed_by_command_the_slowest_in_total_first(story):
    story.bash("ls").ran_hook("quick.sh", 5).ran_hook("slow.sh", 100).ran_hook("slow.sh", 300)
    assert story.value(HOOKS) == [
        {"command": "slow.sh", "n": 2, "p50": 100, "p95": 300, "total": 400},
        {"command": "quick.sh", "n": 1, "p50": 5, "p95": 5, "total": 5},
    ]


def test_a_stop_hook_is_timed_once_by_its_line_and_the_summary(story):
    story.bash("ls").ran_hook("loud.sh", 80, hook="Stop")
    infos = [{"command": "loud.sh", "durationMs": 80}, {"command": "silent.sh", "durationMs": 9}]
    story.line("system", subtype="stop_hook_summary", toolUseID=story.last_call, hookInfos=infos)
    assert [(row["command"], row["n"]) for row in story.value(HOOKS)] == [
        ("loud.sh", 1),
        ("silent.sh", 1),
    ]


def test_silent_hooks_have_no_latency(story):
    assert "no hook" in story.bash("ls").reason(HOOKS)
