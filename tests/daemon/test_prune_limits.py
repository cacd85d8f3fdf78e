"""Nothing is pruned unless the user sets a limit, and what was pruned is said."""

import os
import sqlite3
import time
import uuid
from contextlib import closing

import pytest
from ctxstats.core.config import Config
from ctxstats.core.protocol import Prune
from ctxstats.daemon.retention import apply_limits, prune
from ctxstats.mcp_server.tools import search_history
from ctxstats.queries import storage
from ctxstats.queries.lookups import Lookups
from ctxstats.runtime.storage import captures
from ctxstats.runtime.workspace import Workspace
from ctxstats.store import prune_plan, pruning
from recorders import with_recorder
from recording import ask, configure, files_holding, imported, snippets, stored
from story import Story

DAY = 86_400


def aged(days, text, **options):
    return Story(live=False, at=time.time() - days * DAY, **options).prompt("Go").reply(text)


def said(home, *words):
    return " ".join(home.run(*words, check=False).stdout.split())


def day(days_ago):
    return time.strftime("%Y-%m-%d", time.gmtime(time.time() - days_ago * DAY))


def kept(home, *words):
    return [word for word in words if snippets(home, word)]


def test_with_no_limit_nothing_goes_however_large_or_old(quick, monkeypatch):
    monkeypatch.setattr(prune_plan, "used_bytes", lambda _: 10**12)
    [log] = imported(quick, aged(900, "zebra"))
    log.unlink()
    workspace, long_ago = (
        Workspace.at(quick.project, quick.paths, Config()),
        time.time() - 900 * DAY,
    )
    with workspace.db() as db:
        captures.save(db, log.stem, captures.CaptureKind.OUTPUT, "make", "okapi", long_ago)
        db.execute("INSERT INTO plans VALUES (?, 1, ?, 'quagga')", (log.stem, long_ago))
        db.execute("INSERT INTO facts VALUES ('f', ?, 1, 1, '', 0, 'tapir')", (log.stem,))
        db.execute("INSERT INTO launches VALUES (?, ?, 'launched')", (log.stem, long_ago))
        db.execute("INSERT INTO versions VALUES (1, 'indexed.py', '', '', '')")
    os.utime(workspace.database, (long_ago, long_ago))

    with_recorder(quick, apply_limits)

    assert "No limit" in said(quick, "store", "prune")
    words = ["zebra", "okapi", "quagga", "tapir", "indexed.py"]
    assert [word for word in words if files_holding(quick, word)] == words[:4]
    with workspace.db() as db:
        assert db.execute("SELECT * FROM launches").fetchall() == []
    assert "STORE" not in said(quick) and ask(quick, "search", "x")["pruned"] is None


def test_an_unused_database_that_holds_only_an_index_goes(quick):
    imported(quick, aged(1, "zebra"))
    workspace = Workspace.at(quick.project, quick.paths, Config())
    with workspace.db() as db:
        db.execute("INSERT INTO versions VALUES (1, 'indexed.py', '', '', '')")
    with_recorder(quick, apply_limits)
    assert workspace.database.exists()
    os.utime(workspace.database, (1, 1))
    with_recorder(quick, apply_limits)
    assert not workspace.database.exists()


def test_a_large_store_is_named_with_the_command_that_prunes_it(quick, monkeypatch):
    imported(quick, aged(1, "zebra"))
    assert "store prune" not in said(quick) + said(quick, "doctor")
    monkeypatch.setattr(storage, "_LARGE_BYTES", 1_000)
    size = quick.paths.database.stat().st_size
    for shown in (said(quick), said(quick, "doctor")):
        assert f"{size / 1e6:.1f} MB" in shown
        assert "ctx-stats store prune --dry-run --older-than 6mo" in shown
    assert ask(quick)["store"]["bytes"] == size


@pytest.mark.parametrize("by", ["daemon", "command"])
@pytest.mark.parametrize(
    ("limit", "notice"),
    [("max_text_days = 0.01", "acts as 7"), ("max_megabytes = 0.001", "can't be met")],
)
def test_a_configured_limit_spares_the_last_week_and_says_so(quick, by, limit, notice):
    imported(quick, aged(7.1, "zebra"), aged(6.9, "okapi"), aged(0.1, "quagga"))
    with Workspace.at(quick.project, quick.paths, Config()).db() as db:
        captures.save(
            db, "other", captures.CaptureKind.OUTPUT, "make", "tapir", time.time() - 6 * DAY
        )
    configure(quick, f"[store]\n{limit}")
    if by == "daemon":
        with_recorder(quick, apply_limits)
    else:
        assert "7 days" in said(quick, "store", "prune")
    assert kept(quick, "zebra", "okapi", "quagga") == ["okapi", "quagga"]
    assert files_holding(quick, "tapir")
    assert notice in said(quick) and notice in said(quick, "doctor")


