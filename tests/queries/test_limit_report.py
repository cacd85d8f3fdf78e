"""What drained a limit: from the clients' readings to the answer of `limits`."""

import re
import time
from contextlib import closing
from random import Random

import pytest
from ctxstats.queries.limit_history import learned_rates
from ctxstats.stats.limit_rate import Tokens, points_for
from ctxstats.store.database import open_for_reading
from limit_simulation import Scenario, errors, record, simulate
from mcp_client import call
from recording import ask, imported
from rollout import Rollout
from status import told_of_limit
from story import Story

HOUR = 3600


class Account:
    """A limit of 5 hours, on which 1,000 tokens of output are a point and input is free."""

    def __init__(self, home, resets_in=HOUR, used=0.0):
        self.home, self.used, self.random = home, used, Random(resets_in)
        self.resets_at = round(time.time() + resets_in)
        self.now = self.resets_at - 5 * HOUR + 60

    def story(self, name, **options):
        return Story(name, live=False, at=self.now, **options).prompt(f"Task of {name}")

    def work(self, story, points, *, reports=True, counts=True):
        """Make requests of uneven size, which use so many points in all."""
        sizes = [self.random.uniform(0.2, 1.8) for _ in range(2 * points)]
        for size in sizes:
            self.request(story, round(1000 * points * size / sum(sizes)), reports, counts)
        return self

    def request(self, story, output, reports=True, counts=True):
        story.now = self.now = self.now + self.random.choices((10, 30, 400), (6, 6, 1))[0]
        story.reply(output=output)
        self.used += output / 1000 * counts
        if reports:
            self.report(story.id)

    def report(self, session, percent=None):
        percent = int(self.used + 0.01) if percent is None else percent
        told_of_limit(self.home, session, percent, self.resets_at, time.time() - self.now - 1.5)


@pytest.fixture
def account(quick):
    return Account(quick)


def windows(home, *words):
    return ask(home, "limits", *words)["windows"]


def shares(window):
    return {each["id"]: each["points"] for each in window["sessions"]}


def about(value, within=1.5):
    return pytest.approx(value, abs=within)


@pytest.fixture
def morning(quick, account):
    """12 points before any reading, 20 and 10 by two sessions, and 15 elsewhere between them."""
    one, two = account.story("one"), account.story("two", cwd="/code/blog")
    account.used = 12
    account.work(one, 14)
    with one.subagent():
        account.work(one, 6)
    account.used, account.now = account.used + 15, account.now + 1800
    account.work(two, 10)
    imported(quick, one, two)
    return quick


def test_a_window_is_divided_and_its_rows_add_up(morning):
    [window] = windows(morning)
    assert shares(window) == about({"one": 20, "two": 10})
    rest = [window[key]["points"] for key in ("elsewhere", "before_first_reading")]
    assert rest == about([15, 12])
    assert sum(shares(window).values()) + sum(rest) == about(window["used_points"], 0.05)
    assert [each["subagents"]["points"] for each in window["sessions"]] == about([6, 0], 0.7)
    assert all(0 < each["error"] < 3 for each in window["sessions"])
    assert window["caveat"] is None


def test_it_counts_the_requests_that_still_fit(morning):
    left = windows(morning)[0]["requests_left"]
    # 43 points are left, and the latest requests took half a point each.
    assert (left["session_id"], left["requests"]) == ("two", about(86, 8))
    assert 55 < left["low"] < 86 < left["high"] < 130
    assert windows(morning, "--session", "on")[0]["requests_left"]["session_id"] == "one"


def test_a_project_narrows_the_sessions_and_a_period_the_windows(morning):
    [window] = windows(morning, "--project", "blog")
    assert shares(window) == about({"two": 10})
    assert window["other_projects"]["points"] == about(20)
    answer = ask(morning, "limits", "--until", "2021-01-01")
    assert (answer["windows"], "filters" in answer["reason"]) == ([], True)


@pytest.mark.parametrize("columns", [80, 50])
def test_the_screen_answers_first_and_fits(morning, columns):
    screen = morning.run("limits", env={"COLUMNS": columns}).stdout
    assert max(map(len, screen.splitlines())) <= columns
    words = " ".join(screen.split())
    answer = r'~(19|20|21) points, one "Task of one"\. Room for ~\d+ more'
    assert re.match(rf"Claude.* 5 h: 57% used.* {answer}", words)
    assert re.search(r"elsewhere ~1[456] ±.*Within those sessions: · subagents.* ~[56]\.\d", words)
    assert words.endswith("ctx-stats show one --cost")


def test_the_agent_gets_the_same_answer(morning):
    [window], [told] = windows(morning), call(morning, "usage_limits")["windows"]
    named = {each["name"]: each["points"] for each in told["shares"]}
    assert {name: named[name] for name in ("one", "two")} == about(shares(window), 0.06)
    assert [each["name"] for each in told["within"]] == ["subagents"]


