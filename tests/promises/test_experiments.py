"""What the first release read and wrote for benchmarks, evals and teams, later ones read too.

Never write the files in experiments/ again: they stand for what users already have. The runs and
answers in them are a stand-in's, and say nothing about any plugin.
"""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from busy_story import busy_story
from ctxstats.team.clickhouse import positions
from ctxstats.team.clickhouse.connection import Connection
from recording import ask, imported
from stand_in import StandIn
from story import Story

KEPT = Path(__file__).with_name("experiments")
COLLECT = "eval collect --prompts prompts.jsonl --plugin-dir plugin --model claude-sonnet-4-5"
CLICKHOUSE, OTLP = "clickhouse://127.0.0.1:1/team", "http://127.0.0.1:1"


@pytest.fixture
def user(quick):
    shutil.copytree(KEPT, quick.project, dirs_exist_ok=True)
    quick.paths.create()
    shutil.copytree(KEPT / "team", quick.paths.team, dirs_exist_ok=True)
    quick.paths.team.chmod(0o700)
    return quick


def dry_run(home, *words):
    return list(map(json.loads, home.run("team", "push", *words, "--dry-run").stdout.splitlines()))


def otlp_names(payloads):
    """Of the metrics, the kinds of span and the attributes."""
    named = [point["series"] for each in payloads for point in each.get("points", ())]
    named += [span for each in payloads for span in each.get("spans", ())]
    named += [{"name": "resource", "attributes": each["resource"]} for each in payloads]
    return {each["name"].split()[0] for each in named} | {k for e in named for k in e["attributes"]}


def test_a_benchmark_is_reported_and_resumed(user, monkeypatch):
    kept = user.json("bench", "report", "results")
    assert (kept["complete"], kept["spent_usd"], kept["arms"]["terse"]["pairs"]) == (False, 0.6, 1)
    assert kept["lower_bound"] is None

    agent = StandIn(monkeypatch)
    done = user.json("bench", "run", "suite.toml", "--out", "results")
    assert agent.arms == ["baseline"]
    assert (done["complete"], done["spent_usd"], done["arms"]["terse"]["pairs"]) == (True, 0.9, 2)
    assert done["lower_bound"] is None
    assert done["arms"]["terse"]["effect"]["change"] == pytest.approx(-0.5)
    for file in (KEPT / "results/run-01/fix/terse").iterdir():
        written = user.project / "results/run-02/fix/terse" / file.name
        assert written.exists()
        if file.suffix == ".json":
            assert json.loads(file.read_text()).keys() <= json.loads(written.read_text()).keys()


def test_collected_answers_are_kept_and_scored(user):
    kept = user.json(*COLLECT.split(), "--out", "answers", "--dry-run")
    assert (kept["answered"], kept["missing"]) == ({"baseline": 2, "guarded": 2}, [])
    sides = [f"--{side}=answers/{side}.jsonl" for side in ("baseline", "guarded")]
    scores = user.json(
        "eval", "responses", "--prompts=prompts.jsonl", "--rubric=rubric.toml", *sides
    )
    assert (scores["baseline_answer_usefulness"], scores["guarded_answer_usefulness"]) == (0.5, 1)


def test_the_ledgers_still_know_what_was_sent(user, monkeypatch):
    imported(user, Story("sent", live=False).prompt().reply())
    *_, sums = (each for each in dry_run(user, "--otlp", OTLP, "--again") if "points" in each)
    counted = [p["value"] for p in sums["points"] if p["series"]["name"] == "ctx_stats.sessions"]
    assert counted == [2]

    rows = []
    monkeypatch.setattr(Connection, "insert", lambda _, query, sent: rows.extend(sent))
    assert f"Told {CLICKHOUSE} to forget" in user.run("store", "forget", "sent").stdout
    [(session, _, forgotten, *_)] = rows
    assert (session, forgotten) == ("c5253432456d0ca9c0302be26895506c", 1)


def test_the_team_s_table_and_the_names_in_otlp_stay(quick):
    promised = json.loads((KEPT / "names.json").read_text())
    created = quick.run("team", "init", "--clickhouse", CLICKHOUSE, "--dry-run").stdout
    first, _, added = created.partition("ALTER TABLE `team`.sessions_v1\n")
    assert first == (KEPT / "table.sql").read_text()
    assert all(line.startswith("    ADD COLUMN ") for line in added.splitlines())
    for name, now in (("means", positions.MEANS), ("quotients", positions.QUOTIENTS)):
        assert list(now[: len(promised[name])]) == promised[name]
    busy_story("busy").spool(quick)
    ask(quick, "sessions")
    assert set(promised["otlp"]) <= otlp_names(dry_run(quick, "--otlp", OTLP))


@pytest.mark.parametrize(
    ("file", "command"),
    [
        ("results/aggregate.json", "bench report results"),
        ("results/experiment.json", "bench run suite.toml --out results --dry-run"),
        ("results/run-01/fix/terse/run.json", "bench run suite.toml --out results --dry-run"),
        ("answers/guarded.jsonl", f"{COLLECT} --out answers --dry-run"),
    ],
)
def test_a_file_of_a_later_format_is_refused(user, file, command):
    later = user.project / file
    later.write_text(later.read_text().replace('"schema":', '"schema": 2, "was":'))
    assert "newer ctx-stats" in user.run(*command.split(), check=False).stderr


@pytest.mark.parametrize("name", ["sent.db", "otlp-*.db"])
def test_a_ledger_of_a_later_format_is_refused(user, name):
    imported(user, Story(live=False).prompt().reply())
    with closing(sqlite3.connect(*user.paths.team.glob(name))) as db:
        db.execute("PRAGMA user_version = 2")
    refusal = user.run("team", "push", "--otlp", OTLP, "--dry-run", check=False)
    assert "format 2, from a newer ctx-stats" in refusal.stderr
