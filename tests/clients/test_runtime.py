"""Our own runtime in the real Claude Code: what the model is sent, and what the recorder reads."""

import json
import re
from functools import partial
from pathlib import Path

import pytest
from benching import furnish, hook, job, run_jobs, write
from ctxstats.runtime.terse import INSTRUCTION
from real_sessions import USAGE, WAIT_FOR_SERVERS, bash, settled, with_loaded_coin
from recording import ask, configure, eventually, files_holding
from rig import FULL_CONTEXT, Model, Pages, claude, say, step, tool

pytestmark = pytest.mark.clients

ERROR = "src/cart.c:88:5: error: conflicting types for 'total'"
CONSTRAINT = "Never touch the migrations folder, and keep prices in cents."
ALLOWED = f"{claude.ALLOWED_TOOLS} mcp__ctx"
# A busy machine must not turn an answer into a time-out.
PATIENT = "[runtime]\npatience_ms = 8000\n"
RULES = """
[rules.no-rm]
action = "block"
command = "rm"

[rules.no-wget]
action = "substitute"
command = "wget"
say = "Use ctx_fetch."
"""


def ours(name, /, **arguments):
    return tool(f"mcp__ctx__ctx_{name}", **arguments)


def write_build(folder):
    """`make` there prints 600 lines, of which the 301st is an error, and exits with 0."""
    lines = [f"Compiling src/module_{n}.c -> build/module_{n}.o" for n in range(600)]
    lines[300] = ERROR
    (folder / "bin").mkdir(exist_ok=True)
    log = folder.parent / "build.log"
    log.write_text("\n".join(lines) + "\n")
    (folder / "bin/make").write_text(f"#!/bin/sh\ncat '{log}'\n")
    (folder / "bin/make").chmod(0o755)
    return "\n".join(lines)


def once_logged(home):
    """A real model takes longer to reply than the client does to write its log."""
    logs = partial(home.path.glob, ".claude/projects/*/*.jsonl")

    def wait(_):
        assert eventually(lambda: any(b"api-request-shape" in log.read_bytes() for log in logs()))

    return wait


def sent(request):
    return json.dumps(request["messages"])


# Ten raw calls: five in the shell, the subagent and its two, and two more in the shell. Eight go
# to our tools. Three are blocked: `touch` in both ways, and `rm`.
SECTION_7 = {
    "runtime.hook_availability": True,
    "runtime.degraded_mode_active": False,
    "runtime.tool_interception_rate": (10, 10),
    "runtime.ctx_substitution_rate": (1, 10),
    "runtime.blocked_command_rate": (3, 18),
    "runtime.ctx_execute_adoption_rate": (2, 8),
    "runtime.search_hit_rate": (2, 3),
    "runtime.bm25_reuse_rate": (2, 3),
    "runtime.fetch_cache_hit_rate": (1, 2),
    "runtime.compaction_event_count": 1,
    "runtime.snapshot_created": True,
    "runtime.restore_success": True,
    "runtime.mcp_server_latency_ms": {"n": 7},
}


