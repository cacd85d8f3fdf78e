"""The live screen, driven by Textual's pilot on a real store."""

import queue
import re
import time

import pytest
from ctxstats.queries.board import BoardReader, follow_boards
from ctxstats.queries.lookups import Lookups
from ctxstats.signals.usage_limits import Limit, Spender
from ctxstats.views.watch.app import WatchApp
from msgspec.structs import replace
from recording import QuickHome, ask, call_payload, drop
from story import REDIRECT, Story, usage
from watching import Viewer, screenshot, watching

pytestmark = pytest.mark.anyio

NOW = time.time()
HOSTILE = "[bold red]x[/] [@click=app.quit]y[/] \x1b]0;z\x07"


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """One session that waits for permission, and one whose text is hostile."""
    first = Story("aaaaaaaa-1", at=NOW - 300).prompt("Fix checkout totals").with_context_mode()
    first.hook("Stop", context_window={"context_window_size": 200_000})
    for _ in range(4):
        first.bash("pytest -x", "KeyError: 'total'", exit_code=1)
    first.bash("curl example.com", denied=REDIRECT, tokens=usage(input=122_000))
    first.ask("Write", file_path="/code/shop/notes.md")
    for line in first.logs[""]:
        line["gitBranch"] = "fix-totals"
    second = Story("bbbbbbbb-2", at=NOW - 200).prompt(HOSTILE).bash(HOSTILE, HOSTILE)
    with QuickHome(tmp_path_factory.mktemp("home")) as home:
        first.spool(home)
        second.reply(input=59_000).spool(home)
        ask(home, "sessions")
        yield home.paths


def board_of(paths):
    return BoardReader(paths).read(NOW)


