"""The status line's script, and its entry in the settings."""

import io
import json
import time
from pathlib import Path

import pytest
from ctxstats.clients.claude.settings import InvalidSettingsError
from ctxstats.hooks.install import script_files, status_entry
from ctxstats.hooks.scripts import statusline
from status import refresh, status

NOW = 1_800_000_000
SCRIPT = Path("/it's here/statusline.sh")


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    """The script in this process, with `tmp_path` as an installed state folder."""
    (tmp_path / "spool").mkdir()
    (tmp_path / "record.sh").touch()
    monkeypatch.setenv("NO_COLOR", "1")
    monkeypatch.delenv("COLUMNS", raising=False)

    def run(given):
        data = given if isinstance(given, bytes) else json.dumps(given).encode()
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))
        assert statusline.main(str(tmp_path)) == 0
        return capfd.readouterr().out

    return run


def spooled(state):
    return len(list((state / "spool").iterdir()))


def clock(at):
    return time.strftime("%H:%M", time.localtime(at))


def command_in(text):
    return json.loads(text)["statusLine"]["command"]


def with_line(command):
    return json.dumps({"statusLine": {"type": "command", "command": command, "padding": 2}})


@pytest.mark.usefixtures("run")
def test_the_line_has_context_cost_cache_limits_and_the_warning():
    given = status(percent=62, resets_at=NOW + 3600, prompt_cache={"expires_at": NOW + 240})
    board = {
        "warnings": {"s1": "pytest\x1b\n failed", "s2": "another's"},
        "limits": {"five_hour": {"resets_at": NOW + 3600, "full_at": NOW + 900}},
    }
    assert statusline.line(given, board, NOW) == (
        f"ctx ▰▰▰▱▱ 61% · $1.50 · cache 4 min ({clock(NOW + 240)}) · "
        f"5h 62%, full ~{clock(NOW + 900)} · ! pytest failed"
    )


def test_what_does_not_fit_goes_on_the_next_line(run, monkeypatch):
    monkeypatch.setenv("COLUMNS", "30")
    assert run(status(percent=10)) == "ctx ▰▰▰▱▱ 61% · $1.50\n5h 10%\n"


def test_a_window_that_has_reset_is_left_out_and_a_cold_cache_is_named(run):
    cache = {"expires_at": 5, "recache_tokens_if_cold": 119_100}
    line = run(status(percent=99, resets_at=5, prompt_cache=cache))
    assert line == "ctx ▰▰▰▱▱ 61% · $1.50 · cache cold, 119k to rewrite\n"


@pytest.mark.parametrize(
    "given",
    [
        b"",
        b"\xff{",
        b"[" * 100_000,
        status(padding="x" * 1_000_000),
        b'{"session_id": "\\ud800", "cost": {"total_cost_usd": NaN}, "rate_limits": [1]}',
        {"session_id": [], "context_window": {"used_percentage": True}, "cost": None},
        {"prompt_cache": {"expires_at": 1e300}, "context_window": {"used_percentage": 10**400}},
    ],
    ids=range(7),
)
def test_bad_input_gives_a_quiet_line(run, tmp_path, given):
    (tmp_path / statusline.STATUS_FILE).write_text('{"warnings": [')
    assert run(given) == "ctx –\n"
    assert spooled(tmp_path) == 0


@pytest.mark.parametrize(
    ("fields", "shown"),
    [
        ({"percent": 103}, f"5h 103%, resets {clock(NOW + 60)}"),
        ({"percent": 1_799_034_907}, "ctx –"),
        ({"percent": 500}, "ctx –"),
        ({"percent": -1}, "ctx –"),
        ({"percent": 10, "resets_at": NOW + 86_400}, "ctx –"),
        ({"context_window": {"used_percentage": 1_799_034_907}}, "ctx –"),
        ({"cost": {"total_cost_usd": 1_799_034_907}}, "ctx –"),
        ({"prompt_cache": {"expires_at": NOW + 86_400, "caching_observed": True}}, "ctx –"),
        ({"prompt_cache": {"expires_at": NOW - 1, "recache_tokens_if_cold": 2e9}}, "cache cold"),
    ],
)
@pytest.mark.usefixtures("run")
def test_a_value_that_cannot_be_true_is_left_out(fields, shown):
    given = status(**{"context_window": {}, "cost": {}, "resets_at": NOW + 60} | fields)
    assert statusline.line(given, None, NOW) == shown


