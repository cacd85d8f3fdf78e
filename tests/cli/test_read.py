"""`read` shows a conversation with the right text beside each entry, and nothing that is secret."""

import json
import os
import pty
import subprocess
from contextlib import closing

import pytest
import zstandard
from ctxstats.events.asides import Edit, edits_of_patch
from ctxstats.queries.conversation import outline
from ctxstats.store.database import open_for_reading
from recording import ask, configure, imported
from story import Story

LONG = "\n".join(f"line {number} of the output" for number in range(900))
MIDDLE = "line 450 of"
SECRET = "q7Zr2mXv9Lp4Kd8W"


def read(home, *more):
    return ask(home, "read", *more)["messages"]


def of_kind(home, kind, *more):
    return [each for each in read(home, *more) if each["kind"] == kind]


def test_it_has_each_step_in_order_and_each_dollar_once(quick, history):
    history.prompt("Fix it").inject("Mind the cents", "UserPromptSubmit")
    history.wait(1).assistant({"type": "thinking", "thinking": "Where is the cart?"})
    history.edit("cart.py", "a\nb", "a\nc").bash("curl x", denied="not here")
    history.call("Agent", {"prompt": "Look around"}, "Seen", details={"agentId": "a1"})
    with history.subagent("a1"):
        history.bash("ls", LONG).reply("Seen")
    imported(quick, history.compact(summary="So far").reply("Done"))
    found = read(quick)
    assert [(each["kind"], each["depth"]) for each in found if each["kind"] != "result"] == [
        *[(kind, 0) for kind in ("prompt", "hook", "thinking", "call", "call", "call")],
        *[(kind, 1) for kind in ("brief", "call", "reply")],
        *[(kind, 0) for kind in ("compaction", "reply")],
    ]
    texts = {each["text"] for each in found}
    assert {"Mind the cents", "Where is the cart?", "Look around", LONG, "So far"} <= texts
    edit, refused, agent, _ = of_kind(quick, "call")
    assert (edit["diff"].split("\n")[2:], refused["hook_action"]) == ([" a", "-b", "+c"], "refused")
    assert agent["agent_usd"] == pytest.approx(sum(e["cost_usd"] or 0 for e in found if e["depth"]))
    billed = ask(quick, "sessions")["sessions"][0]["cost_usd"]
    assert sum(each["cost_usd"] or 0 for each in found) == pytest.approx(billed)
    assert MIDDLE not in quick.run("read").stdout
    assert MIDDLE in quick.run("read", "--full").stdout


def test_a_rewound_branch_and_a_copy_are_marked(quick, history):
    history.user("First", parentUuid=None).reply("One")
    fork_point = history.logs[""][-1]["uuid"]
    history.wait(1).user("Wrong", parentUuid=fork_point).bash("ls").reply("Two")
    history.wait(1).user("Right", parentUuid=fork_point).reply("Three")
    fork = history.fork().prompt("Mine").reply("Four")
    imported(quick, history, fork)
    assert [e["text"] for e in read(quick, history.id) if e["rewound"]] == [
        "Wrong",
        "ls",
        "ok",
        "Two",
    ]
    assert [e["text"] for e in read(quick, fork.id) if not e["copied"]] == ["Mine", "Four"]
    assert not any(each["cost_usd"] for each in read(quick, fork.id) if each["copied"])


@pytest.mark.parametrize(
    "change",
    [
        lambda log: log.unlink(),
        lambda log: log.write_bytes(log.read_bytes()[:1500]),
        lambda log: log.write_bytes(b"\n".join(reversed(log.read_bytes().split(b"\n")))),
        lambda log: log.write_bytes(log.read_bytes().replace(b"line ", b"LINE ")),
    ],
)
def test_a_log_that_changed_gives_way_to_the_stored_excerpt(quick, history, change):
    imported(quick, history.prompt().bash("make", LONG).bash("ls", "x"))
    [log] = quick.path.glob(".claude/projects/*/*.jsonl")
    change(log)
    result = of_kind(quick, "result")[0]
    assert (result["source"], result["excerpt"]) == ("store", True)
    assert result["text"].startswith("line 0 of")
    assert "[excerpt, from the store]" in quick.run("read", "--full").stdout


def test_a_log_that_was_compressed_is_still_read(quick, history):
    imported(quick, history.prompt().bash("make", LONG))
    [log] = quick.path.glob(".claude/projects/*/*.jsonl")
    log.with_suffix(".jsonl.zst").write_bytes(zstandard.compress(log.read_bytes()))
    log.unlink()
    assert of_kind(quick, "result")[0]["text"] == LONG


def test_secrets_are_masked_wherever_the_log_repeats_them(quick, history):
    history.prompt().bash("make", f"{LONG}\n{SECRET}\n{LONG}")
    history.wait(1).assistant({"type": "thinking", "thinking": f"It is {SECRET}."})
    history.edit("notes.txt", "a", SECRET).edit(".env", "A=1", "WAREHOUSE=Zx81kkQp02mmTr77")
    for _ in range(20):
        history.bash("ls")
    imported(quick, history.prompt("marzipan").bash("env", f"DB_PASSWORD={SECRET}"))
    first = of_kind(quick, "call")[0]["id"]
    for command in ("read --full", f"read --json --around {first}", "export --conversation"):
        shown = quick.run(*command.split()).stdout
        assert (MIDDLE in shown, SECRET in shown, "Zx81kkQp" in shown) == (True, False, False)


