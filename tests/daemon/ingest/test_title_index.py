"""The names that users give Codex's threads."""

from datetime import UTC, datetime

import pytest
from recording import ask
from rig import wait_until
from rollout import Rollout, as_bytes, session_of
from story import START


def add_log(home, prompt="Fix it", log=None):
    log = log or Rollout().prompt(prompt).say("Done").bill()
    folder = home.path / ".codex/sessions/2026"
    folder.mkdir(parents=True, exist_ok=True)
    log.write(folder / f"rollout-{log.id}.jsonl")
    return log


def rename(home, thread, *names, at=START + 100):
    stamp = datetime.fromtimestamp(at, UTC).isoformat()
    lines = [{"id": thread, "thread_name": name, "updated_at": stamp} for name in names]
    with (home.path / ".codex/session_index.jsonl").open("ab") as index:
        index.write(as_bytes(lines))


def titles(home):
    return sorted(each["title"] for each in ask(home, "sessions")["sessions"])


def is_stored(home, text):
    return any(text in file.read_bytes() for file in home.paths.database.parent.glob("store.db*"))


def test_the_last_rename_in_a_rollout_wins_though_it_repeats_an_earlier_one():
    log = Rollout().prompt("Fix it")
    for name in ("Cart", "Totals", "Cart"):
        log.now = START
        log.event("thread_name_updated", thread_name=name)
    assert session_of(log).info.title == "Cart"


def test_each_rename_shows_at_the_next_question(quick):
    log = add_log(quick)
    quick.run("import")
    for name in ("Cart", "Totals", "Cart"):
        rename(quick, log.id, name)
        assert titles(quick) == [name]


def test_a_running_daemon_takes_a_rename_unasked(home):
    log = add_log(home)
    home.run("import")
    home.run("daemon", "start")
    rename(home, log.id, "Marzipan")
    assert wait_until(lambda: is_stored(home, b"Marzipan"))


@pytest.mark.parametrize(("seconds", "title"), [(-100, "In the log"), (100, "In the index")])
def test_the_later_of_the_rollouts_name_and_the_indexs_wins(quick, seconds, title):
    log = Rollout().prompt("Go").event("thread_name_updated", thread_name="In the log")
    rename(quick, add_log(quick, log=log).id, "In the index", at=START + seconds)
    quick.run("import")
    assert titles(quick) == [title]


def test_a_name_waits_for_its_log_and_is_not_stored_without_it(quick):
    add_log(quick)
    later = Rollout().prompt("Go")
    rename(quick, later.id, "Marzipan")
    quick.run("import")
    assert titles(quick) == ["Fix it"]
    assert not is_stored(quick, b"Marzipan")
    add_log(quick, log=later)
    assert titles(quick) == ["Fix it", "Marzipan"]


def test_a_forgotten_session_stays_away_and_the_others_still_get_names(quick):
    gone, kept = add_log(quick), add_log(quick)
    rename(quick, gone.id, "Secret")
    quick.run("import")
    quick.run("store", "forget", gone.id, "--yes")
    rename(quick, gone.id, "Still secret")
    rename(quick, kept.id, "Kept")
    assert titles(quick) == ["Kept"]


@pytest.mark.parametrize("place", [".codex", ".codex/sessions/2026"])
def test_a_folder_that_is_imported_once_gets_its_names_once(quick, place):
    log = add_log(quick)
    (quick.path / ".codex/session_index.jsonl").write_bytes(b'{"id": 7}\n\xff cut\n')
    rename(quick, log.id, "Cart", " ")
    assert quick.json("import", quick.path / place)["skipped"] == []
    rename(quick, log.id, "Totals")
    assert titles(quick) == ["Cart"]
