"""`compare` on sessions told as stories. A default request costs $0.00045."""

import json
from contextlib import closing
from datetime import UTC, datetime

import pytest
from ctxstats.queries.compare import load_population
from ctxstats.queries.trials import kind_of
from ctxstats.store.database import open_for_reading
from ctxstats.store.filters import Filters
from recording import QuickHome, drop
from story import START, Story

DAY = 86_400
COST = "derived.per_session_cost_delta"


def session(replies=1, *, day=0, model=None, cwd="/code/shop", live=True):
    story = Story(at=START + day * DAY, cwd=cwd, live=live)
    story.model = model or story.model
    story.prompt()
    for _ in range(replies):
        story.reply()
    return story


def packed(story, strategy="focused"):
    files = [{"path": "cart.py"}, {"path": "tax.py"}]
    return story.report("pack", strategy=strategy, files=files).read("cart.py")


def record(home, *stories):
    for story in stories:
        story.spool(home)
    home.run("import")


def sizes(answer):
    return tuple(answer["cohorts"][side]["sessions"] for side in ("arm", "baseline"))


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """Three sessions with `packer` on day 10, three without on day 0, and two that don't count."""
    with QuickHome(tmp_path_factory.mktemp("home")) as home:
        with_it = [packed(session(n, day=10)) for n in (3, 4, 5)]
        with_it[0].report("task", "annotate", tags={"style": "terse"})
        with_it[1].report("task", "annotate", tags={"style": "long"})
        without = [session(n, cwd="/code/blog") for n in (1, 2, 3)]
        record(home, *with_it, *without, session(9, model="claude-opus-4-5"), Story().prompt())
        yield home


def test_a_plugin_s_sessions_are_set_against_the_others(shop):
    answer = shop.json("compare", "--plugin", "packer")
    assert (answer["schema"], answer["design"], answer["trial"]) == (1, "observation", None)
    assert answer["left_out"] == {"empty": 1, "unmatched": 1}
    cost = answer["deltas"][COST]
    assert (cost["n"], cost["arm_n"], cost["baseline_n"]) == (6, 3, 3)
    # Three more requests, give or take 2.776 * sqrt(2 / 3).
    assert [x / 0.00045 for x in (cost["mean"], *cost["ci95"])] == pytest.approx(
        [3, 0.733, 5.267], abs=0.001
    )
    assert answer["deltas"]["cohort.cost_per_request"]["mean"] == pytest.approx(0)


def test_every_delta_has_a_value_or_a_reason(shop):
    deltas = shop.json("compare", "--plugin", "packer")["deltas"]
    assert all(delta["ci95"] or delta["reason"] for delta in deltas.values())
    assert "no gate" in deltas["harness.pass_at_1"]["reason"]
    assert deltas["derived.cost_per_task_delta"]["mean"] is None
    assert "--handoff" in deltas["derived.handoff_success"]["reason"]


def test_the_screen_says_that_it_is_only_observation(shop):
    screen = shop.run("compare", "--plugin", "packer", "--all").stdout
    words = " ".join(screen.split())
    caveats = ("observation", "mix of projects", "different times", "2.5 times", "1 on a client")
    for caveat in caveats:
        assert caveat in words
    assert "improved" not in words
    assert screen.endswith("ctx-stats bench trial packer\n")
    assert max(map(len, screen.splitlines())) <= 80


@pytest.mark.parametrize(
    ("split", "expected"),
    [
        (["--date", "{day_5}"], (3, 3)),
        (["--tag", "style"], (2, 4)),
        (["--tag", "style=terse", "style=long"], (1, 1)),
        (["--model", "opus"], (1, 6)),
        (["--model", "opus", "sonnet", "--project", "shop"], (1, 3)),
    ],
)
def test_the_other_splits(shop, split, expected):
    day_5 = datetime.fromtimestamp(START + 5 * DAY, UTC).date()
    assert sizes(shop.json("compare", *(word.format(day_5=day_5) for word in split))) == expected