def test_a_secret_that_only_thinking_names_is_masked_far_from_it(quick, history):
    history.prompt().bash("make", f"{LONG}\n{SECRET}\n{LONG}").reply(f"Try {SECRET}")
    for _ in range(20):
        history.bash("ls")
    history.wait(1).assistant({"type": "thinking", "thinking": f"So DB_PASSWORD={SECRET}"})
    imported(quick, history)
    shown = quick.run("read", "--json", "--around", of_kind(quick, "call")[0]["id"]).stdout
    assert (MIDDLE in shown, "Try [redacted" in shown, SECRET in shown) == (True, True, False)


@pytest.mark.parametrize("source", ["pruned", "not_kept"])
def test_text_that_the_user_did_not_want_is_not_taken_from_the_log(quick, history, source):
    configure(quick, f"[store]\ntext = {json.dumps(source == 'pruned')}\n")
    history.prompt("marzipan").inject("marzipan").edit("a.py", "a", "marzipan")
    imported(quick, history.bash("make", "marzipan").reply("The marzipan is done"))
    if source == "pruned":
        quick.run("store", "prune", "--older-than", "0d", "--yes")
    configure(quick, "")
    assert "marzipan" not in json.dumps(found := read(quick))
    assert {each["source"] for each in found} == {source}


def test_a_hit_opens_unfolded_in_its_own_session(quick, history):
    for number in range(60):
        history.bash(f"echo {number}", "the marzipan" if number == 30 else "plain")
    imported(quick, history, Story(live=False, at=history.now + 99).prompt())
    [hit] = ask(quick, "search", "marzipan")["hits"]
    shown = quick.run("read", "--around", hit["id"]).stdout
    assert "echo 30" in shown.partition("the search hit\n")[2].splitlines()[0]
    assert ("the marzipan" in shown, "plain" in shown, "echo 59" in shown) == (True, False, False)
    assert "has the id 0123" in quick.run("read", "--around", "0123", check=False).stderr


def test_a_refreshed_outline_equals_a_new_one(quick, history):
    imported(quick, history.prompt().bash("ls"))
    with closing(open_for_reading(quick.paths.database)) as db:
        earlier = outline(db, history.id)
    imported(quick, history.bash("pwd").reply())
    with closing(open_for_reading(quick.paths.database)) as db:
        fresh, whole = outline(db, history.id, earlier), outline(db, history.id)
    assert [e.id for e in fresh.entries] == [e.id for e in whole.entries]
    assert (len(fresh.entries), fresh.index_of(history.last_call)) == (4, 2)


def test_recorded_text_never_acts(quick, history):
    reply = "**b** <script>x</script> ![i](http://x/i) [l](javascript:y) \x1b]0;t\x07 &#x202e; ```"
    imported(quick, history.prompt("<img src=x>").reply(reply))
    page = quick.run("export", "--conversation", "--format", "html").stdout
    assert "<strong>b</strong>" in page
    assert not any(bad in page for bad in ("<script", "<img", 'href="javascript', "\x1b", "\u202e"))
    assert "\n````text\n**b**" in quick.run("export", "--conversation", "--format", "md").stdout
    assert quick.run("export", "--conversation", "--share", check=False).returncode == 2


@pytest.mark.parametrize("pager", ["tee paged", "true"])
def test_a_terminal_gets_the_pager_which_may_close_early(home, history, pager):
    imported(home, history.prompt().reply("**bold** \x1b]0;title\x07").bash("make", LONG * 9))
    ours, theirs = pty.openpty()
    options = {"env": home.env | {"PAGER": f"sh -c '{pager} >/dev/null'", "TERM": "xterm"}}
    options["env"].pop("NO_COLOR", None)
    command = [home.command, "read", "--full"]
    done = subprocess.run(command, stdout=theirs, stderr=subprocess.PIPE, cwd=home.path, **options)
    os.close(ours), os.close(theirs)
    assert (done.returncode, b"Traceback" in done.stderr) == (0, False)
    if pager != "true":
        paged = (home.path / "paged").read_text()
        assert ("\x1b[1mbold" in paged, MIDDLE in paged, "\x1b]" in paged) == (True, True, False)


@pytest.mark.parametrize(
    ("body", "old", "new"),
    [("@@ f\n a\n-b\n+c", "a\nb", "a\nc"), (" @@ -1 +1 @@\n -b\n +c", "b", "c"), (" -x", "", "-x")],
)
def test_a_patch_gives_its_edits(body, old, new):
    patch = f"*** Begin Patch\n*** Update File: a.py\n{body}\n*** End Patch"
    assert list(edits_of_patch(patch)) == [Edit("a.py", old, new)]
