"""Appending to the log gives the same rows in any order."""

import pytest
from recording import stored
from story import START, Story


@pytest.mark.parametrize("order", [("early", "late"), ("late", "early")])
def test_a_text_that_two_logs_repeat_has_its_earliest_time(quick, order):
    story = Story(live=False).bash("make marzipan")
    story.write(quick.path / "early")
    late = story.write(quick.path / "late")
    late.write_text(late.read_text().replace("2026-03-02T", "2026-03-03T"))
    for name in order:
        quick.run("import", quick.path / name)
    assert stored(quick, "SELECT at FROM texts WHERE body = 'make marzipan'") == [START + 1]
