"""The table of what each shipped profile gives, against a session with and without that profile."""

import json
from pathlib import Path

import pytest
from ctxstats.core.config import Config
from ctxstats.events.profile import EXPERIMENT, Profiles
from ctxstats.settings.loading import Settings
from ctxstats.signals.catalogue import SIGNALS
from plugin_texts import CLAUDE_MEM, MEMORY_INDEX, snippets, symbols
from story import REDIRECT, RESTORE, Story

PAGE = Path(__file__).parents[2] / "docs/plugins.md"
SHIPPED = Profiles.load().by_name
FROM_ANY_PROFILE = (
    "config.plugin_scope",
    "harness.plugin_error_rate",
    "runtime.mcp_server_latency_ms",
)


def context_mode(story):
    story.with_context_mode().prompt().ctx("search", "## q\nfound").ctx("execute")
    story.ctx("fetch_and_index", "ok=1 cache=2 err=0").bash("curl a", denied=REDIRECT)
    story.compact(restore=RESTORE)


def runtime(story):
    story.inject("ctx-stats style: brief").prompt().call("mcp__ctx__ctx_search", {}, "tax.py")
    story.call("mcp__ctx__ctx_execute", {}).call("mcp__ctx__ctx_fetch", {}, "Cached a page")
    story.bash("curl a", denied="ctx-stats redirected: a").compact(restore="<ctx-stats-restore>")


def recipes(story):
    story.inject("Low-output recipes (ctx-stats)").prompt().compact()


def rtk(story):
    answer = {"updatedInput": {"command": "rtk ls"}, "permissionDecisionReason": "RTK auto-rewrite"}
    story.prompt().bash("ls").ran_hook(
        "rtk hook", stdout=json.dumps({"hookSpecificOutput": answer})
    )
    story.compact()


def claude_mem(story):
    story.inject(MEMORY_INDEX).prompt().call(f"{CLAUDE_MEM}search", {}, "Found 1 result(s)")
    story.call(f"{CLAUDE_MEM}smart_search", {}, "  function total (tax.py:3)\n")
    story.compact(restore=MEMORY_INDEX)


def serena(story):
    story.inject("activate it using Serena's activate_project tool").prompt()
    story.call("mcp__serena__find_symbol", {}, symbols("tax.py"))
    story.call("mcp__serena__read_memory", {"memory_name": "1"}, "See tax.py")
    story.call("mcp__serena__execute_shell_command", {"command": "ls"})
    story.bash("grep a", denied="Too many consecutive grep calls").compact()


def claude_context(story):
    story.prompt().call("mcp__claude-context__search_code", {}, snippets("tax.py:1-2")).compact()


def headroom(story):
    story.prompt().call("mcp__headroom__headroom_retrieve", {}, "{...}")
    story.call("mcp__headroom_memory__memory_search", {}, "1. [relevance=0.9] See tax.py").compact()


USES = {
    "context-mode": context_mode,
    "ctx-stats-runtime": runtime,
    "ctx-stats-recipes": recipes,
    "rtk": rtk,
    "claude-mem": claude_mem,
    "serena": serena,
    "claude-context": claude_context,
    "headroom": headroom,
}


def given_by(plugin):
    """The signals that get a value from the profile, or a part of its name, each with its mark."""
    story = Story()
    USES[plugin](story)
    lines = [{"path": "tax.py", "start_line": 1}]
    story.read("tax.py").reply().relevant(
        "tax.py", relevant_lines=lines, relevant_memory=["1"]
    ).end()
    with_it = story.analysis()
    others = Profiles(profile for name, profile in SHIPPED.items() if name != plugin)
    story.setup = Settings(Config(), others)
    without = story.analysis()
    given = {}
    for name, signal in SIGNALS.items():
        reading = with_it.read(signal)
        is_new = reading.value is not None and without.read(signal).value is None
        if (is_new or reading.part(plugin)) and name not in FROM_ANY_PROFILE:
            given[name.partition(".")[2]] = "~" if reading.basis == "estimated" else "✓"
    return given


def table():
    section = (
        PAGE.read_text().partition("## See what a shipped profile gives")[2].partition("\n## ")[0]
    )
    start = section.index("| signal |")
    lines = section[start:].partition("\n\n")[0].split("\n")
    head, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    return {
        plugin: {
            name: row[column] for row in rows if row[column] for name in row[0].split("`")[1::2]
        }
        for column, plugin in enumerate(head)
        if column
    }


def test_every_shipped_plugin_has_a_column():
    assert table().keys() == SHIPPED.keys() - {EXPERIMENT}


@pytest.mark.parametrize("plugin", USES)
def test_a_column_lists_what_its_profile_gives_and_no_more(plugin):
    assert table()[plugin] == given_by(plugin)