def test_a_typed_size_spares_the_last_week_and_a_typed_age_does_not(quick):
    imported(quick, aged(8, "zebra"), aged(0.1, "okapi"))
    assert "over the 0.001 MB" in said(quick, "store", "prune", "--max-megabytes", "0.001")
    assert kept(quick, "zebra", "okapi") == ["okapi"]
    quick.run("store", "prune", "--older-than", "0d")
    assert stored(quick, "SELECT count(*) FROM texts") == [0]


def test_a_configured_size_takes_the_oldest_and_a_lower_one_more(quick, history):
    for number in range(200):
        history.reply(f"mark{number:03} " + " ".join(uuid.uuid4().hex for _ in range(200)))
    imported(quick, history)
    for limit in (2, 1):
        configure(quick, f"[store]\nmax_megabytes = {limit}")
        assert f"over the {limit} MB" in said(quick)
        with_recorder(quick, apply_limits)
        assert limit * 0.7e6 < quick.paths.database.stat().st_size <= limit * 1e6
    assert kept(quick, "mark000", "mark199") == ["mark199"]


def test_the_cut_off_follows_the_clock_a_day_at_a_time_but_old_imports_go_at_once(quick):
    def apply(days):
        configure(quick, f"[store]\nmax_text_days = {days}")
        with_recorder(quick, apply_limits)

    imported(quick, aged(40, "zebra"), aged(29.8, "okapi"), aged(28.5, "quagga"))
    apply(30)
    apply(29.5)
    assert kept(quick, "zebra", "okapi") == ["okapi"]
    imported(quick, aged(50, "tapir"))
    apply(29.5)
    assert kept(quick, "okapi", "tapir", "quagga") == ["quagga"]
    apply(28)
    assert kept(quick, "quagga") == []


def damage_the_sessions(home):
    with closing(sqlite3.connect(home.paths.database)) as db:
        [(page,)] = db.execute("SELECT rootpage FROM sqlite_schema WHERE name = 'sessions'")
    with home.paths.database.open("r+b") as file:
        file.seek((page - 1) * 8192)
        file.write(b"\xa5" * 8192)


@pytest.mark.parametrize("damaged", [False, True])
def test_what_went_is_said_everywhere_also_after_a_rebuild(quick, monkeypatch, damaged):
    quick.env["TZ"] = "UTC"
    imported(quick, aged(100, "zebra"), aged(1, "okapi", cwd="/code/blog"))
    configure(quick, "[store]\nmax_text_days = 30")
    with_recorder(quick, apply_limits)
    configure(quick, "")
    if damaged:
        damage_the_sessions(quick)
    assert ("damaged" in said(quick, "store", "rebuild")) == damaged

    facts = [day(30), "store.max_text_days", "2 texts", day(0)]
    for words in ([], ["doctor"], ["search", "zebra"], ["search", "okapi"]):
        shown = said(quick, *words)
        assert [fact for fact in facts if fact not in shown] == []
    for narrowed in (["--since", "7d"], ["--project", "/code/blog"], ["--until", "200d"]):
        assert "pruned" not in said(quick, "search", "zebra", *narrowed)
    found = ask(quick, "search", "zebra")
    assert (found["hits"], found["pruned"]["sessions"]) == ([], 1)
    assert found["pruned"]["before"].startswith(day(30))
    assert found["pruned"]["by"] == ask(quick)["store"]["pruned"]
    assert [(e["limit"], e["texts"]) for e in found["pruned"]["by"]] == [("store.max_text_days", 2)]
    monkeypatch.setenv("HOME", str(quick.path))
    assert "1 session" in search_history("zebra", project="all").notes[-1]
    assert "1 session" in Lookups(quick.paths).search("zebra").pruned.notice()


def test_a_cut_off_never_moves_back_nor_lies_ahead(quick):
    story = aged(20, "zebra")
    imported(quick, story)
    for before in (4e9, 1):
        with_recorder(quick, lambda recorder, at=before: prune(recorder, Prune(at, "", [story.id])))
    quick.run("import", story.wait(21 * DAY).reply("okapi").write(quick.path / "copy"))
    assert kept(quick, "zebra", "okapi") == ["okapi"]


def test_a_prune_that_is_cut_short_is_finished_and_counted_once(quick, monkeypatch):
    async def fail_on_the_second(db, session, real=pruning.prune_session):
        if stored(quick, "SELECT count(*) FROM texts") == [2]:
            raise sqlite3.OperationalError("disk I/O error")
        return await real(db, session)

    imported(quick, aged(100, "zebra"), aged(90, "okapi"))
    with monkeypatch.context() as patch:
        patch.setattr(pruning, "prune_session", fail_on_the_second)
        assert quick.run("store", "prune", "--older-than", "30d", check=False).returncode == 1
    assert "cut short" in said(quick, "store", "prune", "--dry-run")
    assert "2 texts" in said(quick, "store", "prune")
    assert files_holding(quick, "zebra") + files_holding(quick, "okapi") == []
    assert [(e["limit"], e["texts"]) for e in ask(quick)["store"]["pruned"]] == [
        ("--older-than", 4)
    ]
