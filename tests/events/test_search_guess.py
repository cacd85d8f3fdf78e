"""The hit rate of an MCP server that no profile describes."""

import json

import pytest
from ctxstats.events.search_guess import guess_search, looks_like_search
from ctxstats.signals.records import Call
from plugin_texts import wrapped
from rollout import Rollout, session_of
from story import Story

HIT_RATE = "runtime.search_hit_rate"


@pytest.mark.parametrize(
    ("tool", "inputs", "is_search"),
    [
        ("search", {"query": "vat"}, True),
        ("searchJiraIssuesUsingJql", {"jql": "text ~ vat"}, True),
        ("web_search_exa", {"q": "vat"}, True),
        ("find_files", {"name_pattern": "*.py"}, True),
        ("query-docs", {"query": "vat"}, True),
        ("list_issues", {"query": "vat"}, True),
        ("list_issues", {"team": "shop", "query": ""}, False),
        ("list_files", {"name": "src"}, False),
        ("query", {"query": "SELECT 1"}, False),
        ("run_query", {"query": "SELECT 1"}, False),
        ("search_and_replace", {"pattern": "a"}, False),
        ("create_saved_search", {"query": "vat"}, False),
        ("get_search_status", {"id": "1"}, False),
        ("research", {"topic": "vat"}, False),
    ],
)
def test_a_search_is_known_by_its_name_and_its_input(tool, inputs, is_search):
    assert looks_like_search(tool, inputs) is is_search


@pytest.mark.parametrize(
    "answer",
    [
        *("[]", "{}", "null", " [ ]\n", "No results", "No matches found.", "Found 0 files"),
        *("0 results for vat", "Nothing found.", "No relevant memories found", "Not found"),
        "# Results for vat\n\nNo issues found.",
        "Search results for 'vat':\nNo matching pages.",
        "Your search for vat did not match any page.",
        "(mcp__wiki__search completed with no output)",
        '{"total_count": 0, "incomplete_results": false}',
        '{"results": [], "queries": ["vat"], "took": 3}',
        '{"issues": [], "hasNextPage": false}',
        '{"entities": [], "relations": []}',
        '{"ok": true, "messages": {"total": 0, "matches": []}}',
        '{"hits": {"total": {"value": 0}, "hits": []}}',
        '{"content": "No matches found"}',
        '{"status": "ok", "message": "No documents matched"}',
    ],
)
def test_an_empty_answer_is_a_miss(answer):
    assert guess_search(answer).hits == 0


@pytest.mark.parametrize(
    "answer",
    [
        *('["a"]', "src/cart.py", "Found 10 results", "Notes on the results", "Found 0.5 s ago: a"),
        "cart.py:3: print('No results found')",
        "Found 1 result\nNo results found, says the page",
        "No results is what the old page said. " + "More of it. " * 100,
        '{"total_count": 2}',
        '{"items": [{"labels": [], "count": 0}], "errors": []}',
        '{"id": 7, "title": "VAT", "labels": []}',
        '{"entities": [{"name": "cart"}], "relations": []}',
        '{"answer": "Twenty percent"}',
        "Error: result (90,000 characters) exceeds maximum allowed tokens.",
        "[" * 2_000,
    ],
)
def test_any_other_answer_is_a_hit(answer):
    assert guess_search(answer).hits == 1


@pytest.mark.parametrize(
    "answer",
    ["", "Error: no token", '{"error": "limit", "items": []}', '{"content": "Error: denied"}'],
)
def test_an_error_or_no_text_is_neither(answer):
    assert guess_search(answer) is None


def searching(story):
    story.call("mcp__wiki__search", {"query": "vat"}, "VAT is 20%")
    story.call("mcp__wiki__search", {"query": "duty"}, wrapped("[]"))
    story.call(
        "mcp__wiki__search", {"query": "toll"}, "[]\n\n<system-reminder>Hi</system-reminder>"
    )
    return story.call("mcp__wiki__search", {"query": "fee"}, "Timed out", failed=True)


def test_the_rate_is_an_estimate_and_the_calls_stay_raw():
    story = searching(Story().prompt()).grep("total")
    story.call("mcp__ctx-stats__search_history", {"query": "vat"}, "[]")

    reading = story.reading(HIT_RATE)

    assert (reading.fraction, reading.basis) == ((1, 3), "estimated")
    assert story.reading("runtime.tool_interception_rate").fraction == (6, 6)
    assert story.value("runtime.bm25_reuse_rate") is None
    assert story.value("config.plugin_scope") is None


def test_a_profiled_search_or_a_report_replaces_the_guesses():
    profiled = searching(Story()).ctx("search", "## q\nfound").reading(HIT_RATE)
    reported = searching(Story()).report("search", results=0).reading(HIT_RATE)

    assert (profiled.fraction, profiled.basis) == ((1, 1), "measured")
    assert (reported.fraction, reported.basis) == ((0, 1), "reported")


def test_screens_mark_the_guess(quick):
    story = searching(Story().prompt()).spool(quick)
    assert "search hits ~1/3" in quick.run("show", story.id).stdout


def test_codex_is_read_alike():
    blocks = json.dumps([{"type": "text", "text": "No results."}])
    rollout = Rollout().prompt("Look").call("search", {"query": "vat"}, namespace="mcp__wiki")
    rollout.output(f"Wall time: 0.1 seconds\nOutput:\n{blocks}").bill()

    [call] = session_of(rollout).all(Call)

    assert (call.output.searched.hits, call.output.searched.is_guess) == (0, True)