async def test_the_first_screen_answers_in_80_by_24_without_colour(shop, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    spenders = [Spender("aaaaaaaa-1", "aaaaaaaa", None, 1, 3.5)]
    about = {"client": "claude-code", "pool": "", "window_minutes": 300, "spenders": spenders}
    limit = Limit(used=0.62, resets_at=NOW + 3600, seen_at=NOW, **about)
    async with watching(shop, [replace(board_of(shop), limits=[limit])]) as viewer:
        await viewer.sees(
            "1 waiting for you · 2 sessions running",
            "LIMIT    62% of 5 h",
            "aaaaaaaa $3.50",
            "›◆ aaaaaaaa  shop fix-totals  Fix checkout",
            "waiting for you 5 min: Write notes.md",
            "████████████░░░░░░░░ 61% 122k of 200k  ▁▁▁▁█",
            "$0.37 · ~$4.43/h",
            "→ Bash curl example.com",
            "! pytest -x failed",
            "hook availability",
            "q quit",
        )
        painted = set(
            re.findall(r"\.terminal-\d+-r\d+ { fill: (#\w+)", viewer.app.export_screenshot())
        )
        assert painted and "#000000" not in painted


async def test_keys_open_a_call_a_finding_a_signal_and_the_session(shop):
    async with watching(shop, [board_of(shop)], (100, 40)) as viewer:
        await viewer.press("tab", "end", "enter")
        await viewer.sees("INPUT", "pytest -x", "RESULT", "KeyError: 'total'")
        await viewer.press("escape", "home", "down", "down", "enter")
        await viewer.sees("Finding", "error_loop_detected aaaaaaaa")
        await viewer.press("escape", "tab", "down", "enter")
        await viewer.sees("runtime.tool_interception_rate", "numerator", "pytest -x")
        await viewer.press("q", "tab", "enter")
        await viewer.sees("ctx-stats show aaaaaaaa --cost")


async def test_an_unknown_window_has_no_gauge_and_hostile_text_stays_text(shop):
    shown = "[bold red]x[/] [@click=app.quit]y[/] \ufffd]0;z\ufffd"
    async with watching(shop, [board_of(shop)], (140, 24)) as viewer:
        await viewer.press("down")
        text = await viewer.sees("CONTEXT  59k tokens")
        assert "░" not in text and f"Bash {shown}" in text and f"  {shown[:30]}" in text
        await viewer.press("tab", "enter")
        assert (await viewer.sees("RESULT")).count(shown) == 2


async def test_signals_that_do_not_apply_take_no_room(shop):
    async with watching(shop, [board_of(shop)], (100, 30)) as viewer:
        assert "no value" not in await viewer.sees("Signals", "ctx substitution")
        await viewer.press("down")
        assert "Signals" not in await viewer.sees("59k tokens", "─ Feed " + "─" * 90)


@pytest.mark.parametrize("width", [46, 60, 80, 100, 160])
async def test_a_row_has_project_branch_and_state_at_any_width(shop, width):
    async with watching(shop, [board_of(shop)], (width, 24)) as viewer:
        [row] = [line for line in (await viewer.sees("q quit")).split("\n") if "›◆" in line]
    assert re.search(r"shop fix-totals .*waiting for you 5 min", row)


async def test_a_chosen_first_row_stays_chosen_when_another_takes_its_place(shop):
    board, boards = board_of(shop), queue.Queue()
    boards.put(board)
    async with watching(shop, iter(boards.get, None)) as viewer:
        await viewer.press("tab")
        boards.put(replace(board, sessions=board.sessions[::-1], problem="Moved"))
        boards.put(None)
        await viewer.sees("Moved", "›◆ aaaaaaaa")


async def test_it_is_redrawn_when_the_terminal_is_resized(shop):
    async with WatchApp([board_of(shop)], Lookups(shop)).run_test(size=(80, 24)) as pilot:
        viewer = Viewer(pilot)
        await viewer.sees("● live")
        await pilot.resize_terminal(120, 16)
        await viewer.sees(" " * 50 + "● live", "1/7")


async def test_a_session_s_id_stays_text(shop):
    board = board_of(shop)
    odd = replace(board.sessions[0], short_id="\x1b]0;z\x07")
    async with watching(shop, [replace(board, sessions=[odd])]) as viewer:
        await viewer.sees("\ufffd]0;z\ufffd  shop")


async def test_search_shows_hits_and_says_when_there_are_none(shop):
    async with watching(shop, [board_of(shop)]) as viewer:
        await viewer.press("/", "enter")
        await viewer.sees("nothing to search")
        await viewer.press("/", *"Key", "enter")
        await viewer.sees("Fix checkout totals · aaaaaaaa", "KeyError: 'total'")
        await viewer.press("enter")
        await viewer.sees("Conversation", "the search hit", "⎿")
        await viewer.press("escape", "/", *"qj", "enter")
        await viewer.sees("Nothing found", "qj")


async def test_the_cursor_stays_on_its_session_when_the_rows_move(shop):
    board, boards = board_of(shop), queue.Queue()
    boards.put(board)
    async with watching(shop, iter(boards.get, None)) as viewer:
        await viewer.press("down")
        boards.put(replace(board, sessions=board.sessions[::-1], problem="Can't use the store"))
        boards.put(None)
        await viewer.sees("Can't use the store", "›○ bbbbbbbb", "59k tokens")


async def test_it_begins_empty_follows_the_daemon_and_survives_its_restart(quick):
    quick.run("daemon", "start")
    async with watching(quick.paths, follow_boards(quick.paths)) as viewer:
        await viewer.press("enter", "down", "tab", "enter")
        await viewer.sees("No session is running", "ctx-stats install", "● live")
        drop(quick, call_payload(1))
        await viewer.sees("1 session running", "▸ Bash echo 1")
        quick.run("daemon", "stop")
        await viewer.sees("reconnecting", "not answering", "echo 1")
        drop(quick, call_payload(2))
        quick.run("daemon", "start")
        assert "not answering" not in await viewer.sees("● live", "Bash echo 2")


async def test_a_fault_in_reading_ends_the_screen_and_is_handed_back(shop):
    fault = ValueError("broken")

    def boards():
        yield board_of(shop)
        raise fault

    assert await WatchApp(boards(), Lookups(shop)).run_async(headless=True) is fault


def test_a_screenshot_is_an_svg_of_the_store(shop):
    picture = screenshot(shop, now=NOW)
    assert picture.startswith("<svg") and "aaaaaaaa" in picture


@pytest.fixture
def searched(quick):
    Story(at=NOW - 30).prompt().search(5).spool(quick)
    ask(quick, "sessions")
    return quick.paths


async def test_a_cost_that_is_a_lower_bound_is_marked_and_explained(searched):
    async with watching(searched, [board_of(searched)]) as viewer:
        await viewer.sees("$0.05+", "outside", "lower bound", "web search")
