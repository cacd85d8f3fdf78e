import os

import pytest
from story import START, Story
from story_parts import with_memories

HITS = "plugin.repo_memory_hit_count"
STALE = "plugin.stale_memory_hit_count"
RECALL = "derived.retrieval_recall"
CONFLICTS = "derived.memory_conflict_resolution"
HANDOFF = "plugin.handoff_summary_created"
REUSE = "plugin.prior_session_reuse"


@pytest.fixture
def reminded(story):
    return with_memories(story)


def test_an_item_is_used_when_a_later_call_or_reply_has_it(reminded):
    assert (reminded.value(HITS), reminded.value(STALE)) == (3, 1)
    assert reminded.reading(HITS).part("net_of_stale").value == 2
    assert reminded.reading("derived.retrieval_precision").fraction == (3, 4)


def test_recall_is_estimated_from_the_files_in_use_unless_ground_truth_is_given(reminded):
    assert (reminded.reading(RECALL).fraction, reminded.reading(RECALL).basis) == (
        (2, 3),
        "estimated",
    )
    reminded.report("task", relevant_memory=["tests", "never stored"])
    assert reminded.reading(RECALL).fraction == (1, 2)


@pytest.mark.parametrize("signal", [HITS, STALE, RECALL, "derived.retrieval_precision"])
def test_with_no_memory_reported_nothing_is_zero(story, signal):
    assert "No plugin" in story.bash("ls").reason(signal)


@pytest.mark.parametrize(("old_surfaced", "resolved"), [(False, True), (True, False)])
def test_of_conflicting_items_only_the_newest_may_surface(story, old_surfaced, resolved):
    old = {"id": "old", "topic": "runner", "created_at": 100, "surfaced": old_surfaced}
    new = {"id": "new", "topic": "runner", "created_at": 200}
    assert story.report("memory", items=[new]).reason(CONFLICTS)
    story.report("memory", items=[old, new])
    assert (story.value(CONFLICTS), story.value(STALE)) == (resolved, int(old_surfaced))


def test_an_item_whose_file_changed_or_went_is_stale(tmp_path):
    for name, changed_at in (("same.py", START - 900), ("changed.py", START - 10)):
        (tmp_path / name).touch()
        os.utime(tmp_path / name, (changed_at, changed_at))
    names = ("same.py", "changed.py", "gone.py")
    items = [{"id": name, "files": [name], "created_at": START - 100} for name in names]
    assert Story(cwd=tmp_path).prompt().report("memory", items=items).value(STALE) == 2


def test_a_handoff_is_missing_only_once_the_session_has_ended(story):
    assert "No plugin" in story.prompt().reason(HANDOFF)
    assert "not ended" in story.report("config").reason(HANDOFF)
    assert story.end().value(HANDOFF) is False
    assert story.report("handoff").value(HANDOFF) is True


def test_reuse_is_the_share_of_received_items_taken_up(story):
    items = [{"id": "a", "files": ["cart.py"]}, {"id": "b", "terms": ["KeyError"]}]
    assert story.report("handoff", items=items).reason(REUSE)
    story.report("handoff", from_session="earlier", items=items).edit("cart.py")
    assert story.reading(REUSE).fraction == (1, 2)
