"""Keeps every test away from the user's own files, and holds CI to skipping nothing."""

import gc
import itertools
import os
import signal

import pytest
from recording import QuickHome
from rig import Home, packages
from story import Story

_THE_USERS_OWN = ("CLAUDE", "CODEX_", "CTX_STATS_", "XDG_", "ANTHROPIC_")


def _leave_home(patch, folder):
    for name in [name for name in os.environ if name.startswith(_THE_USERS_OWN)]:
        patch.delenv(name)
    patch.setenv("HOME", str(folder))


@pytest.fixture(scope="session", autouse=True)
def _guard_wider_fixtures(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        _leave_home(patch, tmp_path_factory.mktemp("guard"))
        patch.setenv("PATH", str(packages.CLAUDE.bin), prepend=os.pathsep)
        yield


@pytest.fixture(scope="session")
def _new_folder(tmp_path_factory):
    """Makes an empty folder. `mktemp` would list the thousands before it each time."""
    parent, numbers = tmp_path_factory.mktemp("h"), itertools.count()

    def make():
        (folder := parent / str(next(numbers))).mkdir(0o700)
        return folder

    return make


@pytest.fixture(autouse=True)
def _guard(_new_folder):
    with pytest.MonkeyPatch.context() as patch:
        _leave_home(patch, _new_folder())
        yield


@pytest.fixture
def home(_new_folder):
    # Not in tmp_path, whose long name would move the daemon's socket out of the home.
    with Home(_new_folder()) as made:
        yield made


@pytest.fixture
def quick(_new_folder):
    with QuickHome(_new_folder()) as made:
        yield made


@pytest.fixture
def story():
    return Story()


@pytest.fixture
def history():
    return Story(live=False)


def pytest_addoption(parser):
    # An option of its own leaves -m to whoever calls check.sh.
    parser.addoption("--installs", choices=["only", "none"], help="select by the `installs` marker")


def pytest_collection_modifyitems(config, items):
    if choice := config.getoption("--installs"):
        wanted = choice == "only"
        items[:] = [item for item in items if bool(item.get_closest_marker("installs")) == wanted]


def pytest_configure():
    # A shell's background job ignores Ctrl-C, and so would each process that a test interrupts.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    gc.set_threshold(50_000)


def pytest_collection_finish():
    # The modules and the tests last the whole run, so no collection need look through them.
    gc.freeze()


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    if item.get_closest_marker("clients"):
        if reason := packages.why_unavailable():
            pytest.skip(reason)
        packages.install_all()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_a_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_a_skip_in_ci((yield))


def _fail_a_skip_in_ci(report):
    if report.skipped and os.environ.get("CI") == "true" and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"CI skips nothing. {report.longrepr[2]}"
    return report
