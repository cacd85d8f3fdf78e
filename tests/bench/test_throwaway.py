"""The private copy of a plugin that is weighed."""

import os

import pytest
from ctxstats.bench.weighing import throwaway


@pytest.fixture
def plugin(tmp_path):
    (tmp_path / "plugin/lib").mkdir(parents=True)
    (tmp_path / "plugin/lib/state").write_text("own")
    return tmp_path / "plugin"


def test_no_write_to_the_copy_reaches_the_plugin_or_what_it_links_to(plugin, tmp_path):
    (tmp_path / "beside").mkdir()
    (tmp_path / "beside/state").write_text("beside")
    (tmp_path / "single").write_text("single")
    links = {"absolute": plugin / "lib", "outside": "../beside", "file": "../single"}
    for name, target in (links | {"loop": "loop", "up": ".", "gone": "nowhere"}).items():
        (plugin / name).symlink_to(target)
    os.mkfifo(plugin / "pipe")
    copy = tmp_path / "copy"

    throwaway.copy_plugin(plugin, copy, tmp_path / "scratch")

    names = ("absolute/state", "outside/state", "file")
    assert [(copy / name).read_text() for name in names] == ["own", "beside", "single"]
    for name in names:
        (copy / name).write_text("changed")
    assert [(plugin / name).read_text() for name in names] == ["own", "beside", "single"]
    assert (copy / "lib/state").read_text() == "changed"


def test_a_plugin_that_holds_the_throwaway_home_is_not_copied_into_itself(plugin):
    throwaway.copy_plugin(plugin, plugin / "scratch/copy", plugin / "scratch")
    assert os.listdir(plugin / "scratch/copy") == ["lib"]


@pytest.mark.parametrize("limit", ["MAX_PLUGIN_BYTES", "MAX_PLUGIN_FILES"])
def test_too_large_a_plugin_is_refused(plugin, tmp_path, monkeypatch, limit):
    monkeypatch.setattr(throwaway, limit, 2)
    with pytest.raises(throwaway.CopyError, match="limit"):
        throwaway.copy_plugin(plugin, tmp_path / "copy", tmp_path / "scratch")
