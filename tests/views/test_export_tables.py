"""CSV, JSON lines and Parquet."""

import csv
import io
import json
import re
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest
from busy_story import busy_story
from pyarrow import parquet
from recording import QuickHome, ask, imported
from story import Story, usage

DOCS = Path(__file__).parents[2] / "docs/daily-use.md"


@pytest.fixture(scope="module")
def two(tmp_path_factory):
    home = QuickHome(tmp_path_factory.mktemp("two"))
    busy_story("busy").spool(home)
    small = Story("small").prompt('=HYPERLINK("x") \x1b[2J\x9b\u202e')
    for output in (5, 10):
        small.assistant({"type": "text", "text": "Hi"}, message="m1", tokens=usage(output=output))
    small.spool(home)
    ask(home, "sessions")
    return home


def csv_of(home, *words):
    return csv.DictReader(io.StringIO(home.run("export", "--format", "csv", *words).stdout))


def jsonl_of(home, *words):
    printed = home.run("export", "--format", "jsonl", *words).stdout
    return [json.loads(line) for line in printed.splitlines()]


@pytest.mark.parametrize("flags", [(), ("--events",)])
def test_the_columns_never_depend_on_the_data_or_the_format(two, flags):
    columns = csv_of(two, "busy", *flags).fieldnames
    assert csv_of(two, "--since", "2099-01-01", *flags).fieldnames == columns
    assert csv_of(two, "small", "--share", *flags).fieldnames == columns
    assert {tuple(row) for row in jsonl_of(two, "--all", *flags)} == {tuple(columns)}
    for selection in (["--all"], ["--since", "2099-01-01"]):
        two.run("export", *selection, *flags, "--output", "t.parquet")
        table = parquet.read_table(two.project / "t.parquet")
        assert table.column_names == columns
        assert table.num_rows == len(jsonl_of(two, *selection, *flags))


def test_a_session_is_a_row_and_what_is_unknown_is_empty(two):
    busy, small = csv_of(two, "busy", "small")
    assert (busy["tool_calls"], busy["runtime_search_hit_rate_denominator"]) == ("10", "1")
    assert (small["cost_usd"], small["runtime_search_hit_rate"]) == ("0.00045", "")


def test_a_reply_of_several_lines_is_billed_once(two):
    replies = [row for row in jsonl_of(two, "small", "--events") if row["type"] == "reply"]
    assert [(r["output_tokens"], r["cost_usd"]) for r in replies] == [(10, 0.00045), (None, None)]


def test_formulas_and_escape_codes_stay_text(two):
    assert next(csv_of(two, "small"))["title"].startswith("'=HYPERLINK")
    assert jsonl_of(two, "small")[0]["title"].startswith("=HYPERLINK")
    for words in ("csv", "jsonl", "json", "csv --events", "jsonl --events", "md", "html"):
        printed = two.run("export", "small", "--format", *words.split()).stdout
        assert not set(printed) & set("\x1b\x9b\u202e"), words


def test_the_queries_in_the_manual_run(two, monkeypatch):
    two.run("export", "--all", "--output", "sessions.parquet")
    two.run("export", "--all", "--events", "--output", "events.parquet")
    monkeypatch.chdir(two.project)
    queries = re.findall(r"```sql\n(.*?)```", DOCS.read_text(), re.DOTALL)
    by_project, by_tool = (duckdb.sql(query).fetchall() for query in queries)
    assert [row[:2] for row in by_project] == [("/code/cart", 1), ("/code/shop", 1)]
    assert by_tool[0][:2] == ("Read", 1)


def test_parquet_without_its_extra_says_so_and_writes_nothing(quick, monkeypatch):
    imported(quick, Story(live=False).prompt().reply())
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    done = quick.run("export", "--output", "t.parquet", check=False)
    assert (done.returncode, "parquet" in done.stderr) == (1, True)
    assert " 'pyarrow>=16'\n" in done.stderr
    assert not (quick.project / "t.parquet").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--events --format html", "--events"),
        ("--open --format csv", "--open"),
        ("busy --all", "not both"),
        ("busy --since 7d", "not both"),
    ],
)
def test_options_that_do_not_go_together_are_refused(two, words, message):
    done = two.run("export", *words.split(), check=False)
    assert (done.returncode, done.stdout, message in done.stderr) == (1, "", True)


def test_the_csv_of_usage_does_not_load_the_signals():
    """Loading their catalogue would slow the start of `usage --csv`."""
    code = "import sys, ctxstats.views.table_files; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-I", "-c", code], text=True).split()
    assert "ctxstats.views.table_files" in loaded and "ctxstats.signals.catalogue" not in loaded