def test_a_whole_session(home):
    log = write_build(home.project)
    pages = Pages({"/guide": "<h1>Guide</h1><p>Rounding follows the banker's rule.</p>"})
    configure(home, f'{PATIENT}fetch_private_hosts = ["127.0.0.1:{pages.port}"]')
    home.run("runtime", "enable")
    # Registered twice over, it must still answer once.
    home.run("runtime", "enable", "--project")
    home.paths.routing_rules.write_text(RULES)
    fetch = step(ours("fetch", url=f"{pages.url}/guide"))
    delegation = {"description": "Help", "prompt": "Build it", "subagent_type": "builder"}
    script = [
        bash("bin/make"),
        step(ours("read", target="ctx:1", lines="149-151")),
        bash("touch pushed"),
        step(ours("execute", code="cd . && touch pushed")),
        bash("rm bin/make"),
        bash("wget --version"),
        bash("wget --version; true"),
        fetch,
        fetch,
        step(ours("search", query="banker rounding")),
        step(ours("search", query="zebra")),
        step(tool("Agent", **delegation, run_in_background=False)),
        bash("echo full", usage=FULL_CONTEXT),
        step(ours("execute", code="echo 42")),
        step(ours("search", query="conflicting types")),
        bash("python3 -m unittest"),
        step(say("Done.")),
    ]
    building = [bash("bin/make"), bash("wget --version; true"), step(say("Built."))]
    model = Model(script, subagents={"Build it": building}, usage=USAGE)
    builder = {"builder": {"description": "Builds", "prompt": "You build.", "tools": ["Bash"]}}
    options = ["--disallowedTools", "Bash(touch:*)", "--agents", json.dumps(builder)]

    result = home.claude(
        model, f"Fix it. {CONSTRAINT}", *options, allow=ALLOWED, pages=pages, env=WAIT_FOR_SERVERS
    )

    assert result["stderr"] == ""
    digest, rest, denied, denied_too, blocked, redirected, retried, *later = model.results()
    assert ERROR in digest and "ctx:1" in digest and len(digest) < len(log) / 5
    assert "module_149.o" in rest and "module_149.o" not in digest
    assert "denied" in denied and "Bash(touch:*)" in denied_too
    assert not (home.project / "pushed").exists()
    assert "ctx-stats blocked:" in blocked and (home.project / "bin/make").exists()
    assert "ctx-stats redirected: Use ctx_fetch." in redirected and "ctx-stats" not in retried
    assert pages.fetched == ["/guide"]
    # The subagent has none of our tools, so it gets neither a handle nor a redirect.
    assert log in later and "ctx-stats" not in sent(model.bodies("subagent")[-1])

    first, after_compaction = model.bodies()[0], model.bodies()[13]
    assert "ctx-stats" not in sent(first)
    assert ERROR not in sent(after_compaction), "the context was not compacted"
    [restore] = re.findall("<ctx-stats-restore>.*?</ctx-stats-restore>", sent(after_compaction))
    assert CONSTRAINT in restore and "ctx:1" in restore and len(restore) < 4 * 1_000

    assert settled(home, SECTION_7) == SECTION_7
    signals = home.json("show")["signals"]
    assert signals["runtime.ttfpa_post_compaction_ms"]["basis"] == "measured"
    verbosity = signals["runtime.verbosity_ratio"]
    assert 0 < verbosity["numerator"] < 20 < verbosity["denominator"]  # "Built." and "Done."
    assert signals["harness.plugin_error_rate"]["numerator"] == 0
    assert signals["harness.context_files_used_by_agent"]["value"] in (None, [])

    [bill] = [each for each in home.json("plugins")["plugins"] if each["kind"] == "plugin"]
    figures = ("name", "calls", "redirects", "search_hits", "fetch_hits", "errors")
    assert [bill[name] for name in figures] == ["ctx-stats-runtime", 8, 1, 2, 1, 0]

    assert files_holding(home, "module_149")
    home.run("store", "forget", result["session_id"])
    assert files_holding(home, "module_149") == files_holding(home, "banker") == []


