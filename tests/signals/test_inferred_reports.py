"""The packs, memories and handoffs that the shipped profiles read from other people's plugins."""

import json

import msgspec
import pytest
from ctxstats.core.config import Config, StoreSettings
from ctxstats.events.types import ToolsOffered
from ctxstats.sharing import public_names
from ctxstats.signals.catalogue import SIGNALS
from ctxstats.signals.declare import Analysis
from plugin_texts import CLAUDE_MEM, MEMORY_INDEX, observation, snippets, symbols, wrapped
from recording import ask, files_holding, imported
from rollout import Rollout, session_of
from story import Story

SELECTED, USED = "plugin.context_files_selected", "harness.context_files_used_by_agent"
PRECISION, REUSE = "derived.retrieval_precision", "plugin.prior_session_reuse"
HIT_RATE = "runtime.search_hit_rate"


@pytest.fixture
def story():
    return Story()


def search_code(story, answer, **options):
    return story.call("mcp__claude-context__search_code", {"query": "tax"}, answer, **options)


def recall(story, text, name="totals"):
    return story.call("mcp__serena__read_memory", {"memory_name": name}, wrapped(text))


def in_repl(story, code, answer):
    return story.call("mcp__serena__serena_repl", {"code": code}, wrapped(answer))


def test_search_results_are_a_pack_with_lines(story):
    search_code(story.prompt(), snippets("tax.py:1-2", "cart.py:4-9", codebase="/code/shop/src"))
    search_code(story, 'No results found for query: "vat"')
    search_code(story, "Your account has hit its collection limit.")
    lines = [{"path": "src/tax.py", "start_line": 2, "end_line": 3}]
    story.read("src/tax.py").read("README.md").relevant("src/tax.py", relevant_lines=lines)

    assert story.value(SELECTED) == ["src/cart.py", "src/tax.py"]
    for signal in ("derived.context_precision", "derived.context_noise_ratio"):
        assert (story.reading(signal).fraction, story.reading(signal).basis) == (
            (1, 2),
            "estimated",
        )
    assert story.reading("runtime.file_read_avoidance_ratio").fraction == (1, 3)
    assert story.reading(HIT_RATE).fraction == (1, 2)
    assert story.value("derived.first_tool_precision") == 1
    # It was not given to the agent to start with.
    assert story.value("harness.context_token_cost") == 0


def test_a_sent_pack_replaces_every_inferred_one(story):
    search_code(story, snippets("tax.py:1-2")).report("pack", files=[{"path": "cart.py"}])
    assert (story.value(SELECTED), story.reading(SELECTED).basis) == (["cart.py"], "reported")


@pytest.mark.parametrize(("sender", "items"), [("serena", 1), ("another", 2)])
def test_sent_memories_replace_only_that_plugins(story, sender, items):
    recall(story, "See tax.py").report("memory", sender, items=[{"id": "m", "files": ["a.py"]}])
    assert story.reading(PRECISION).denominator == items


def test_an_index_gives_memories_and_a_handoff(story):
    story.inject(MEMORY_INDEX).prompt().grep("cart_total").grep("resend_receipts").read(
        "src/tax.py"
    )

    assert story.reading(PRECISION).fraction == (1, 2)
    assert "1 item" in story.reading(PRECISION).reason
    assert story.value("plugin.repo_memory_hit_count") == 1
    assert story.reading(REUSE).fraction == (1, 2)
    assert "own report" in story.reason("plugin.stale_memory_hit_count")
    assert story.value("derived.retrieval_recall") is None
    recalled = story.relevant(relevant_memory=["1", "9"]).reading("derived.retrieval_recall")
    assert (recalled.fraction, recalled.basis) == ((1, 2), "estimated")


def test_a_fuller_view_of_a_memory_adds_its_files_and_counts_once(story):
    story.inject(MEMORY_INDEX).prompt()
    story.call(f"{CLAUDE_MEM}get_observations", {"ids": [3]}, observation(3, "sum.py"))
    assert story.reading(PRECISION).fraction == (0, 3)
    assert story.read("sum.py").reading(PRECISION).fraction == (1, 3)


def test_after_a_compaction_the_summary_is_a_restore_and_no_handoff(story):
    story.prompt().reply().compact(restore=MEMORY_INDEX).read("src/tax.py")
    assert story.value("runtime.restore_success") is True
    assert story.value(REUSE) is None


def test_a_memory_is_used_only_after_it_was_shown(story):
    recall(story.read("src/tax.py"), "Rates are in tax.py.")
    assert story.reading(PRECISION).fraction == (0, 1)
    assert story.read("src/tax.py").reading(PRECISION).fraction == (1, 1)


def test_memories_of_prose_alone_give_no_value(story):
    recall(story, "Be brief on GitHub, as https://example.com/style.md says.").reply()
    assert "identifier" in story.reason(PRECISION)
    assert "identifier" in story.reason("plugin.repo_memory_hit_count")


