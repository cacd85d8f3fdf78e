"""A user's own profiles: the documented example, broken ones, and a new one on old sessions."""

import hashlib
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from ctxstats.core.config import Config, Section
from ctxstats.events import patterns
from ctxstats.events.profile import Content, Profile, Profiles, Tool
from ctxstats.events.types import Prompt, SnapshotFound, ToolsOffered
from ctxstats.settings.loading import Settings
from ctxstats.signals.records import Call
from story import Story

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples/profiles/librarian.toml"


@pytest.fixture
def story():
    story = Story()
    story.setup = Settings(Config(), Profiles.load(EXAMPLE.parent))
    return story


def look_up(story):
    story.call("mcp__librarian__lookup", {"question": "tax"}, "tax.py: the rates")
    return story.call("mcp__librarian__lookup", {"question": "vat"}, "Nothing on that.")


def test_the_example_that_the_page_links_to_uses_and_explains_every_key():
    assert f"(../{EXAMPLE.relative_to(ROOT)})" in (ROOT / "docs/plugins.md").read_text()
    comments = "".join(re.findall(r"(?m)^#.*", EXAMPLE.read_text()))
    profile = Profiles.load(EXAMPLE.parent).by_name["librarian"]
    keys = [*Tool.__struct_fields__, *Content.__struct_fields__]
    for name in Profile.__struct_fields__:
        if isinstance(section := getattr(profile, name), Section):
            assert all(getattr(section, key) for key in section.__struct_fields__)
            keys += section.__struct_fields__
        elif name not in ("tools", "content"):
            keys.append(name)
    assert [key for key in keys if f"`{key}`" not in comments] == []


def test_the_example_recognises_its_plugins_work(story):
    look_up(story.inject("The librarian is in.").prompt("You are the librarian. Sort these."))
    story.call("mcp__librarian__borrow", {"url": "a"}, "1 borrowed, 3 on the shelf")
    story.call("mcp__librarian__run", {"script": "cat cart.py"})
    story.call("mcp__librarian__skim", {"file": "tax.py"})
    story.bash("curl a", denied="librarian: use borrow instead")
    story.bash("rm -r a", denied="librarian: not allowed")
    story.compact(restore="Where you left off: the cart").reply()

    assert story.reading("runtime.search_hit_rate").fraction == (1, 2)
    assert story.reading("runtime.fetch_cache_hit_rate").fraction == (3, 4)
    assert story.reading("runtime.ctx_substitution_rate").part("librarian").fraction == (1, 2)
    assert story.value("runtime.restore_success") is True
    session = story.analysis().session
    read = {each.path for call in session.all(Call) for each in call.input.reads}
    assert read == {"/code/shop/cart.py", "/code/shop/tax.py"}
    assert [prompt.helper_of for prompt in session.all(Prompt)] == ["librarian"]


def test_the_example_finds_its_pack_memories_and_handoffs(story):
    story.inject("The librarian is in.\nCard 7: see vat.py\nStill to do: round in tax.py").prompt()
    shelf = "Shelf: /code/shop/src\ncart.py:3-9\nmail.py:1-2"
    story.call("mcp__librarian__lookup", {"question": "total"}, shelf)
    story.call("mcp__librarian__lookup", {"question": "vat"}, "The library is closed\nvat.py:1-2")
    story.call("mcp__librarian__recall", {"topic": "sums"}, "Use `add_up` for sums.")
    story.call("mcp__librarian__desk", {"code": "l.skim('src/cart.py'); l.annotate('tax.py', 'x')"})
    story.call("mcp__librarian__sign_out", {}).reply("I called add_up.")

    assert story.value("plugin.context_files_selected") == ["src/cart.py", "src/mail.py"]
    assert story.value("harness.context_files_used_by_agent") == ["src/cart.py", "tax.py"]
    assert story.reading("runtime.search_hit_rate").fraction == (1, 1)
    assert story.reading("derived.retrieval_precision").fraction == (1, 2)
    assert story.reading("plugin.prior_session_reuse").fraction == (1, 1)
    left = story.reading("plugin.handoff_summary_created")
    assert (left.value, left.basis) == (True, "estimated")


def test_a_users_profile_keeps_a_server_that_a_shipped_one_also_describes(story, tmp_path):
    mine = "name = 'mine'\nservers = 'serena'\ntools.find_symbol.role = 'search'"
    (tmp_path / "mine.toml").write_text(mine)
    story.setup = Settings(Config(), Profiles.load(tmp_path))

    [call] = story.call("mcp__serena__find_symbol", {"name_path_pattern": "a"}).analysis().calls

    assert call.input.plugin == "mine"


