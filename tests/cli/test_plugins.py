"""`plugins NAME`, and the inventory's use in `compare`."""

import pytest
from known_plugins import Plugin
from recording import ask, imported
from story import START, Story

DAY = 86_400


def live(home, monkeypatch, day, *plugins, wait_ms=0):
    """Record a session of that day, as if its start had been read at once."""
    monkeypatch.setattr("ctxstats.daemon.ingest.inventories._FRESH_SECONDS", float("inf"))
    skills = home.path / ".claude/skills"
    skills.mkdir(parents=True, exist_ok=True)
    for link in skills.iterdir():
        link.unlink()
    for each in plugins:
        (skills / each.name).symlink_to(each.folder)
    story = Story(at=START + day * DAY, cwd=home.project).hook("SessionStart", source="startup")
    story.prompt().bash("ls", wait_ms=wait_ms).read("a.py").reply().spool(home)
    ask(home, "sessions")
    return story


@pytest.fixture
def guard(quick):
    return Plugin(quick.path, "guard").hook("PreToolUse", "check.sh", "Bash").skill("audit", "A.")


def test_one_plugins_bill_has_its_trend_tools_sessions_and_contents(quick, monkeypatch, guard):
    live(quick, monkeypatch, 0, guard, wait_ms=100)
    guard.write(".claude-plugin/plugin.json", '{"name": "guard", "version": "2.0"}')
    slower = live(quick, monkeypatch, 1, guard, wait_ms=500)

    answer = ask(quick, "plugins", "Guard@anywhere")

    [row] = answer["plugins"]
    assert (row["version"], row["sessions"], row["delay_per_call_ms"]) == ("2.0", 2, 300)
    assert [
        (day["start"], day["version"], day["delay_per_call_ms"]) for day in answer["trend"]
    ] == [
        ("2026-03-02", "1.0.0", 100),
        ("2026-03-03", "2.0", 500),
    ]
    assert [(each["tool"], each["count"]) for each in answer["by_tool"]] == [("Bash", 2)]
    assert (answer["costliest"][0]["session"], answer["contents"]["skills"]) == (
        slower.id,
        ["audit"],
    )
    screen = quick.run("plugins", "gua").stdout
    assert all(
        part in screen for part in ("~300 ms a call", "check.sh", "2026-03-03", slower.id[:8])
    )


def test_an_unknown_name_is_refused_with_the_known_ones(quick, monkeypatch, guard):
    live(quick, monkeypatch, 0, guard)
    done = quick.run("plugins", "other", check=False)
    assert done.returncode == 1 and "'other'" in done.stderr and "guard" in done.stderr


def test_a_silent_plugin_splits_the_sessions_that_have_an_inventory(quick, monkeypatch, guard):
    live(quick, monkeypatch, 0, guard)
    live(quick, monkeypatch, 1)
    imported(quick, Story(live=False, cwd=quick.project).prompt().reply())

    answer = ask(quick, "compare", "--plugin", "guard")

    assert [cohort["sessions"] for cohort in answer["cohorts"].values()] == [1, 1]
    assert answer["left_out"] == {"no_inventory": 1}


def test_history_joins_the_plugin_once_an_inventory_names_its_skills_and_hook(quick, monkeypatch):
    command = "${CLAUDE_PLUGIN_ROOT}/start.sh"
    with_skill, without = (Story(live=False, at=START - DAY) for _ in range(2))
    with_skill.attach("skill_listing", content="- guard:audit: Audits it")
    for story in (with_skill, without):
        story.ran_hook(command, 200, "SessionStart").prompt().reply(input=9_000)
    imported(quick, with_skill, without)
    live(quick, monkeypatch, 0, Plugin(quick.path, "guard").hook("SessionStart", command))

    rows = {row["name"]: row for row in ask(quick, "plugins")["plugins"]}

    assert {name: (row["sessions"], row["hook_ms"]) for name, row in rows.items()} == {
        "guard": (2, 200),
        command: (1, 200),
    }


def test_a_slow_hook_is_on_the_screen_although_dearer_rows_would_fill_it(quick):
    story = Story(live=False).offer(*(f"mcp__server{n}__get" for n in range(12)))
    story.prompt().bash("ls").ran_hook("slow.sh", 9_000, "Stop").reply(input=9_000)
    imported(quick, story)
    assert "slow.sh (hook)" in quick.run("plugins").stdout


def test_a_kind_chooses_between_two_of_one_name(quick):
    imported(quick, Story(live=False).offer("mcp__bee__get", "mcp__plugin_bee_hive__get").reply())
    assert "plugins mcp_server:bee" in quick.run("plugins", "bee").stdout
    assert ask(quick, "plugins", "mcp_server:bee")["plugins"][0]["kind"] == "mcp_server"


def test_a_fork_pays_for_the_injection_that_it_inherits(quick, monkeypatch):
    notes = Plugin(quick.path, "notes").hook("UserPromptSubmit", "note.sh")
    parent = live(quick, monkeypatch, 0, notes)
    parent.prompt().inject("word " * 1_000, "UserPromptSubmit").reply(input=9_000).spool(quick)
    alone = ask(quick, "plugins")["plugins"][0]["cost_usd"]
    parent.fork().hook("SessionStart", source="fork").prompt().reply(input=9_100).spool(quick)
    assert ask(quick, "plugins")["plugins"][0]["cost_usd"] == pytest.approx(2 * alone, rel=0.05)
