"""In the real Claude Code, our tools do nothing that it refuses to its own."""

import pytest
from benching import write
from real_sessions import WAIT_FOR_SERVERS, bash
from rig import Model, claude, step, tool

pytestmark = pytest.mark.clients

NO_BASH = "---\nname: reviewer\ndescription: Reviews\ndisallowedTools: Bash\n---\nReview.\n"
NO_BASH_SKILL = "---\ndescription: Audits\ndisallowed-tools: Bash\n---\nAudit.\n"


def execute(code):
    return step(tool("mcp__ctx__ctx_execute", code=code))


def results(home, model, *args, prompt="Go"):
    home.run("runtime", "enable", "tools")
    allowed = f"{claude.ALLOWED_TOOLS} Skill mcp__ctx"
    home.claude(model, prompt, *args, allow=allowed, env=WAIT_FOR_SERVERS)
    return model.results()


def test_no_read_outside_the_project_where_the_client_blocks_it(quick):
    (outside := quick.path / "diary.txt").write_text("marzipan")
    (quick.project / "notes.txt").write_text("nougat")
    blocking = {"permissions": {"blockReadsOutsideWorkingDirectories": True}}
    write(quick, ".claude/settings.json", blocking)
    reads = [step(tool("mcp__ctx__ctx_read", target=name)) for name in (str(outside), "notes.txt")]
    model = Model([bash(f"cat {outside}"), execute(f"cat {outside}"), *reads])

    _, executed, _, inside = answers = results(quick, model)

    assert "marzipan" not in "".join(answers)
    assert f"blockReadsOutsideWorkingDirectories` in {quick.path}/.claude/settings.json" in executed
    assert inside == "1\tnougat"


def test_no_command_under_an_agent_without_bash(quick):
    write(quick, "project/.claude/agents/reviewer.md", NO_BASH)

    own, ours = results(quick, Model([bash("touch a"), execute("touch b")]), "--agent", "reviewer")

    assert "No such tool available: Bash" in own and not list(quick.project.glob("[ab]"))
    assert "`disallowedTools` of the agent `reviewer`" in ours
    assert "reviewer.md) names Bash" in " ".join(quick.json("runtime", "status")["degraded"])


def test_a_command_runs_until_a_subagent_or_a_skill_gives_up_bash(quick):
    write(quick, "project/.claude/agents/reviewer.md", NO_BASH)
    write(quick, "project/.claude/skills/audit/SKILL.md", NO_BASH_SKILL)
    review = {"description": "Review", "prompt": "Look it over", "subagent_type": "reviewer"}
    script = [
        step(tool("Bash", command="true", run_in_background=True)),
        execute("say=touch; $say first"),
        step(tool("Agent", **review, run_in_background=False)),
        execute("touch second"),
        step(tool("Skill", skill="audit")),
        execute("touch skill"),
    ]
    model = Model(script, subagents={"Look it over": [execute("touch subagent")]})

    answers = results(quick, model, "--disallowedTools", "Bash(run_in_background:true)")

    assert "Bash with run_in_background:true has been denied" in answers[0]
    assert sorted(file.name for file in quick.project.glob("[!.]*")) == ["first", "second"]
    assert "the agent `reviewer`" in answers[2] and "the skill `audit`" in answers[-1]