def test_only_a_change_in_what_we_record_is_spooled(run, tmp_path):
    run(status(percent=10, resets_at=NOW))
    run(status(percent=10, resets_at=NOW, cost={"total_cost_usd": 9}))
    assert spooled(tmp_path) == 1
    run(status(percent=11, resets_at=NOW))
    assert spooled(tmp_path) == 2


def test_the_spool_is_bounded_and_a_dropped_reading_comes_again(run, tmp_path):
    for number in range(256):
        (tmp_path / f"spool/status-{number}.json").touch()
    run(status(percent=10, resets_at=NOW))
    assert spooled(tmp_path) == 256
    for file in (tmp_path / "spool").iterdir():
        file.unlink()
    run(status(percent=10, resets_at=NOW))
    assert spooled(tmp_path) == 1


def test_nothing_is_spooled_after_uninstall(run, tmp_path):
    (tmp_path / "record.sh").unlink()
    assert "5h 10%" in run(status(percent=10))
    assert [file.name for file in tmp_path.rglob("*")] == ["spool"]


@pytest.mark.parametrize(
    "text",
    [
        '{"model":"opus"}',
        '{\r\n\t"statusLine" : {"command": "a\\/b \\u00e9 é \\"$x\\"\\n", "padding": 0}\r\n}',
    ],
)
def test_the_settings_come_back_byte_for_byte_even_after_a_move(text):
    added = status_entry.add(text, SCRIPT)
    assert status_entry.is_present(added)
    assert status_entry.add(added, SCRIPT) == added
    moved = status_entry.add(added, Path("/moved/statusline.sh"))
    assert "here" not in moved
    assert status_entry.remove(moved) == text


def test_their_command_is_restored_after_another_program_rewrote_the_file():
    added = status_entry.add(with_line("echo é"), Path("/é/statusline.sh"))
    assert json.loads(status_entry.remove(json.dumps(json.loads(added)))) == json.loads(
        with_line("echo é")
    )


def test_a_status_line_that_we_cannot_wrap_is_refused():
    with pytest.raises(InvalidSettingsError, match="no command"):
        status_entry.add('{"statusLine": 3}', SCRIPT)


def test_a_project_keeps_the_line_that_it_would_hide(tmp_path):
    (tmp_path / ".claude").mkdir()
    (tmp_path / ".claude/settings.json").write_text(status_entry.add(with_line("team"), SCRIPT))
    added = status_entry.add('{"a": 1}', SCRIPT, status_entry.inherited_by(tmp_path))
    assert json.loads(added)["statusLine"]["padding"] == 2
    assert command_in(added).split("\n")[1:-1] == ["team"]
    assert status_entry.remove(added) == '{"a": 1}'


def test_adding_the_line_later_does_not_claim_new_hooks(home):
    home.run("install")
    assert home.run("install", "--statusline").stdout.startswith("Changed the status line in ")


def test_the_line_outlives_a_python_that_an_upgrade_moved(quick, monkeypatch):
    paths = quick.paths
    paths.create()
    with monkeypatch.context() as patch:
        patch.setattr("os.path.realpath", lambda _: "/Cellar/python/3.11.1/python")
        script_files.install_status_line(paths)
    assert "61%" in refresh(quick, f". {paths.status_script}", status())


def test_their_line_gets_the_same_input_and_outlives_our_script(home):
    home.paths.create()
    script_files.install_status_line(home.paths)
    theirs = with_line("cat > ~/given; printf '%s' 'mine\\n'; exit 3 # why not")
    command = command_in(status_entry.add(theirs, home.paths.status_script))
    given = b'{"cost": {"total_cost_usd": 2}, "x": "$HOME \\\\ %s"}\n\n'
    assert refresh(home, command, given) == "mine\\n\n$2.00\n"
    assert (home.path / "given").read_bytes() == given

    home.paths.status_script.unlink()
    command = command_in(status_entry.add(with_line("cat"), home.paths.status_script))
    assert refresh(home, command, b"mine") == "mine"