def test_the_examples_probe_finds_a_snapshot(story, tmp_path):
    story.prompt().compact().write(tmp_path)
    (tmp_path / "librarian").mkdir()
    name = hashlib.sha256(story.cwd.encode()).hexdigest()[:16]
    with closing(sqlite3.connect(tmp_path / f"librarian/{name}.db")) as db:
        db.execute("CREATE TABLE snapshots AS SELECT ? session, 5 saved_at", (story.id,))
    assert story.analysis().session.all(SnapshotFound) == [
        SnapshotFound(id="librarian:5.0", at=5, plugin="librarian")
    ]


@pytest.mark.parametrize(
    ("right", "wrong", "named"),
    [
        ('name = "librarian"', "name = librarian", "line 8"),
        ('name = "librarian"', 'name = ""', "`name`"),
        ("servers = '^(", "servers = '^((", "`^(("),
        ("nudge = '^Librarian tip:'", "nudge = '[tip'", "`[tip`"),
        ("refused = ", "refuse = ", "`refuse`"),
        ("[helpers]", "[helper]", "`helper`"),
        ("cached = '^Already on the shelf'", "cached = true", "`fetch.cached`"),
        ('{ role = "read"', '{ role = "reading"', "`tools.skim.role`"),
        ('takes = ["url"]', 'takes = "url"', "`tools.borrow.takes`"),
        ('shelve = { role = "index" }', "shelve = {}", "`tools.shelve`"),
        ('kind = "pack"', 'kind = "parcel"', "`content"),
        ('tools = ["recall"]', 'tools = ["remember"]', "`remember`"),
        ('tools = ["sign_out"]', "", "`injections`"),
        ("Shelf: (?P<path>", "Shelf: (", "(?P<path>"),
        ("^Card (", "^Card ((", "`^Card (("),
    ],
)
def test_a_broken_profile_is_named_with_its_fault_and_the_others_load(
    tmp_path, right, wrong, named
):
    text = EXAMPLE.read_text()
    (tmp_path / "broken.toml").write_text(text.replace(right, wrong))
    (tmp_path / "sound.toml").write_text('name = "sound"')

    profiles = Profiles.load(tmp_path)

    [problem] = profiles.problems
    assert "broken.toml" in problem
    assert named in problem
    assert {"sound", "context-mode"} <= profiles.by_name.keys()
    assert "librarian" not in profiles.by_name


def test_a_pattern_that_never_ends_is_named_and_then_ignored(story, tmp_path, monkeypatch):
    monkeypatch.setattr(patterns, "MAX_SECONDS", 0.05)
    (tmp_path / "slow.toml").write_text("name = 'slow'\n[helpers]\nprompt = '^(a|a)*$'")
    story.setup = Settings(Config(), Profiles.load(tmp_path))

    collector = story.prompt("a" * 80 + "!").prompt("a" * 80 + "?").collector()

    [problem] = collector.problems
    assert "`^(a|a)*$`" in problem.reason and "0.05 s" in problem.reason
    assert sum(isinstance(event, Prompt) for _, event in collector.events) == 1


def test_a_pattern_too_large_to_compile_leaves_its_profile_out(tmp_path):
    (tmp_path / "huge.toml").write_text("name = 'huge'\nservers = '(a{9999}){9999}'")

    profiles = Profiles.load(tmp_path)

    [problem] = profiles.problems
    assert "huge.toml" in problem and "repeats" in problem
    assert "huge" not in profiles.by_name


@pytest.mark.parametrize(("tool", "plugin"), [("ctx_read", "ctx-stats-runtime"), ("weather", "")])
def test_a_server_with_none_of_a_plugins_tools_is_not_that_plugin(story, tool, plugin):
    [offer] = story.offer(f"mcp__ctx__{tool}").analysis().session.all(ToolsOffered)
    assert offer.plugin == plugin


@pytest.mark.parametrize("daemon", [False, True])
def test_a_new_profile_reads_again_the_transcripts_that_still_exist(quick, daemon):
    kept, deleted = (look_up(Story(live=False).prompt()) for _ in range(2))
    kept.write(quick.path / ".claude")
    transcript = deleted.write(quick.path / ".claude")
    quick.run("import")
    if daemon:
        quick.run("daemon", "start")

    def hit_rate(story):
        reading = quick.json("show", story.id)["signals"]["runtime.search_hit_rate"]
        return reading["value"], reading["basis"]

    assert hit_rate(kept) == (1, "estimated")
    transcript.unlink()
    quick.paths.profiles.mkdir(parents=True)
    shutil.copy(EXAMPLE, quick.paths.profiles)
    (quick.paths.profiles / "broken.toml").write_text("name = 7")

    assert (hit_rate(kept), hit_rate(deleted)) == ((0.5, "measured"), (1, "estimated"))
    assert re.search(r"broken\.toml.*name", quick.run("sessions").stderr)
