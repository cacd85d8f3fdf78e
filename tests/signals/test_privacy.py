"""A provider's key that went to the model is named by its kind and its source."""

import pytest
from recording import ask, configure, files_holding, imported
from rollout import Rollout
from story import Story

KEY = "sk-ant-api03-" + "q7ZxKw9V" * 5
GITHUB = "ghp_" + "q7Zx" * 9


@pytest.mark.parametrize(
    ("happens", "place"),
    [
        (lambda s: s.prompt(f"Use {KEY}"), "a prompt"),
        (lambda s: s.read(".env", f"1\tA={KEY}"), "the result of `Read .env`"),
        (lambda s: s.bash("env", f"{'a ' * 9000}{KEY} {'b ' * 9000}"), "the result of `env`"),
        (lambda s: s.bash(f"x {KEY}"), "the agent's call `x [redacted:anthropic-key]`"),
        (lambda s: s.edit("a.py", output=f"3\tA = {KEY}"), "the result of `Edit a.py`"),
        (lambda s: s.inject(KEY, "UserPromptSubmit"), "a hook's text"),
        (lambda s: s.user(f"<bash-stdout>{KEY}</bash-stdout>"), "text that the client added"),
        (
            lambda s: s.attach(
                "instructions", files=[{"path": f"{s.cwd}/CLAUDE.md", "content": KEY}]
            ),
            "CLAUDE.md",
        ),
        (lambda s: s.attach("edited_text_file", filename=f"{s.cwd}/a.py", snippet=KEY), "a.py"),
    ],
)
def test_the_finding_names_the_kind_and_where_it_first_came_from(story, happens, place):
    happens(story.prompt()).reply(f"I saw {KEY}")
    [finding] = story.findings()
    assert finding.kind == "exposed_key"
    assert finding.summary.endswith(f"anthropic-key in {place}")
    assert story.value("privacy.exposed_keys") == ["anthropic-key"]


def test_it_comes_before_findings_about_cost(story):
    for _ in range(4):
        story.bash("pytest", f"{KEY} {GITHUB}", exit_code=1)
    assert [finding.kind for finding in story.findings()] == ["exposed_key", "failing_loop"]
    assert sorted(story.value("privacy.exposed_keys")) == ["anthropic-key", "github-token"]


def test_a_key_that_only_our_hook_saw_did_not_go_to_the_model(story):
    story.prompt().hook("UserPromptSubmit", prompt=f"Another hook blocked {KEY}").reply()
    assert story.value("privacy.exposed_keys") == []
    assert story.findings() == []


def test_with_no_log_it_is_unknown(story):
    assert "No log" in story.hook("Stop").reason("privacy.exposed_keys")


@pytest.mark.parametrize("keeps_text", ["true", "false"])
def test_no_screen_or_file_holds_the_value(quick, keeps_text):
    configure(quick, f"[store]\ntext = {keeps_text}")
    story = Story().prompt().read(".env", f"1\tA={KEY}").reply().end().spool(quick)
    shown = quick.run("show").stdout + quick.run("explain", "exposed_keys", story.id).stdout
    assert shown.count("anthropic-key in the result of `Read .env`") == 2
    assert "q7Zx" not in shown + quick.run("export", "--format", "jsonl", "--events").stdout
    assert files_holding(quick, "q7Zx") == []


def test_a_fork_does_not_raise_it_again(quick):
    parent = Story(live=False).prompt(f"Use {KEY}").reply()
    fork = parent.fork().prompt("Go on").reply()
    imported(quick, parent, fork)
    counts = [ask(quick, "show", s.id)["signals"]["privacy.exposed_keys"] for s in (parent, fork)]
    assert [count["value"] for count in counts] == [["anthropic-key"], []]


def test_in_codex(quick):
    Rollout().prompt("Look").shell("env", output=GITHUB).say("Seen.").write(
        quick.path / "rollout.jsonl"
    )
    quick.run("import", quick.path / "rollout.jsonl")
    [finding] = ask(quick, "show")["findings"]
    assert "github-token" in finding["summary"] and "`env`" in finding["summary"]


def test_a_shared_export_does_not_mention_it(quick):
    imported(quick, Story(live=False).prompt(f"Use {KEY}").reply())
    assert "exposed_key" in quick.run("export", "--format", "json").stdout
    assert "exposed_key" not in quick.run("export", "--format", "json", "--share").stdout
