"""An upgrade corrects what the first release counted wrongly, or marks it as a lower bound."""

import shutil
from pathlib import Path

import pytest
from recording import ask, snippets, totals
from undercounted_home import AGREED, LONG, PLAIN, SEARCHED

KEPT = Path(__file__).with_name("undercounted")


@pytest.fixture
def upgraded(quick):
    quick.paths.create()
    shutil.copy(KEPT / "store.db", quick.paths.database)
    return quick


def sessions(home):
    return {row["id"]: row for row in ask(home, "sessions")["sessions"]}


def reasons(row):
    return [each["reason"] for each in row["lower_bound_reasons"]]


def test_sessions_whose_logs_are_gone_keep_their_counts_as_lower_bounds(upgraded):
    found = sessions(upgraded)
    assert 128 <= found[LONG]["requests"] < 140
    assert found[SEARCHED]["cost_usd"] == pytest.approx(0.3)
    assert reasons(found[LONG]) == reasons(found[PLAIN]) == ["old_reader"]
    assert not found[AGREED]["lower_bound"]
    assert totals(upgraded, "lower_bound")


def test_logs_that_still_exist_replace_the_old_reading_though_they_have_moved(upgraded):
    assert snippets(upgraded, "zebra")

    upgraded.run("import", shutil.copytree(KEPT / "logs", upgraded.path / "moved"))

    found = sessions(upgraded)
    assert (found[LONG]["requests"], found[LONG]["tool_calls"]) == (140, 140)
    assert not found[LONG]["lower_bound"] and not found[PLAIN]["lower_bound"]
    assert found[SEARCHED]["cost_usd"] == pytest.approx(0.33)
    assert "the rates" in found[SEARCHED]["title"]
    assert (snippets(upgraded, "zebra"), len(snippets(upgraded, "okapi"))) == ([], 1)
