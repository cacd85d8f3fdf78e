"""`bench report`, on results worked out from made-up runs."""

import json
import re

import msgspec
import pytest
from ctxstats.stats.arms import MEASURES, compare_arms
from ctxstats.stats.results import Aggregate, Effect, Run
from ctxstats.views.bench.plot import Axis

PRIVATE = "acme<b>|x"
COSTS = {
    "baseline": (1.0, 1.0, 1.0),
    f"{PRIVATE}-arm": (0.78, 0.8, 0.82),
    "context-mode": (0.9, 1.0, 1.1),
}


def runs():
    for arm, costs in COSTS.items():
        for repeat, cost in enumerate(costs):
            readings = {"usage.api_cost_usd": cost, "usage.output_tokens": cost * 2000}
            yield Run(
                task=f"{PRIVATE}-task", arm=arm, repeat=repeat, passed=True, readings=readings
            )


@pytest.fixture
def report(quick):
    aggregate = Aggregate(
        versions={"ctx-stats": "0.1.0", "claude": "2.1.358 (acme build)", "acme": "1.0"},
        commit="c0ffee12" * 5,
        agent="claude",
        model="acme-model",
        measure=MEASURES["cost"],
        repeats=3,
        started_at="2026-01-31T09:00:00Z",
        complete=True,
        spent_usd=8.4,
        arms=compare_arms(list(runs()), "cost"),
    )
    (quick.project / "aggregate.json").write_bytes(msgspec.json.encode(aggregate))
    return lambda *words: quick.run("bench", "report", ".", *words).stdout


@pytest.mark.parametrize("form", ["text", "md", "html"])
def test_every_form_gives_the_verdicts_and_their_intervals(report, form):
    shown = report("--format", form)
    assert "context-mode: inconclusive" in shown
    # t(2) at 97.5% confidence is 6.205, and the standard error is 0.02 / √3.
    assert "-20.0% (-27.2% to -12.8%)" in shown
    assert "97.5% interval" in shown
    assert re.search(r"\d+ more pairs", shown)
    assert ("<b>" in shown.replace("\n    ", "")) == (form == "text")


def test_the_screen_fits_80_columns(report):
    assert max(map(len, report().splitlines())) <= 80


@pytest.mark.parametrize("form", ["text", "md", "html", "json"])
def test_a_shared_report_names_nothing_private(report, form):
    shown = report("--format", form, "--share")
    assert "acme" not in shown and "c0ffee" not in shown
    assert "arm-1" in shown and "context-mode" in shown and "2.1.358" in shown


def test_only_a_repeated_saving_is_scaled_to_a_month(report):
    saver, other = json.loads(report("--json", "--monthly-spend", "1000"))["arms"].values()
    assert saver["monthly_saving_usd"] == pytest.approx([128.3, 271.7], abs=0.1)
    assert other["monthly_saving_usd"] is None


def test_a_folder_without_results_is_named(quick):
    done = quick.run("bench", "report", "nowhere", check=False)
    assert (done.returncode, "nowhere has no aggregate.json" in done.stderr) == (1, True)


def test_an_interval_that_leaves_the_plot_ends_in_an_arrow():
    effect = Effect(n=3, change=-0.4, interval=(-3.0, 0.4))
    assert Axis(effect.interval).draw(effect, 11) == "<──●─┼─┤   "


@pytest.mark.parametrize("form", ["text", "md", "html"])
def test_no_word_of_someone_else_s_results_is_taken_for_markup(report, quick, form):
    file = quick.project / "aggregate.json"
    odd = dict.fromkeys(("measure", "agent", "model", "commit", "started_at"), "\x1b[2J<script>")
    file.write_text(json.dumps(json.loads(file.read_text()) | odd))
    shown = report("--format", form)
    assert "\x1b" not in shown and (form == "text" or "[2J<script" not in shown)