def test_serenas_repl_counts_as_the_tools_that_it_calls(story):
    in_repl(story, "s.lsp.find_symbol('total')", symbols("cart.py", "Makefile"))
    in_repl(story, "s.fs.search_for_pattern('sum')", json.dumps({"tax.py": ['"no.py": [']}))
    in_repl(story, "s.lsp.find_symbol('vat')", "[]")
    in_repl(story, "len(s.lsp.find_symbol('fee'))", "0")
    in_repl(story, "s.mem.read_memory('gone')", "FileNotFoundError: see a.py\n  line 1: s.mem")
    in_repl(story, "s.edit.replace_symbol_body('total', 'cart.py', body)\n'done'", "done")
    in_repl(story, "s.fs.read_file(name)", "x")
    in_repl(story, "s.fs.read_file('\\d", "SyntaxError: x\n  line 1: s")

    assert story.value(SELECTED) == ["Makefile", "cart.py", "tax.py"]
    assert story.value(USED) == ["cart.py"]
    assert story.reading(HIT_RATE).fraction == (2, 3)
    assert story.reading("derived.tool_error_rate").fraction == (2, 8)
    assert story.value(PRECISION) is None


def test_serena_without_its_hooks_is_not_degraded(story):
    story.offer("mcp__serena__find_symbol").prompt().bash("ls")
    assert story.value("runtime.degraded_mode_active") is False
    assert story.value("runtime.ctx_execute_adoption_rate") is None


def test_headroom_hits_when_it_still_has_the_original(story):
    for answer in ({"original_content": "x"}, {"error": "Entry expired"}, {"error": "No hash"}):
        story.call("mcp__headroom__headroom_retrieve", {"hash": "a"}, json.dumps(answer, indent=2))
    assert story.reading(HIT_RATE).fraction == (1, 2)
    assert story.value("runtime.bm25_reuse_rate") is None


@pytest.mark.parametrize("is_marked", [True, False])
def test_claude_mems_observer_is_its_helper(story, is_marked):
    mark = "[MESSAGE FROM NON-USER SOURCE - NOT USER INPUT]\n" * is_marked
    story.user(f"{mark}You are a Claude-Mem, a note taker.", isMeta=is_marked).reply()
    assert story.analysis().session.info.helper_of == "claude-mem"


@pytest.mark.parametrize(
    ("server", "tool", "plugin"),
    [
        ("plugin_claude-mem_mcp-search", "search", "claude-mem"),
        ("plugin_serena_serena", "find_symbol", "serena"),
        ("claude_context", "search_code", "claude-context"),
        ("headroom_memory", "memory_search", "headroom"),
        ("mcp-search", "search", ""),
        ("plugin_other_mcp-search", "search", ""),
        ("github", "search_code", ""),
        ("serena-hotels", "find_file", ""),
        ("notes", "read_memory", ""),
    ],
)
def test_a_common_name_claims_no_strangers_server(story, server, tool, plugin):
    name = f"mcp__{server}__{tool}"
    analysis = story.offer(name).call(name, {"query": "a", "path": "b"}).analysis()

    assert [call.input.plugin for call in analysis.calls] == [plugin]
    assert [offer.plugin for offer in analysis.session.all(ToolsOffered)] == [plugin]
    assert public_names.server(server) == (plugin or public_names.OTHER_SERVER)
    assert public_names.tool(name) == (tool if plugin else public_names.OTHER_MCP_TOOL)


def test_codex_is_read_alike():
    rollout = Rollout().prompt("Look").call("find_symbol", {}, namespace="mcp__serena")
    rollout.output(f"Wall time: 0.1 seconds\nOutput:\n{wrapped(symbols('cart.py'))}").bill()
    assert Analysis(session_of(rollout), 0).read(SIGNALS[SELECTED]).value == ["cart.py"]


def test_a_forks_copy_counts_only_for_its_parent(quick):
    parent = search_code(Story(live=False).prompt(), snippets("tax.py:1-2")).reply()
    fork = search_code(parent.fork().prompt(), snippets("cart.py:1-2")).reply()
    imported(quick, fork, parent)

    shown = [ask(quick, "show", each.id)["signals"][SELECTED]["value"] for each in (parent, fork)]

    assert shown == [["tax.py"], ["cart.py"]]


def test_no_secret_is_kept_whether_it_is_named_here_or_later(quick):
    here, later = "hunter_twoZq81x", "Tr0ub_adorZq9"
    story = Story().inject(MEMORY_INDEX.replace("send_receipt", later)).prompt()
    recall(story, f"Run it with DB_PASSWORD={here} set, or else use {later}.", name=later)
    story.end().spool(quick)
    quick.run("import")
    story.bash(f"PGPASSWORD={later} psql").end().spool(quick)
    quick.run("import")

    assert files_holding(quick, here) == files_holding(quick, later) == []
    assert ask(quick, "show", story.id)["signals"][PRECISION]["denominator"] == 3


def test_without_stored_text_only_paths_are_kept():
    story = Story(config=Config(store=StoreSettings(text=False)))
    recall(story.inject(MEMORY_INDEX), "`round_up` is in tax.py").read("tax.py")

    facts = msgspec.json.encode(story.events()).decode()

    assert [word for word in ("round_up", "cart_total", "tax.py") if word in facts] == ["tax.py"]
    assert story.reading(PRECISION).fraction == (1, 1)
