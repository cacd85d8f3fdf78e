"""Tables in a narrow terminal, and in a pipe."""

import pytest
from ctxstats.views.terminal import Column, Screen, numeric
from recording import QuickHome, imported
from rich.cells import cell_len
from story import Story

PROJECT = "a-project-with-a-rather-long-name"
COLUMNS = [Column("NAME"), Column("NOTE", is_optional=True), *numeric("REQUESTS", "COST")]
ROW = ("checkout-service", "a remark", "1,200", "$31.50")


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    story = Story(live=False, cwd=f"/code/{PROJECT}").metered().with_context_mode()
    story.prompt("修复购物车的总价 " * 9).ctx("search").bash(
        "pytest", exit_code=1
    ).compact().reply()
    with QuickHome(tmp_path_factory.mktemp("home")) as home:
        imported(home, story)
        yield home, story.id


@pytest.mark.parametrize(
    ("width", "lines"),
    [
        (
            44,
            [
                "NAME              NOTE      REQUESTS    COST",
                "checkout-service  a remark     1,200  $31.50",
            ],
        ),
        (43, ["NAME              REQUESTS    COST", "checkout-service     1,200  $31.50"]),
        (33, ["checkout-service", "  requests 1,200 · cost $31.50"]),
    ],
)
def test_a_table_drops_an_optional_column_and_then_is_stacked(width, lines, monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", str(width))
    Screen().table(COLUMNS, [ROW])
    assert capsys.readouterr().out.splitlines() == lines


def test_in_a_pipe_a_row_stays_one_line(monkeypatch, capsys):
    monkeypatch.delenv("COLUMNS", raising=False)
    Screen().table(numeric("A", "B"), [("1" * 90, "2" * 90)])
    assert capsys.readouterr().out.splitlines()[1:] == [f"{'1' * 90}  {'2' * 90}"]


@pytest.mark.parametrize("width", [40, 60])
@pytest.mark.parametrize(
    "command",
    ["sessions", "projects", "prices", "plugins", "show ID --cost", "show ID --at 2"]
    + [f"usage --by {group}" for group in ("day", "project", "model", "tool", "part")],
)
def test_a_screen_fits(shop, command, width):
    home, session = shop
    shown = home.run(*command.replace("ID", session).split(), env={"COLUMNS": width}).stdout
    # A command is never broken, so that it can be pasted.
    lines = [line for line in shown.splitlines() if not line.lstrip().startswith("ctx-stats ")]
    assert len(lines) > 3
    assert [line for line in lines if cell_len(line) > width] == []
