"""Texts and facts in compressed blocks read as plain ones do, and leave nothing behind."""

import sqlite3
import time
from contextlib import closing

from ctxstats.queries import read_transaction
from ctxstats.queries.conversation import outline
from ctxstats.store.blocks import BODY, FACTS, decompress
from ctxstats.store.packing import pack_session
from recorders import with_recorder
from recording import ask, files_holding, imported, snippets, stored, totals
from story import Story

DAY = 86_400
PLAIN = f"""
SELECT key || {BODY} FROM texts UNION ALL
SELECT kind || id || {FACTS} FROM events WHERE kind IN ('reply', 'tool_use', 'tool_result')
"""


def long(name="a", calls=60, **options):
    story = Story(name, **{"live": False} | options).prompt("Tidy the zoo")
    for number in range(calls):
        story.bash(f"feed animal_{number}", f"animal_{number} ate\n" + "crumbs é 餌 " * 90)
    return story


def blocks(home):
    return b"".join(map(decompress, stored(home, "SELECT packed FROM blocks")))


def assert_blocks_hold_only_what_rows_name(home):
    held = "SELECT {0} FROM {1} WHERE typeof({2}) = 'blob'"
    pieces = stored(home, held.format(BODY, "texts", "body"))
    pieces += stored(home, held.format(FACTS, "events", "facts"))
    assert pieces
    assert len(blocks(home).replace(b"\xff", b"")) == sum(len(each.encode()) for each in pieces)


def test_packed_text_is_small_and_is_found_by_index_and_by_scan(quick):
    imported(quick, long())
    [packed] = stored(quick, "SELECT total(length(packed)) FROM blocks")
    assert packed < len(blocks(quick)) / 5
    assert snippets(quick, "feed animal_41") == ["feed animal_41"]
    assert snippets(quick, "eed animal_59") == ["feed animal_59"]
    quick.run("store", "rebuild")
    assert snippets(quick, "feed animal_41") == ["feed animal_41"]


def test_a_text_longer_than_a_place_can_state_is_whole(quick):
    prompt = " ".join(f"word{number}" for number in range(20_000))
    imported(quick, long().prompt(prompt).reply("After it"))
    kept = stored(quick, f"SELECT {BODY} FROM texts WHERE kind IN ('prompt', 'reply')")
    assert kept == ["Tidy the zoo", prompt, "After it"]


def test_reading_a_log_again_leaves_no_second_copy(quick):
    [log] = imported(quick, long())
    before = sorted(stored(quick, PLAIN))
    log.write_bytes(log.read_bytes() * 2)
    log.rename(log.with_name("moved.jsonl"))
    quick.run("import")
    assert sorted(stored(quick, PLAIN)) == before
    assert_blocks_hold_only_what_rows_name(quick)


def test_a_prune_takes_old_text_out_of_a_block_that_keeps_newer(quick):
    story = long(calls=5, at=time.time() - 40 * DAY).bash("feed quokka").wait(39 * DAY)
    imported(quick, story.bash("feed wombat", "crumbs " * 200))
    assert b"quokka" in blocks(quick)
    quick.run("store", "prune", "--older-than", "30d", "--yes")
    assert (files_holding(quick, "quokka"), snippets(quick, "wombat")) == ([], ["feed wombat"])
    assert_blocks_hold_only_what_rows_name(quick)


def test_a_secret_that_is_named_later_is_masked_in_texts_and_facts(quick):
    story = long().edit("/code/shop/q7Zx41pLmW.txt")
    imported(quick, story)
    assert blocks(quick).count(b"q7Zx41pLmW") == 3
    imported(quick, story.bash("cat .env", "DB_PASSWORD=q7Zx41pLmW"))
    assert files_holding(quick, "q7Zx41pLmW") == []
    assert_blocks_hold_only_what_rows_name(quick)


def test_a_kept_outline_notices_facts_that_were_masked_and_packed_again(quick):
    def outline_now(known=None):
        with read_transaction(quick.paths) as db:
            return outline(db, "a", known)

    async def pack(recorder):
        async with recorder.writer.transaction() as db:
            await pack_session(db, "a")

    story = long()
    for number in range(60):
        story.read(f"/code/shop/q7Zx41pLmW/{number}.txt")
    imported(quick, story)
    before = outline_now()
    imported(quick, story.bash("env", "DB_PASSWORD=q7Zx41pLmW"))
    with_recorder(quick, pack)
    after = outline_now(before)
    assert ("q7Zx" in repr(before.entries), "q7Zx" in repr(after.entries)) == (True, False)


def test_forgetting_a_session_deletes_its_blocks(quick):
    imported(quick, long())
    quick.run("store", "forget", "a", "--yes")
    assert blocks(quick) == b""


def test_a_live_session_is_packed_once_it_ends(quick):
    story = Story("a", at=time.time() - 30).prompt()
    for number in range(8):
        story.bash(f"feed animal_{number}", "crumbs " * 150).spool(quick)
        ask(quick, "sessions")
    before = sorted(stored(quick, PLAIN))
    assert blocks(quick) == b""
    story.end().spool(quick)
    ask(quick, "sessions")
    assert stored(quick, "SELECT DISTINCT typeof(body) FROM texts") == ["blob"]
    assert sorted(stored(quick, PLAIN)) == before


def test_a_damaged_block_is_reported_and_costs_only_its_own_texts(quick):
    for log in imported(quick, long()):
        log.unlink()
    with closing(sqlite3.connect(quick.paths.database)) as db, db:
        db.execute(
            "UPDATE blocks SET packed = x'00' WHERE number = (SELECT max(number) FROM blocks)"
        )
    assert "store rebuild" in quick.run("search", "animal_59", check=False).stderr
    quick.run("store", "rebuild")
    assert (snippets(quick, "feed animal_1 ")[0], totals(quick, "tool_calls")) == (
        "feed animal_1",
        60,
    )
    assert snippets(quick, "animal_59") == []
