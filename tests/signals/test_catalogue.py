"""The rules that every declaration must keep. Its value is checked in test_every_signal.py."""

from dataclasses import replace
from pathlib import Path

import pytest
from ctxstats.signals.catalogue import SECTIONS, SIGNALS
from ctxstats.signals.declare import Type
from ctxstats.team.clickhouse.positions import array_layout
from ctxstats.views.reference import signal_reference

NOT_NUMBERS = (Type.ENUM, Type.TEXT, Type.LIST, Type.TABLE)


def test_each_signal_is_declared_once_and_described():
    assert sum(map(len, SECTIONS.values())) == len(SIGNALS) >= 107
    for signal in SIGNALS.values():
        assert all(text.endswith(".") for text in (signal.meaning, signal.formula, signal.pitfall))
        assert not signal.gate or signal.gate.when_closed


def test_the_reference_is_up_to_date():
    page = (Path(__file__).parents[2] / "docs/signals.md").read_text()
    assert page == signal_reference(), "Run: ctx-stats signals --markdown > docs/signals.md"


@pytest.mark.parametrize("signal", sorted(set(SIGNALS) - {"runtime.compaction_event_count"}))
def test_a_session_with_no_event_has_no_number(history, signal):
    assert history.reason(signal)


def test_a_signal_has_a_team_position_if_and_only_if_it_is_a_shared_number():
    for signal in SIGNALS.values():
        has_position = signal.team_position is not None
        if signal.compares:
            assert signal.shared or not has_position, signal.id
        else:
            assert has_position == (signal.shared and signal.type not in NOT_NUMBERS), signal.id


@pytest.mark.parametrize("position", [0, 1, 3, {"low": 2, "high": 2}])
def test_a_team_position_that_is_taken_or_skips_one_is_refused(position):
    def placed(name, at):
        return replace(SIGNALS["waste.rereads"], id=name, team_position=at)

    assert array_layout(["own"], [placed("new", 2), placed("old", 1)]) == ("own", "old", "new")
    with pytest.raises(ValueError, match="team_position"):
        array_layout(["own"], [placed("old", 1), placed("new", position)])
