"""What a user chose with a release still holds in every later one, and can be taken back.

choices/1 has the files as version 0.2 wrote them. Never write them again.
"""

import json
from pathlib import Path

import msgspec
import pytest
from ctxstats.bench.fixing import records
from ctxstats.core.protocol import KeepMeasurements
from ctxstats.daemon.client import perform
from ctxstats.queries import read_transaction
from ctxstats.queries.measurements import measurements
from installing import CHECKOUT
from recording import ask
from released_choices import NEW_MODEL, USERS_SETTINGS, import_sessions, restore

KEPT = Path(__file__).with_name("choices") / "1"


@pytest.fixture
def user(quick):
    restore(KEPT, quick)
    return quick


def test_the_fixes_are_listed_as_they_were(user):
    keys = ("id", "scope", "in_force", "checked", "tokens_removed", "predicted_share")
    assert [tuple(map(fix.get, keys)) for fix in ask(user, "fix")["fixes"]] == [
        ("model:haiku", "user", True, True, 40, 0.25),
        ("cache:1h", "project", True, False, None, None),
        ("compact-at:120k", "project", False, False, None, None),
    ]


@pytest.mark.parametrize("order", [list, reversed])
def test_the_way_back_leads_to_the_users_own_bytes(user, order):
    for command in order(["fix undo model:haiku --yes", "fix undo cache:1h --yes", "uninstall"]):
        user.run(*command.split())
    assert (user.path / ".claude/settings.json").read_text() == USERS_SETTINGS
    assert list(user.project.iterdir()) == []


def test_the_caps_hold(user):
    caps = [user.json("guard", "status", cwd=cwd)["caps"] for cwd in (user.path, user.project)]
    keys = ("max_cost_usd", "max_subagents", "warn_tokens")
    assert [tuple(map(each.get, keys)) for each in caps] == [(20, 10, 100_000), (5, 10, 0)]


def test_a_repair_still_records_only_the_chosen_project(user):
    user.run("install")
    files = (user.path / ".claude/settings.json", user.project / ".claude/settings.local.json")
    assert [user.paths.hook_script.name in file.read_text() for file in files] == [False, True]
    assert json.loads(user.paths.scope.read_text())["projects"] == [str(user.project)]


def test_projects_stay_joined_and_named(user):
    import_sessions(user)
    found = {each["label"]: each["sessions"] for each in ask(user, "projects")["projects"]}
    assert found == {"shop": 2, "billing": 1}


def test_the_downloaded_prices_apply(user):
    import_sessions(user)
    costs = {row["key"]: row["cost_usd"] for row in ask(user, "usage", "--by", "model")["rows"]}
    assert costs[NEW_MODEL] == pytest.approx(0.007)


def test_a_plugins_measurement_keeps_each_figure(user):
    kept = (KEPT / "measurement.json").read_text()
    perform(user.paths, KeepMeasurements([kept]))
    with read_transaction(user.paths) as db:
        now = json.loads(msgspec.json.encode(measurements(db)["terse", "a1"]))
    assert json.loads(kept).items() <= now.items()


def test_the_latest_format_of_fixes_has_an_example_and_the_docs_name_it():
    formats = {json.loads(f.read_text())["format"] for f in KEPT.parent.glob("*/fixes.json")}
    assert records.FORMAT in formats
    page = (CHECKOUT / "docs/compatibility.md").read_text()
    assert f"`fixes.json` | {records.FORMAT} |" in page