@pytest.mark.parametrize(
    ("split", "hint"),
    [
        (["--plugin", "paker"], "packer"),
        (["--tag", "style=short"], "style=terse"),
        (["--model", "haiku"], "claude-opus-4-5"),
        (["--trial", "packer"], "ctx-stats bench trial"),
        (["--model", "a", "b", "c"], "two sides"),
    ],
)
def test_a_name_that_no_session_has_is_refused(shop, split, hint):
    done = shop.run("compare", *split, check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert hint in done.stderr


def test_context_fit_is_pooled_by_strategy(shop):
    row = {"strategy": "focused", "precision": 0.5, "recall": 1, "n": 3, "thin": True}
    assert shop.json("compare")["signals"]["derived.context_fit_by_strategy"]["value"] == [row]
    assert "under 20" in shop.run("compare").stdout


def test_cohorts_on_different_models_get_no_delta(quick):
    record(quick, packed(session(model="claude-opus-4-5")), session())
    answer = quick.json("compare", "--plugin", "packer")
    assert "different models" in answer["refusal"]
    assert {delta["mean"] for delta in answer["deltas"].values()} == {None}


def test_ratios_are_pooled_and_unsound_sessions_stay_out_of_their_figures(quick):
    one_of_one = session().report("config").bash("make", exit_code=1)
    none_of_three = session().report("config").bash("ls").bash("pwd").bash("id")
    erring = session().report("error").bash("make", exit_code=1)
    degraded = session().report("degraded")
    record(quick, one_of_one, none_of_three, erring, degraded.bash("ls"), session().bash("ls"))
    answer = quick.json("compare", "--plugin", "packer")
    arm, deltas = answer["cohorts"]["arm"], answer["deltas"]
    assert (arm["erring"], arm["degraded"]) == (1, 1)
    assert deltas["derived.tool_error_rate"]["arm_mean"] == 1 / 5
    assert (deltas["runtime.blocked_command_rate"]["arm_n"], deltas[COST]["arm_n"]) == (3, 4)


def test_a_plugin_s_own_model_is_part_of_the_cost(quick):
    spender = session().report("usage", model="claude-sonnet-4-5", input_tokens=1000)
    record(quick, spender, session())
    assert quick.json("compare", "--plugin", "packer")["deltas"][COST]["mean"] == pytest.approx(
        0.003
    )


def test_handoff_success_is_the_time_to_productive_work(quick):
    def starts_after(seconds, story):
        return story.prompt().read("cart.py").wait(seconds).edit("cart.py")

    handed = [starts_after(s, Story().report("handoff", from_session="s0")) for s in (10, 20)]
    record(quick, *handed, *(starts_after(s, Story()) for s in (50, 70)))
    delta = quick.json("compare", "--handoff")["deltas"]["derived.handoff_success"]
    assert (delta["mean"], delta["n"]) == (pytest.approx(-45), 4)


def test_an_empty_store_is_no_error(quick):
    assert "ctx-stats install" in quick.run("compare", "--plugin", "packer").stdout


def mark(story, side, toss, step="started"):
    tags = {"trial": "terse@local", "trial_side": side, "trial_toss": str(toss), "trial_step": step}
    return story.report("task", "trial", tags=tags)


def tossed(side, toss, replies):
    story = mark(Story(), side, toss).hook("SessionStart", source="startup").prompt()
    for _ in range(replies):
        story.reply()
    return story


def test_a_trial_gives_a_verdict_by_assigned_side(quick):
    on = [tossed("on", n, 1) for n in range(6)]
    off = [tossed("off", 10 + n, 12 + n % 2) for n in range(6)]
    cleared = tossed("on", 0, 1)
    flipped = mark(tossed("on", 20, 1), "off", 21).reply()
    crashed_then_resumed = tossed("on", 22, 1).hook("SessionStart", source="resume").reply()
    resumed_unrecorded = mark(tossed("off", 23, 1), "off", 23, "ended").wait(60).reply()
    joined_late = mark(session().wait(60), "on", 24).reply()
    strayed = [flipped, crashed_then_resumed, resumed_unrecorded, joined_late]
    record(quick, *on, *off, cleared, *strayed, session())

    answer = quick.json("compare", "--trial", "terse")
    assert (answer["design"], answer["left_out"]) == ("experiment", {"strayed": 4, "neither": 1})
    assert (sizes(answer), answer["deltas"][COST]["arm_n"]) == ((7, 6), 6)
    assert answer["trial"]["verdict"] == "improved"
    assert answer["trial"]["effect"]["change"] == pytest.approx(1 / 12.5 - 1)
    words = " ".join(quick.run("compare", "--trial", "terse").stdout.split())
    assert all(s in words for s in ("whether it was good", "however often", "no trace"))


def test_a_trial_takes_usual_costs_from_earlier_sessions(quick):
    usual = {"/code/shop": 1000, "/code/blog": 100_000}
    stories = []
    for n in range(60):
        folder, side = list(usual)[n % 2], None
        story = Story(at=START + 100 * n, cwd=folder)
        if n >= 40:
            # The on side happens to get all of the costly project's sessions but one.
            side = "on" if (folder == "/code/blog") != (n >= 58) else "off"
            mark(story, side, n).hook("SessionStart", source="startup")
        factor = 0.8 if side == "on" else 1
        stories.append(story.prompt().reply(input=int(usual[folder] * factor), output=0))
    record(quick, *stories)
    answer = quick.json("compare", "--trial", "terse")
    assert answer["deltas"][COST]["change"] > 5
    assert answer["trial"]["adjustment"] == "project_and_model"
    assert answer["trial"]["effect"]["change"] == pytest.approx(-0.2, abs=0.06)
    words = " ".join(quick.run("compare", "--trial", "terse").stdout.split())
    assert all(s in words for s in ("of your usual work", "can't rule out", "starting model"))


def test_a_session_s_kind_is_how_it_started(quick):
    story = Story(cwd=str(quick.project)).prompt().reply()
    log = story.write(quick.path / ".claude")
    start = {"hook_event_name": "SessionStart", "source": "startup", "cwd": str(quick.project)}
    start |= {"session_id": log.stem, "transcript_path": str(log)}
    launch = ["ctx-stats-launch", str(quick.project), "claude", "-p", "Go", json.dumps(start)]
    drop(quick, "\0".join(launch).encode())
    story.model = "claude-opus-4-5"
    record(quick, story.prompt().reply())
    with closing(open_for_reading(quick.paths.database)) as db:
        (only,) = load_population(db, Filters()).candidates
        kind = kind_of(db, only.report.session)
    assert (kind.client, kind.is_headless, kind.model) == ("claude-code", True, "claude-sonnet-4-5")


def test_a_side_that_is_cheap_because_it_gives_up_is_not_credited(quick):
    on = [tossed("on", n, 1) for n in range(8)]
    off = [tossed("off", 10 + n, 12).edit("cart.py") for n in range(8)]
    record(quick, *on, *off)
    trial = quick.json("compare", "--trial", "terse")["trial"]
    assert (trial["verdict"], trial["effect"]["interval"][1] < 0) == ("inconclusive", True)
    assert "sessions with an edit" in trial["reason"]


def test_a_silent_plugin_pays_for_its_helper_sessions_and_a_benchmark_s_stay_out(quick):
    quick.paths.profiles.mkdir(parents=True)
    (quick.paths.profiles / "terse.toml").write_text('name = "terse"\nhelpers.prompt = "^Observe:"')
    helper = Story(at=START + 60).prompt("Observe: a call").reply(input=1000, output=0)
    benchmark = session(day=1, cwd="/tmp/ctx-stats-bench-abcd1234/run")
    record(quick, tossed("on", 1, 1), tossed("off", 2, 1), helper, benchmark)
    answer = quick.json("compare", "--trial", "terse")
    assert answer["left_out"] == {"helper": 2}
    assert answer["deltas"][COST]["mean"] == pytest.approx(0.003)


@pytest.mark.parametrize(
    ("folder", "charged"), [("/code/shop", "shop"), ("/code/blog", "blog"), ("/notes", "wiki")]
)
def test_a_helper_is_charged_to_its_project_or_else_to_a_running_session(quick, folder, charged):
    quick.paths.profiles.mkdir(parents=True)
    (quick.paths.profiles / "p.toml").write_text('name = "packer"\nhelpers.prompt = "^Observe:"')
    hosts = [
        packed(Story(cwd=f"/code/{name}", at=START + 100 * n).prompt()).wait(seconds).reply()
        for n, (name, seconds) in enumerate([("wiki", 900), ("shop", 0), ("blog", 0)])
    ]
    record(quick, *hosts, Story(cwd=folder, at=START + 500).prompt("Observe: a call").reply())
    with closing(open_for_reading(quick.paths.database)) as db:
        everyone = load_population(db, Filters()).candidates
    paid = {c.report.session.cwd: c.overhead.tokens for c in everyone if c.overhead.tokens}
    assert paid == {f"/code/{charged}": 110}


def test_an_alias_and_its_dated_name_are_one_model(quick):
    with_it = [packed(session(n, model="claude-sonnet-4-5")) for n in (1, 2)]
    without = [session(n, model="claude-sonnet-4-5-20250929") for n in (1, 2)]
    record(quick, *with_it, *without, session(1, model="claude-opus-4-5"))
    answer = quick.json("compare", "--plugin", "packer")
    assert (sizes(answer), answer["left_out"]) == ((2, 2), {"unmatched": 1})
    assert answer["deltas"][COST]["n"] == 4
