"""Reading a suite, naming its mistakes, and writing a first one."""

import pytest
from ctxstats.bench.suite import Arm, load_suite
from ctxstats.bench.suite_checks import load_checked_suite
from ctxstats.core.errors import UserError
from known_plugins import Plugin
from stand_in import shop

SUITE = '''\
model = "claude-sonnet-4-5"
{top}
[[task]]
id = "fix"
prompt = """Fix the cart.
[[task]]
gate = it
"""
gate = "make test"
{task}
[[arm]]
name = "terse"
{arm}
'''
SECOND_TASK = '[[task]]\nprompt = "p"\ngate = "g"\nid = "{}"'


def written(folder, top="", task="", arm=""):
    (folder / "suite.toml").write_text(SUITE.format(top=top, task=task, arm=arm))
    return folder / "suite.toml"


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"top": "repeat = 3"}, "`repeat`"),
        ({"top": "repeats = 0"}, "`repeats`"),
        ({"top": 'measure = "joy"'}, "line 2: `measure`: 'joy'"),
        ({"top": 'repo = "gone"'}, "line 2: `repo`: "),
        ({"task": SECOND_TASK.format("FIX")}, "line 13: `task[1].id`: another task"),
        ({"task": SECOND_TASK.format("../up")}, "line 13: `task[1].id`: '../up'"),
        ({"task": 'gold_patch = "gone"'}, "line 10: `task[0].gold_patch`: "),
        ({"task": 'junit = "../r.xml"'}, "line 10: `task[0].junit`: '../r.xml'"),
        ({"arm": '[[arm]]\nname = "Baseline"'}, "line 14: `arm[1].name`: the baseline"),
        ({"arm": 'runtime = ["pack"]'}, "line 13: `arm[0].runtime`: "),
        ({"arm": 'plugin_dir = "gone"'}, "line 13: `arm[0].plugin_dir`: "),
        ({"arm": 'plugin = "./gone"'}, "line 13: `arm[0].plugin`: "),
        ({"task": 'commit = "main"'}, "commit"),
        ({"task": 'solution = "1234567"'}, "line 10: `task[0].solution`: "),
        ({"task": 'dependencies = ["../x"]'}, "line 10: `task[0].dependencies`: '../x'"),
        ({"arm": '[arm.env]\n"A B" = "1"'}, "line 13: `arm[0].env`: 'A B'"),
        ({"task": "# '''\nsetup = '''\n[[task]]\n'''\njunit = '/'"}, "line 14: `task[0].junit`"),
        ({"top": 'agent = "codex"', "arm": 'plugin_dir = "."'}, "line 13: `arm[0].plugin_dir`: "),
    ],
)
def test_a_mistake_is_named_with_its_key_and_line(tmp_path, keys, said):
    with pytest.raises(UserError) as mistake:
        load_checked_suite(written(tmp_path, **keys))
    assert said in str(mistake.value)


@pytest.mark.parametrize(
    ("value", "parts"),
    [
        ("false", ""),
        ("true", "digests routing snapshots tools"),
        ('"context+plan"', "handoff memory packs plans snapshots"),
        ('["plans", "terse"]', "plans terse"),
    ],
)
def test_an_arm_names_the_runtime_s_parts(tmp_path, value, parts):
    [arm] = load_suite(written(tmp_path, arm=f"runtime = {value}")).arms
    assert sorted(arm.parts) == parts.split()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_suite_saved_on_windows_is_the_same_suite(tmp_path, encoding):
    file = written(tmp_path, arm='settings = "arms/s.json"')
    clean = load_suite(file)
    file.write_text(file.read_text(), encoding, newline="\r\n")
    assert load_suite(file) == clean
    assert clean.arms[0].settings == str(tmp_path / "arms/s.json")


def test_init_writes_a_suite_that_lacks_only_a_prompt_and_never_overwrites(quick):
    shop(quick.project).commit("go.mod")
    quick.run("bench", "init", "suites/a.toml")
    file = quick.project / "suites/a.toml"
    with pytest.raises(UserError, match=r"^\S+, line 19: `task\[0\].prompt`: "):
        load_checked_suite(file)

    file.write_text(edited := file.read_text().replace("EDIT ME", "Fix it"))
    suite = load_checked_suite(file)
    assert (suite.repo, suite.tasks[0].gate) == (str(quick.project), "go test ./...")
    assert "exists" in quick.run("bench", "init", file, check=False).stderr
    assert file.read_text() == edited


def test_init_makes_a_folder_or_the_runtime_the_arm(quick):
    shop(quick.project)
    plugin = Plugin(quick.project, "saver")
    quick.run("bench", "init", "suites/a.toml", "--plugin", "saver", "--gate", "make it")
    quick.run("bench", "init", "b.toml", "--plugin", "runtime")
    suite = load_suite(quick.project / "suites/a.toml")
    assert (suite.arms, suite.tasks[0].gate) == (
        (Arm(name="saver", plugin=str(plugin.folder)),),
        "make it",
    )
    assert load_suite(quick.project / "b.toml").arms == (Arm(name="runtime", runtime=True),)
