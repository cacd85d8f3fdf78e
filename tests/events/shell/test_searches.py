"""Which commands search files, and where."""

import pytest
from ctxstats.events.shell.analysis import analyse


@pytest.mark.parametrize(
    ("command", "paths"),
    [
        ("grep -n -A 3 x a b | head", "/p/a /p/b"),
        ("grep -rn x --include '*.py'", "/p"),
        ("grep -e x -e y a", "/p/a"),
        ("grep x *.py", ""),
        ("rg x", "/p"),
        ("rg -t py -g '!t' -- -x src", "/p/src"),
        ("rg --files -g '*.py' src", "/p/src"),
        ("ag x src", "/p/src"),
        ("git grep x HEAD -- src", "/p/src"),
        ("find src /lib -type f -name '*.py'", "/p/src /lib"),
        ("find . -exec grep x {} +", "/p"),
        ("fd -e py x src", "/p/src"),
        ("git ls-files | xargs grep x", ""),
    ],
)
def test_searches(command, paths):
    effects = analyse(command, "/p")
    assert (effects.searches, effects.searched) == (True, tuple(paths.split()))


@pytest.mark.parametrize(
    "command",
    ["ps | grep x", "cat a | rg x", "rg x <<< text", "rg --files", "rg --version", "find .", "fd"],
)
def test_filters_and_listings_are_no_search(command):
    assert not analyse(command, "/p").searches
