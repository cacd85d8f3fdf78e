"""What a measured plugin comes to on the last month."""

import time
from contextlib import closing

import pytest
from ctxstats.events.inventory import Hook
from ctxstats.events.moments import Moment
from ctxstats.queries.plugin_forecast import forecast, last_month
from ctxstats.signals.plugin_measurement import Delay, PluginMeasurement
from ctxstats.store.database import open_for_reading
from recording import imported
from rollout import Rollout
from story import Story

DAY = 86_400
ON_SHELL = [Hook("PreToolUse", "check", "Bash|WebFetch")]
# Sonnet 4.5's prices for a token, and what it bills for each estimated one.
WRITE, READ, SCALE = 3.75e-6, 0.3e-6, 1.05


def exactly(ms):
    return Delay(ms, ms, ms)


def measured(**figures):
    none = dict.fromkeys((Moment.START, Moment.PROMPT, Moment.STOP), exactly(0))
    usual = {"tokens_per_request": 0, "delays": none, "delay_per_call": exactly(0)}
    return PluginMeasurement(name="mine", version="1", revision="1", at=0, **usual | figures)


def session(days_ago=1):
    """Two prompts, and five requests."""
    story = Story(live=False, at=time.time() - days_ago * DAY).metered()
    story.prompt().bash("ls", "word " * 100).call("Read", {"file_path": "/code/shop/a.py"})
    return story.call("WebFetch", {"url": "https://example.com"}).reply().prompt().reply()


def month_of(home, *stories):
    imported(home, *stories)
    with closing(open_for_reading(home.paths.database)) as db:
        return last_month(db, time.time())


def test_only_the_last_30_days_of_claude_code_count(quick):
    codex = Rollout(at=time.time() - DAY).prompt("Go").shell("ls").bill()
    (quick.path / ".codex/sessions").mkdir(parents=True)
    codex.write(quick.path / ".codex/sessions/rollout-1.jsonl")
    month = month_of(quick, session(), session(29), session(31))
    assert len(quick.json("sessions")["sessions"]) == 4
    assert (month.sessions, month.prompts, month.calls.total()) == (2, 4, 6)


def test_waiting_is_each_delay_times_how_often_it_would_come(quick):
    delays = {
        Moment.START: exactly(3_000),
        Moment.PROMPT: exactly(400),
        Moment.STOP: Delay(9, 0, 20),
    }
    calls = {"call_delays": {"Bash": exactly(200)}, "delay_per_call": exactly(200)}
    found = forecast(month_of(quick, session()), measured(delays=delays, **calls), ON_SHELL)
    assert (found.covered_calls, found.waiting_seconds) == (2, 3 + 2 * 0.4 + 2 * 0.2)


@pytest.mark.parametrize(
    ("figures", "price"),
    [
        ({"tokens_per_request": 1_000}, WRITE + 4 * READ),
        (
            {"tokens_per_request": 1_000, "injected_tokens": {Moment.PROMPT: 1_000}},
            2 * WRITE + 4 * READ,
        ),
        (
            {"call_tokens": {"Bash": 1_000}, "call_delays": {"Bash": exactly(0)}},
            (WRITE + 3 * READ) + (WRITE + READ),
        ),
    ],
)
def test_a_token_costs_a_write_and_then_a_read_in_each_later_request(quick, figures, price):
    found = forecast(month_of(quick, session()), measured(**figures), ON_SHELL)
    assert found.cost_usd == pytest.approx(1_000 * SCALE * price, rel=0.05)


def test_what_is_unknown_is_null_with_a_reason(quick):
    unknown = measured(tokens_per_request=None, delay_per_call=None)
    found = forecast(month_of(quick, session()), unknown, ON_SHELL)
    assert (found.cost_usd, found.waiting_seconds) == (None, None)
    assert "could not be measured" in found.reason


def test_a_month_with_no_price_gives_only_the_wait(quick):
    story = Story(live=False, at=time.time() - DAY)
    story.model = "a-model-of-our-own"
    found = forecast(month_of(quick, story.prompt().reply()), measured(tokens_per_request=9), [])
    assert (found.cost_usd, found.waiting_seconds) == (None, 0)
    assert "no price" in found.reason
