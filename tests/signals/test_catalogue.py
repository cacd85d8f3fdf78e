import re
from pathlib import Path

import pytest
from ctxstats.signals.catalogue import SECTIONS, SIGNALS
from ctxstats.views.reference import signal_reference
from story import Story

HERE = Path(__file__).parent
WAITING = ("It compares runs with and without a plugin", "No model has judged it.")


def test_each_signal_is_declared_once_and_described():
    assert sum(map(len, SECTIONS.values())) == len(SIGNALS) >= 107
    assert sum(signal.primary for signal in SIGNALS.values()) == 27
    for signal in SIGNALS.values():
        assert all(text.endswith(".") for text in (signal.meaning, signal.formula, signal.pitfall))
        assert not signal.gate or signal.gate.when_closed


def test_the_reference_is_up_to_date():
    page = (HERE.parents[1] / "docs/signals.md").read_text()
    assert page == signal_reference(), "Run: ctx-stats signals --markdown > docs/signals.md"


@pytest.mark.parametrize("signal", sorted(set(SIGNALS) - {"runtime.compaction_event_count"}))
def test_a_session_with_no_event_has_no_number(history, signal):
    assert history.reason(signal)


def test_every_computed_signal_has_a_test_that_names_it():
    tests = "".join(file.read_text() for file in HERE.parent.rglob("test_*.py"))
    named = set(re.findall(r'"([\w-]+\.\w+)"', tests))
    named |= {f"usage.{kind}_tokens" for kind in ("cache_read", "cache_write")}
    computed = {s for s in SIGNALS if not (Story().reading(s).reason or "").startswith(WAITING)}
    assert len(SIGNALS) - len(computed) == 20
    assert computed - named == set()
