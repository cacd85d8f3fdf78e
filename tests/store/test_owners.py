"""Any family of forks, read in any order and in any pieces, gets the documented owners."""

import tempfile
import time
from collections import Counter
from datetime import UTC, datetime
from functools import cmp_to_key
from pathlib import Path, PurePath

import anyio
from ctxstats.clients.claude.transcript import TranscriptReader, TranscriptState
from ctxstats.events.collector import Collector
from ctxstats.events.jsonl import read_lines
from ctxstats.store import forgetting, log, owners
from ctxstats.store.connection import connect, transaction
from ctxstats.store.rows import Rows, SourceRow
from hypothesis import given, settings
from hypothesis import strategies as st
from story import START, Story, as_jsonl

RULES = Story().setup.rules
COUNTED = """
SELECT s.id FROM events JOIN sessions s ON s.number = session WHERE kind = 'reply' AND NOT copied
"""
ANY = st.integers(0, 99)
FORK = st.sampled_from(["old client", "names makers", "names parent", "replays", "only the end"])
STEPS = st.lists(st.tuples(st.just("grow") | FORK, ANY, ANY), min_size=3, max_size=14)
ACTIONS = st.sampled_from(["read", "read", "read", "decide", "read anew", "forget"])
PLANS = st.lists(st.tuples(ACTIONS, ANY, ANY), max_size=16)


def family(steps, names, *, one_clock):
    """Without `one_clock`, the own lines of several forks start at the same instant."""
    stories, now = [Story(names[0], live=False).reply()], START + 1
    for step, which, cut in steps:
        story = stories[which % len(stories)]
        now += 1
        if step == "grow":
            story.now = now - 1 if one_clock else story.now
            story.reply()
            continue
        fork, kept = story.fork(names[len(stories)]), cut % len(story.logs[""])
        fork.logs[""] = (
            fork.logs[""][kept:] if step == "only the end" else fork.logs[""][: kept + 1]
        )
        for line in fork.logs[""]:
            if step == "names makers":
                line.setdefault("requestSessionId", story.id)
            elif step in ("names parent", "replays"):
                line["requestSessionId"] = story.id
            if step == "replays":
                now += 1
                line["timestamp"] = datetime.fromtimestamp(now, UTC).isoformat()
        fork.now = max(now * (step == "replays"), fork.now)
        stories.append(fork)
    return {story.id: story.logs[""] for story in stories}


def documented(logs):
    """How many replies each session owns, by comparing every two holders of each."""
    times = {
        name: {
            line["uuid"]: datetime.fromisoformat(line["timestamp"]).timestamp() for line in lines
        }
        for name, lines in logs.items()
    }

    def own_lines_start(name, other):
        own = [at for line, at in times[name].items() if times[other].get(line) != at]
        return min(own, default=max(times[name].values()) + 0.5)

    def owner(message):
        holders = {name for name in logs if message in times[name]}

        def rank(name, other):
            names_another = any(line.get("requestSessionId") in holders for line in logs[name])
            return names_another, times[name][message], own_lines_start(name, other), name

        return min(holders, key=cmp_to_key(lambda a, b: -1 if rank(a, b) < rank(b, a) else 1))

    return Counter(map(owner, {message for each in times.values() for message in each}))


async def read(db, name, lines):
    collector, rows = Collector(RULES), Rows()
    reader = TranscriptReader(PurePath(f"/logs/{name}.jsonl"), collector, TranscriptState())
    read_lines(reader, collector, as_jsonl(lines))
    rows.add(collector, name.encode())
    rows.sources.append((SourceRow(name.encode(), 0, 0, "", b""), 0))
    await log.append(db, rows, time.time())


async def decided(db):
    while session := await owners.next_undecided(db):
        await owners.assign_owners(db, session)
    return Counter(name for (name,) in await db.execute_fetchall(COUNTED))


async def follow(db, logs, plan):
    """Carry out the plan, then read all that is left. Returns the logs that were not forgotten."""
    logs = dict(logs)
    for action, which, cut in plan:
        name = sorted(logs)[which % len(logs)]
        if action == "forget" and len(logs) > 1:
            await read(db, name, logs.pop(name))
            await forgetting.forget_sessions(db, [name], 0)
        elif action == "read anew":
            chosen = "session = (SELECT number FROM sessions WHERE id = ?)"
            await db.execute_fetchall(f"DELETE FROM events WHERE {chosen}", (name,))
            await read(db, name, logs[name])
        else:
            await read(db, name, logs[name][: cut % len(logs[name]) + 1])
        if action == "decide" or cut % 2:
            await decided(db)
    for name, lines in logs.items():
        await read(db, name, lines)
        await decided(db)
    return logs


def in_a_store(work):
    async def run(file):
        async with connect(file) as db, transaction(db):
            await work(db)

    with tempfile.TemporaryDirectory() as folder:
        anyio.run(run, Path(folder, "store.db"))


@settings(max_examples=30, deadline=None, derandomize=True)
@given(STEPS, st.permutations("abcdefghijklmno"), PLANS)
def test_the_owner_is_the_documented_one(steps, names, plan):
    async def work(db):
        logs = await follow(db, family(steps, names, one_clock=True), plan)
        assert await decided(db) == documented(logs)

    in_a_store(work)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(STEPS, st.permutations("abcdefghijklmno"), PLANS)
def test_ties_end_as_if_everything_had_been_read_at_once(steps, names, plan):
    async def work(db):
        logs = await follow(db, family(steps, names, one_clock=False), plan)
        in_pieces = await decided(db)
        await owners.clear_owners(db)
        assert in_pieces == await decided(db)
        assert in_pieces.total() == documented(logs).total()

    in_a_store(work)
