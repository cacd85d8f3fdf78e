import json

from ctxstats.events.types import SnapshotFound
from story import RESTORE

COUNT = "runtime.compaction_event_count"
SNAPSHOT = "runtime.snapshot_created"
RESTORED = "runtime.restore_success"
BACK_AT_WORK = "runtime.ttfpa_post_compaction_ms"


def snapshot(story):
    story.extra_events.append(SnapshotFound(id=str(story.now), at=story.now, plugin="any"))
    return story


def test_each_compaction_counts_once_for_two_sources_or_one(story, history):
    assert story.compact().reply().compact().value(COUNT) == 2
    assert history.compact().value(COUNT) == 1
    story.logs[""].clear()
    assert story.value(COUNT) == 2


def test_a_compaction_that_never_completed_is_none(story):
    assert story.hook("PreCompact", trigger="manual").value(COUNT) == 0


def test_a_subagents_compaction_is_not_the_main_threads_even_under_its_ids(story):
    with story.subagent():
        story.live = False
        story.compact()
    story.live = True
    story.hook("PreCompact", trigger="auto").hook("SessionStart", source="compact")
    assert story.value(COUNT) == 0


def test_with_no_compaction_the_rest_is_null(story):
    story.reply()
    assert "not compacted" in story.reason(SNAPSHOT)
    assert "not compacted" in story.reason(BACK_AT_WORK)
    assert story.reason(RESTORED) == "No snapshot was taken."


def test_a_restore_implies_its_snapshot(story):
    story.compact(restore=RESTORE).reply().compact().reply()
    assert (story.value(SNAPSHOT), story.reading(SNAPSHOT).fraction) == (False, (1, 2))
    assert (story.value(RESTORED), story.reading(RESTORED).fraction) == (True, (1, 1))


def test_a_snapshot_is_not_lost_until_a_turn_goes_without_it(story):
    snapshot(story).compact()
    assert story.value(SNAPSHOT) is True
    assert "No turn" in story.reason(RESTORED)
    assert story.reply().value(RESTORED) is False


def test_a_restore_that_was_spilled_to_a_file_did_not_arrive_whole(story):
    printed = json.dumps({"hookSpecificOutput": {"additionalContext": RESTORE}})
    story.compact().ran_hook("start.sh", hook="SessionStart", stdout=printed)
    story.inject(f"<persisted-output>\nPreview:\n{RESTORE}").reply()
    assert (story.value(SNAPSHOT), story.value(RESTORED)) == (True, False)


def test_a_restore_after_the_next_turn_is_too_late(story):
    assert story.compact().reply().inject(RESTORE).value(RESTORED) is False


def test_orientation_is_not_being_back_at_work(story):
    story.grep("total").compact()
    story.read("a.py", ms=0).bash("git status", ms=0).grep("total", ms=0)
    story.grep("zebra", "No files found", ms=0).edit("a.py", failed=True, ms=0)
    assert "productive" in story.reason(BACK_AT_WORK)
    assert story.bash("pytest", exit_code=1).value(BACK_AT_WORK) == 6_000


def test_the_clock_starts_at_the_next_prompt_if_the_agent_was_idle(story):
    story.compact("manual").wait(600).prompt().grep("new")
    assert story.value(BACK_AT_WORK) == 1_000


def test_back_at_work_is_the_median(story):
    for seconds in (1, 9, 4):
        story.compact().wait(seconds).edit("a.py")
    assert story.value(BACK_AT_WORK) == 5_000
