"""`config` says where each setting and path came from."""

import re

import pytest
from ctxstats.core.config import Config
from installing import CHECKOUT
from recording import configure

TEXT = """\
store.max_text_days = 90

[signals]
# loop_threshold = 9
verification_patterns = [
  '[bold]smoke',
]

[prices]
"house-1.5" = {input = 3, output = 15}
"""


def settings(home):
    found = home.json("config")["settings"]
    return {each["key"]: (each["value"], each["source"], each["line"]) for each in found}


def test_with_no_file_every_section_has_its_defaults(quick):
    found = settings(quick)
    assert {key.partition(".")[0] for key in found} == set(Config.__struct_fields__)
    assert {source for _, source, _ in found.values()} == {"default"}


def test_a_setting_names_the_line_on_which_it_starts(quick):
    configure(quick, TEXT)
    found = settings(quick)
    assert found["store.max_text_days"] == (90, "file", 1)
    assert found["signals.verification_patterns"] == (["[bold]smoke"], "file", 5)
    assert found["signals.loop_threshold"] == (3, "default", None)
    assert found['prices."house-1.5".output'] == (15, "file", 10)
    assert found['prices."house-1.5".cache_read'] == (None, "default", None)
    assert '["[bold]smoke"] config.toml:5' in " ".join(quick.run("config").stdout.split())


def test_the_example_file_has_every_setting_and_the_true_defaults(quick):
    defaults, example = settings(quick), (CHECKOUT / "examples/config.toml").read_text()
    configure(quick, example)
    assert settings(quick) == defaults
    configure(quick, re.sub(r"(?m)^#(?=\S)", "", example))
    found = settings(quick)
    assert {source for _, source, _ in found.values()} == {"file"}
    changed = [key for key in defaults.keys() & found.keys() if found[key][0] != defaults[key][0]]
    assert [key for key in changed if defaults[key][0] not in (None, [])] == []


def test_a_path_names_the_variable_that_moved_it(quick):
    moved = {"CTX_STATS_HOME": quick.path / "moved"}
    places = {each["name"]: each for each in quick.json("config", env=moved)["paths"]}
    assert places["store"]["path"] == str(quick.path / "moved/store.db")
    assert (places["store"]["variable"], places["hooks"]["variable"]) == ("CTX_STATS_HOME", None)
    assert not (quick.path / "moved").exists()


def test_a_broken_file_is_named_with_its_key(quick):
    configure(quick, "[store]\ntxet = false\n")
    done = quick.run("config", check=False)
    assert done.returncode == 1
    assert "config.toml" in done.stderr and "txet" in done.stderr


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ('[summaries]\nfolder = "a\\u0000b"', "summaries.folder"),
        ("[signals]\nverification_patterns = ['a{99999999999}']", "a{99999999999}"),
        ("[store]\nmax_megabytes = nan", "store.max_megabytes"),
    ],
)
def test_a_value_that_could_never_work_is_refused_at_once(quick, text, named):
    configure(quick, text)
    assert named in quick.run("config", check=False).stderr


def test_a_link_to_nowhere_is_not_taken_for_the_defaults(quick):
    quick.paths.config_dir.mkdir(parents=True)
    quick.paths.config.symlink_to(quick.path / "unmounted/config.toml")
    done = quick.run("config", check=False)
    assert done.returncode == 1 and "config.toml" in done.stderr


def test_the_screen_is_aligned_and_hides_the_salt(quick):
    configure(quick, '[team]\nsalt = "sixteen-secret-letters"')
    screen = quick.run("config").stdout
    assert "secret" not in screen + quick.run("config", "--json").stdout
    rows = [line for line in screen.splitlines() if line.endswith("  default")]
    assert len(rows) > 20
    assert len(set(map(len, rows))) == 1
