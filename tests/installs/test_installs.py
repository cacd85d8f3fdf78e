"""Each way to install, outside the checkout, ends in a recorded session of the real client."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from installing import Environment, copy_source, lighten, source_files, uv
from real_sessions import USAGE, bash, settled
from rig import Home, Model, index_env

pytestmark = [pytest.mark.installs, pytest.mark.clients]

NOT_SHIPPED = ("tests/", "perf/", "docs/", "examples/", ".")


@pytest.fixture
def repository(tmp_path):
    """The checkout as it is now, committed or not."""
    folder = copy_source(tmp_path / "repository")
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "Everything"]):
        subprocess.run([*git, *words], cwd=folder, check=True)
    return folder


def assert_it_records(home):
    result = home.claude(Model([bash("echo hello")], usage=USAGE), "Say hello")
    assert result["stderr"] == ""
    expected = {"title": "Say hello", "recorder.coverage": (1, 1), "usage.api_cost_usd": 0.0156}
    assert settled(home, expected) == expected
    assert home.json("daemon", "status")["running"]


def test_install_sh_works_from_a_clone_that_is_then_deleted(home, repository, tmp_path):
    clone = tmp_path / "clone"
    subprocess.run(["git", "clone", "-q", repository, clone], check=True)
    lighten(clone)

    # The other test of install.sh has this environment's uv on its PATH.
    folders = [each for each in home.env["PATH"].split(":") if not Path(each, "uv").exists()]
    without_uv = home.env | index_env() | {"PATH": ":".join(folders), "PYTHON": sys.executable}
    done = subprocess.run(
        ["./install.sh"], cwd=clone, env=without_uv, capture_output=True, text=True
    )

    assert done.returncode == 0, done.stderr
    assert str(home.path / ".claude/settings.json") in done.stdout
    assert "SAMPLE" in done.stdout
    shutil.rmtree(clone)
    home.command = home.path / ".local/bin/ctx-stats"
    # So that the session's hooks have to start the daemon from what is left.
    home.run("daemon", "stop")
    assert_it_records(home)
    # An upgrade deletes the environment, and moves this link to the new one.
    assert "/ctx-stats-env/current/bin/python" in home.run("install", "--mcp", "--dry-run").stdout


def test_the_wheel_holds_the_package_and_nothing_else_and_records(tmp_path, tmp_path_factory):
    environment = Environment(tmp_path / "environment")
    wheel = environment.build_wheel()

    with zipfile.ZipFile(wheel) as archive:
        held = {name for name in archive.namelist() if ".dist-info/" not in name}
    shipped = (name for name in source_files() if not name.startswith(NOT_SHIPPED))
    assert held == {f"ctxstats/{name}" for name in shipped if "/" in name or name.endswith(".py")}

    environment.install(wheel)
    with Home(tmp_path_factory.mktemp("home"), environment.command) as home:
        home.run("install")
        assert_it_records(home)


def test_uv_tool_installs_it_from_a_git_address(home, repository):
    tools = {"UV_TOOL_DIR": home.path / "tools", "UV_TOOL_BIN_DIR": home.path / ".local/bin"}

    uv("tool", "install", "--python", sys.executable, f"git+{repository.as_uri()}", env=tools)

    shutil.rmtree(repository)
    home.command = home.path / ".local/bin/ctx-stats"
    home.run("install")
    assert_it_records(home)
