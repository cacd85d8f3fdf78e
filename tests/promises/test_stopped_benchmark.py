"""A benchmark of version 0.2, with an arm that stopped early and a cost that is a lower bound.

Never write the files in stopped-benchmark/ again.
"""

import shutil
from pathlib import Path

import pytest

KEPT = Path(__file__).with_name("stopped-benchmark")


@pytest.fixture
def user(quick):
    shutil.copytree(KEPT, quick.project, dirs_exist_ok=True)
    return quick


def test_it_is_reported_as_it_was(user):
    kept = user.json("bench", "report", "results")
    ends = {name: (arm["verdict"], arm["stopped_after"]) for name, arm in kept["arms"].items()}
    assert ends == {"terse": ("improved", 10), "vague": ("inconclusive", None)}
    assert (kept["complete"], kept["spent_usd"], kept["lower_bound"]) == (True, 7.35, True)
    assert [each["reason"] for each in kept["lower_bound_reasons"]] == ["usage_not_final"]


def test_a_resume_knows_the_suite_the_runs_and_the_stop(user):
    plan = user.json("bench", "run", "suite.toml", "--out", "results", "--dry-run")
    assert (plan["stopped"], plan["spent_usd"], plan["lower_bound"]) == ({"terse": 10}, 7.35, True)
    left = {(run["arm"], run["repeat"]) for run in plan["runs_left"]}
    assert not left & {("baseline", 1), ("vague", 1), ("terse", 11)}
    assert ("vague", 13) in left