def test_the_rate_prices_any_tokens_of_a_model_that_it_has_seen(morning):
    ask(morning, "limits")
    with closing(open_for_reading(morning.paths.database)) as db:
        rate = learned_rates(db, time.time())["claude-code", "", 300]
    found = points_for(rate, {"claude-sonnet-4-5": Tokens(input=2000, output=10_000)})
    assert abs(found.points - 10) < found.error < 2.5
    assert points_for(rate, {"claude-opus-4-5": Tokens(output=1)}) is None


def test_without_readings_it_says_how_to_get_them(quick):
    imported(quick, Story(live=False).prompt().reply())
    assert windows(quick) == []
    assert "install --statusline" in " ".join(quick.run("limits").stdout.split())
    assert "install --statusline" in call(quick, "usage_limits")["notes"][-1]


def test_with_too_few_readings_it_guesses_nothing(quick, account):
    account.used = 40
    account.work(story := account.story("one"), 3)
    imported(quick, story)
    [window] = windows(quick)
    assert (window["used_points"], shares(window)) == (43, {"one": None})
    assert (window["elsewhere"], window["requests_left"], window["rates"]) == (None, None, [])
    assert "Too few" in window["reason"]
    assert "~" not in quick.run("limits").stdout.replace("Full by ~", "")


def test_without_a_rate_it_lists_the_requests_after_the_last_rise_too(quick, account):
    one, two = account.story("one"), account.story("two")
    for story in (one, one, two, one):
        account.request(story, 10)
    imported(quick, one, two)
    [window] = windows(quick)
    assert {each["id"]: each["requests"] for each in window["sessions"]} == {"one": 3, "two": 1}


def test_readings_without_requests_are_not_called_too_few(quick, account):
    for percent in range(10):
        account.now += 60
        account.report("unlogged", percent)
    quick.run("import")
    [window] = windows(quick)
    assert (window["used_points"], "No recorded session" in window["reason"]) == (9, True)


def test_sessions_that_cannot_be_told_apart_are_called_rough(quick, account):
    one, two = account.story("one"), account.story("two")
    two.model = "claude-opus-4-5"
    for _ in range(30):
        one.now = two.now = account.now = account.now + 60
        one.reply(output=1000), two.reply(output=600)
        account.used += 2
        account.report("one"), account.report("two")
    imported(quick, one, two)
    [window] = windows(quick)
    assert all(abs(s["points"] - 30) < s["error"] for s in window["sessions"])
    assert "rough" in window["caveat"]
    assert window["caveat"] in call(quick, "usage_limits")["notes"]
    assert re.search(
        "within the error: (one|two).*rough", " ".join(quick.run("limits").stdout.split())
    )


def test_a_lone_reading_far_above_the_rest_is_ignored(quick, account):
    story = account.story("one")
    account.work(story, 12)
    account.now += 2
    account.report("one", 95)
    account.work(story, 12)
    imported(quick, story)
    [window] = windows(quick)
    assert (window["used_points"], shares(window)) == (24, about({"one": 24}))


def test_less_than_a_point_is_not_put_down_to_elsewhere(quick, account):
    account.work(story := account.story("one"), 15)
    account.used, account.now = account.used + 0.6, account.now + 1800
    account.work(story, 15)
    imported(quick, story)
    [window] = windows(quick)
    assert (window["elsewhere"]["points"], shares(window)) == (0, {"one": 30})
    assert window["elsewhere"]["error"] > 0.6


def test_a_window_starts_no_later_than_its_first_reading(quick, account):
    account.now -= 1800
    account.work(story := account.story("one"), 30)
    imported(quick, story)
    assert shares(windows(quick)[0]) == about({"one": 30})


@pytest.mark.parametrize(("counts", "points"), [(True, 12), (False, 0)], ids=["headless", "key"])
def test_a_session_without_readings_counts_if_the_limit_rose_with_it(
    quick, account, counts, points
):
    seen, silent = account.story("seen"), account.story("silent")
    for _ in range(3):
        account.work(seen, 5).work(silent, 4, reports=False, counts=counts)
    account.work(seen, 5)
    imported(quick, seen, silent)
    [window] = windows(quick)
    assert shares(window) == about({"seen": 20, "silent": points})
    assert [each["uses_limit"] for each in window["sessions"]] == [True, counts]
    assert re.search(r"silent \$0.19 \(if on", quick.run().stdout)


def test_two_accounts_keep_their_own_sessions(quick, account):
    other = Account(quick, HOUR + 900)
    account.now = other.now
    work, home = account.story("work"), other.story("home")
    account.work(work, 20), other.work(home, 18)
    imported(quick, work, home)
    found = sorted(map(shares, windows(quick)), key=list)
    assert found == [about({"home": 18}), about({"work": 20})]
    assert len(ask(quick)["limits"][0]["sessions"]) == 1


