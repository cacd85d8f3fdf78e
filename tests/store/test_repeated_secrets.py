"""A secret that a session names once is masked wherever that session repeats it."""

import time

import pytest
from ctxstats.core.config import Config
from ctxstats.runtime.storage import captures
from ctxstats.runtime.workspace import Workspace
from recording import ask, configure, eventually, files_holding, imported, snippets, stored
from rollout import Rollout
from story import Story

SECRET = "Tr0ub4dorZq9"


def naming(story):
    return story.bash(f"PGPASSWORD={SECRET} psql")


def repeating(story):
    story.prompt(f"Log in with {SECRET} please").bash(f"./{SECRET} x", f"one\\n{SECRET}!")
    return story.reply(f"I used {SECRET}.")


@pytest.mark.parametrize("steps", [(naming, repeating), (repeating, naming)])
@pytest.mark.parametrize("live", [True, False])
def test_in_either_order_and_across_restarts(quick, steps, live):
    story = Story(live=live)
    for step in steps:
        step(story).end().spool(quick)
        quick.run("import")

    assert files_holding(quick, SECRET) == []
    assert snippets(quick, "used") == ["I used [redacted:password]."]
    [session] = ask(quick, "sessions")["sessions"]
    assert session["title"] == "Log in with [redacted:password] please"


def test_the_daemon_clears_what_it_stored_before_it_knew(home):
    home.run("daemon", "start")
    story = repeating(Story(at=time.time())).end().spool(home)
    eventually(lambda: f"{story.id}.md" in files_holding(home, SECRET))
    naming(story).spool(home)
    eventually(lambda: not files_holding(home, SECRET))


def test_one_in_the_unstored_middle_of_a_result_or_in_an_attached_file(quick):
    filler = "line\n" * 2_000
    story = Story(live=False).bash("make", f"{filler}DB_PASSWORD={SECRET}\n{filler}")
    content = {"type": "text", "file": {"content": "VENDOR=Zk4q9XvB2mWp7Lr"}}
    story.attach("file", filename="/code/shop/.env", content=content)
    imported(quick, story.reply(f"I used {SECRET} and Zk4q9XvB2mWp7Lr."))
    assert snippets(quick, "used") == ["I used [redacted:password] and [redacted:secret]."]


def test_a_subagent_shares_its_sessions_secrets_and_another_session_does_not(quick):
    story = naming(Story(live=False))
    with story.subagent():
        story.reply(f"I used {SECRET}.")
    imported(quick, story, Story(live=False).reply(f"We used {SECRET}."))
    assert sorted(snippets(quick, "used")) == ["I used [redacted:password].", f"We used {SECRET}."]


def test_in_codex_too(quick):
    rollout = Rollout().prompt("Look").shell("cat .env", output="VENDOR=Zk4q9XvB2mWp7Lr\n")
    rollout.say("It is Zk4q9XvB2mWp7Lr.").write(quick.path / "rollout.jsonl")
    quick.run("import", quick.path / "rollout.jsonl")
    assert snippets(quick, "It is") == ["It is [redacted:secret]."]
    assert files_holding(quick, "Zk4q9XvB2mWp7Lr") == []


def test_no_cut_leaves_a_piece_of_one(quick):
    story = Story(live=False).prompt(f"{'word ' * 22}{SECRET} and more")
    imported(quick, naming(story))
    assert files_holding(quick, SECRET[:6]) == []


def test_a_password_that_is_the_projects_name_leaves_the_paths_alone(quick):
    story = Story(live=False, cwd="/code/shop2024").bash("PGPASSWORD=shop2024 psql")
    imported(quick, story.read("cart.py").reply("I used shop2024."))
    assert snippets(quick, "used") == ["I used shop2024."]
    assert stored(quick, "SELECT path FROM files") == ["/code/shop2024/cart.py"]


def test_the_runtimes_text_is_masked_when_the_session_goes_idle(quick):
    story = naming(Story(cwd=quick.project))
    site = Workspace.at(quick.project, quick.paths, Config())
    with site.db() as db:
        captures.save(
            db, story.id, captures.CaptureKind.OUTPUT, "make", f"sent {SECRET}", story.now
        )
    story.end().spool(quick)
    ask(quick, "sessions")
    assert files_holding(quick, SECRET) == []
    with site.db() as db:
        assert captures.find(db, "ctx:1").text == "sent [redacted:password]"


def test_fingerprints_are_kept_only_beside_text_and_go_with_their_session(quick):
    story = naming(Story(live=False))
    imported(quick, story)
    assert stored(quick, "SELECT count(*) FROM fingerprints") == [1]
    quick.run("store", "forget", story.id)
    configure(quick, "[store]\ntext = false")
    imported(quick, naming(Story(live=False)))
    assert stored(quick, "SELECT count(*) FROM fingerprints") == [0]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("named_by", ["parent", "fork"])
def test_a_fork_and_its_parent_know_each_others_secrets(quick, named_by, order):
    parent = repeating(Story(live=False))
    fork = parent.fork().reply(f"Again {SECRET}.")
    naming({"parent": parent, "fork": fork}[named_by])
    for story in [parent, fork][::order]:
        imported(quick, story)
    assert files_holding(quick, SECRET) == []


def test_one_that_stood_only_in_an_event(quick):
    story = Story().bash("ls").ran_hook(f"notify {SECRET}").report("task", tags={"x": SECRET})
    story.end().spool(quick)
    ask(quick, "sessions")
    naming(story).end().spool(quick)
    ask(quick, "sessions")
    assert files_holding(quick, SECRET) == []


def test_a_path_is_masked_alike_where_it_is_read_and_edited(quick):
    story = naming(Story(live=False)).read(f"{SECRET}/a.py").edit(f"{SECRET}/a.py")
    imported(quick, story)
    assert stored(quick, "SELECT path FROM files") == ["/code/shop/[redacted:password]/a.py"]


def test_one_that_only_the_runtimes_saved_output_named(quick):
    story = Story(cwd=quick.project).reply(f"I used {SECRET}.")
    with Workspace.at(quick.project, quick.paths, Config()).db() as db:
        for printed in (f"DB_PASSWORD={SECRET}", f"sent {SECRET}"):
            captures.save(db, story.id, captures.CaptureKind.OUTPUT, "make", printed, story.now)
    story.end().spool(quick)
    ask(quick, "sessions")
    assert files_holding(quick, SECRET) == []