def test_beside_context_mode_and_rtk_nothing_is_handled_twice(quick):
    log = write_build(quick.project)
    rewrite = {"updatedInput": {"command": "bin/rtk make"}, "hookEventName": "PreToolUse"}
    answer = json.dumps({"hookSpecificOutput": rewrite})
    (quick.project / "bin/rtk").write_text('#!/bin/sh\nexec "bin/$1"\n')
    (quick.project / "bin/rtk").chmod(0o755)
    (quick.project / "bin/mvnw").symlink_to("/bin/echo")
    rtk = f"grep -q bin/make && echo '{answer}' || : rtk"
    write(quick, ".claude/settings.json", hook("PreToolUse", rtk))
    configure(quick, PATIENT)
    quick.run("runtime", "enable")
    script = [bash("bin/make"), bash("bin/mvnw test"), bash("echo full", usage=FULL_CONTEXT)]
    model = Model([once_logged(quick), *script], usage=USAGE)

    quick.claude(model, CONSTRAINT, context_mode=True, allow=ALLOWED, env=WAIT_FOR_SERVERS)

    assert model.results()[0] == log
    assert "session_knowledge" in sent(model.bodies()[-1])
    assert not [body for body in model.bodies() if re.search("ctx-stats(-re| tip)", sent(body))]
    parts = ask(quick, "show")["signals"]["runtime.hook_availability"]["parts"]
    assert parts["context-mode"]["value"] is parts["ctx-stats-runtime"]["value"] is True


def test_without_its_server_it_does_what_it_can_and_says_so(quick):
    log = write_build(quick.project)
    configure(quick, PATIENT)
    quick.run("runtime", "enable")
    quick.run("runtime", "enable", "terse")
    script = [once_logged(quick), bash("bin/make"), bash("echo full", usage=FULL_CONTEXT)]
    model = Model(script, usage=USAGE)

    quick.claude(model, CONSTRAINT, "--strict-mcp-config", env={"ENABLE_TOOL_SEARCH": "false"})

    assert model.results()[0] == log
    first, *_, last = map(sent, model.bodies())
    assert first.count(INSTRUCTION) == last.count(INSTRUCTION) == 1
    assert CONSTRAINT in last
    expected = {"runtime.degraded_mode_active": True, "runtime.restore_success": True}
    assert settled(quick, expected) == expected
    assert "does not offer ctx_read" in json.dumps(quick.json("explain", "degraded_mode_active"))


def test_a_trial_turns_it_on_and_off(quick):
    log = write_build(quick.project)
    refused = quick.run("bench", "trial", "runtime", check=False)
    assert refused.returncode == 1 and "runtime enable" in refused.stderr
    configure(quick, PATIENT)
    quick.run("runtime", "enable")

    seen = {}
    for side in ("on", "off"):
        model = Model([bash("bin/make")])
        words = claude.command("Build", [], "claude-sonnet-4-5", ALLOWED)[1:]
        command = [*with_loaded_coin(side), "bench", "trial", "runtime", "--", *words]
        quick.with_model(model, *command, env=claude.environment(model) | WAIT_FOR_SERVERS)
        seen[side] = (model.results() == [log], "mcp__ctx__" in json.dumps(model.bodies()))

    assert seen == {"on": (False, True), "off": (True, False)}
    cohorts = ask(quick, "compare", "--trial", "runtime")["cohorts"].values()
    assert [(each["label"], each["sessions"]) for each in cohorts] == [("on", 1), ("off", 1)]


def test_a_benchmark_arm_has_it_with_nothing_installed(home):
    model = Model([bash("bin/make"), step(ours("read", target="ctx:1", lines="150"))])
    furnish(home, model)
    configure(home, PATIENT)
    env = {name: str(value) for name, value in WAIT_FOR_SERVERS.items()}
    arm = {"runtime": "context+plan+routing", "env": env}
    run = job(home, "ours", "claude", arm, allowed_tools=["Bash", "Read"], prompt="Run bin/make")
    write_build(Path(run["folder"]))

    outcome = run_jobs(home, model, run)["ours"]

    digest, rest = model.results()
    assert ERROR in digest and "module_149.o" not in digest and "module_149.o" in rest
    assert outcome["plugin_ran"] is True
    signals = outcome["reports"][0]["signals"]
    assert signals["runtime.hook_availability"]["value"] is True
    assert signals["config.plugin_scope"]["value"] == "context+plan+routing"
    assert "<ctx-stats-pack" in sent(model.bodies()[0])
    assert not home.paths.state.exists()