@pytest.mark.parametrize("moves", [True, False], ids=["new reset", "same reset"])
@pytest.mark.parametrize("restarts", [True, False], ids=["new session", "same session"])
def test_an_early_reset_starts_another_window(quick, account, moves, restarts):
    first = account.story("first")
    account.work(first, 30)
    account.used, account.now = 0, account.now + 900
    if moves:
        account.resets_at = round(account.now + 5 * HOUR)
    second = account.story("second") if restarts else first
    account.work(second, 12)
    imported(quick, *{first, second})
    now, before = windows(quick)
    assert (now["current"], shares(now)) == (True, about({second.id: 12}))
    assert (before["current"], shares(before)) == (False, about({"first": 30}))
    [limit] = ask(quick)["limits"]
    assert [(s["id"], s["cost_usd"]) for s in limit["sessions"]] == [(second.id, about(0.19, 0.02))]


def test_old_shares_of_idle_sessions_change_nothing(quick, account):
    story = account.story("one")
    for idle in (2, 3, 5):
        account.work(story, 12).report(f"idle-{idle}", idle)
    imported(quick, story)
    [window] = windows(quick)
    assert shares(window) == about({"one": 36})


def test_a_past_window_is_divided_and_a_larger_plan_has_its_own_rate(quick):
    past, present = Account(quick, -5 * HOUR), Account(quick)
    old, new = past.story("old"), present.story("new")
    past.work(old, 60)
    for _ in range(60):
        present.request(new, output := present.random.randint(200, 1800), False, False)
        present.used += output / 4000
        present.report("new")
    imported(quick, old, new)
    now, before = windows(quick)
    assert (shares(now), shares(before)) == (about({"new": present.used}), about({"old": 60}))
    rates = [each["rates"][0]["per_usd"]["points"] for each in (before, now)]
    assert rates[0] / rates[1] == about(4, 0.5)
    assert before["requests_left"] is None
    assert re.search(r"EARLIER.*\n.* 60% +~(59|60) old", quick.run("limits").stdout)


def test_an_unpriced_model_has_points_all_the_same(quick, account):
    known, unknown = account.story("known"), account.story("unknown")
    unknown.model = "claude-nonesuch-9"
    account.work(known, 10).work(unknown, 25).work(known, 5)
    imported(quick, known, unknown)
    [window] = windows(quick)
    assert shares(window) == about({"known": 15, "unknown": 25})
    assert window["unpriced_models"] == ["claude-nonesuch-9"]


def test_a_cold_resume_and_a_plugin_are_parts_of_their_session(quick, account):
    """Here 10,000 tokens written to the cache are a point, and all else is free."""
    story = account.story("one").metered()

    def turn(injected=0, pause=20):
        story.wait(pause).prompt("word " * account.random.randint(2000, 9000))
        if injected:
            story.inject("<context_window_protection>" + "x" * 4 * injected)
        story.reply()
        billed = story.logs[""][-1]["message"]["usage"]
        if pause > 300:
            cold.append(billed["cache_read_input_tokens"])
            billed["cache_creation_input_tokens"] += cold[0]
            billed["cache_read_input_tokens"] = 0
        account.now = story.now
        account.used += billed["cache_creation_input_tokens"] / 10_000
        account.report("one")

    cold = []
    for number in range(22):
        turn(2000 * (number % 2), 2 * HOUR if number == 14 else 20)
    imported(quick, story)
    [window] = windows(quick)
    within = window["within_sessions"]
    assert shares(window) == about({"one": account.used})
    assert within["cold_resumes"]["count"] == 1
    assert within["cold_resumes"]["points"] == about(cold[0] / 10_000)
    [plugin] = within["plugins"]
    assert (plugin["name"], plugin["points"]) == ("context-mode", about(2.2, 0.7))


def test_a_codex_pool_takes_only_its_models_requests(quick):
    now, used, random = time.time(), {}, Random(1)
    rollout = Rollout(at=now - HOUR)
    for model, pool in (("gpt-5.5", None), ("gpt-5.4", "GPT-5.4")) * 2:
        rollout.prompt("Go on", model)
        for _ in range(12):
            rollout.say("Done.").bill(output=(output := random.randint(200, 1800)))
            used[pool] = used.get(pool, 0) + output / 1000
            window = {"used_percent": int(used[pool]), "window_minutes": 300}
            limits = {"limit_id": pool or "codex", "primary": window | {"resets_at": now + HOUR}}
            rollout.lines[-1]["payload"]["rate_limits"] = limits
    quick.run("import", rollout.write(quick.path / "rollout.jsonl"))
    found = {each["pool"]: each for each in windows(quick)}
    for pool, model in ((None, "gpt-5.5"), ("GPT-5.4", "gpt-5.4")):
        assert shares(found[pool]) == about({rollout.id: used[pool]})
        assert [each["model"] for each in found[pool]["rates"]] == [model]


@pytest.mark.parametrize("outside", ["none", "bursts", "session"])
def test_hidden_weights_are_learned(quick, outside):
    simulated = simulate(Scenario(outside, 2), 0, time.time())
    record(quick, simulated)
    for window, answer in zip(simulated[::-1], windows(quick), strict=True):
        assert max(abs(off) for off, _ in errors(window, answer)) < 3
