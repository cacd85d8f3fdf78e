"""Files of ours that are damaged, or that a killed command left behind."""

import pytest
from ctxstats.core.files import DRAFT_SUFFIX
from guarding import pretend_client
from recording import imported
from story import Story

NESTED = '{"a": ' + "[" * 200_000 + "]" * 200_000 + "}"


@pytest.mark.parametrize(
    ("name", "content", "command"),
    [
        ("best-change.json", NESTED, ""),
        ("scope.json", NESTED, "usage"),
        ("registered.json", NESTED, "uninstall --dry-run"),
        ("registered.json", '{"/\\u0000": {}}', "doctor"),
        ("guard/one.standing", NESTED, "guard status"),
    ],
    ids=lambda value: value[:20],
)
def test_one_that_can_be_done_without_counts_as_missing(quick, name, content, command):
    pretend_client(quick)
    imported(quick, Story(live=False, cwd=quick.project).prompt().reply())
    quick.run("guard", "enable", "--max-cost", 5)
    file = quick.paths.state / name
    file.unlink(missing_ok=True)
    without = quick.run(*command.split(), check=False).stdout

    file.write_text(content)

    assert without and quick.run(*command.split(), check=False).stdout == without


@pytest.mark.parametrize(
    ("command", "settings"),
    [
        ("fix apply cache:1h --yes --no-check", "project/.claude/settings.local.json"),
        ("guard enable --max-cost 5", ".claude/settings.json"),
        ("guard disable", ".claude/settings.json"),
    ],
)
def test_a_draft_that_a_kill_left_goes_though_nothing_else_changes(quick, command, settings):
    pretend_client(quick)
    quick.run("guard", "enable", "--max-cost", 1)
    quick.run(*command.split())
    file = quick.path / settings
    file.parent.mkdir(exist_ok=True)
    draft = file.with_name(f".{file.name}.abc{DRAFT_SUFFIX}")
    draft.write_text('{"env": {"KEY": "dummy"}}')

    quick.run(*command.split())

    assert not draft.exists()
