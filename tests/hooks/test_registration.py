"""Our entries go into a settings file and out again, and the user's text stays."""

import json

import hypothesis
import pytest
from ctxstats.clients.claude import settings
from ctxstats.core.errors import UserError
from ctxstats.core.paths import Paths
from ctxstats.hooks.install import hook_entries, registration
from hypothesis import given
from hypothesis import strategies as st

COMMAND = 'f=/data/record.sh; [ ! -r "$f" ] || . "$f"'
OURS = {"type": "command", "command": COMMAND, "async": True}
THEIRS = {"type": "command", "command": "say done"}
WANTED = hook_entries.handlers(COMMAND, (2, 1, 358))


@pytest.fixture
def paths(tmp_path):
    paths = Paths(tmp_path / "state", tmp_path / "state")
    paths.create()
    return paths


@pytest.fixture
def file(tmp_path):
    return tmp_path / "settings.json"


@pytest.mark.parametrize(
    "original",
    [
        b"",
        b" \r\n",
        b"\xef\xbb\xbf",
        b"{}",
        b"{\n}\n",
        b'{"model":"opus"}',
        b'\xef\xbb\xbf{\r\n\t"name": "Zo\xc3\xab \\u00e9 \\ud83d",\r\n\t"n": 1.50e3\r\n}\r\n',
        b'{"latin1": "caf\xe9", "text": "NaN } ] \\" // x"}',
        b'{ "hooks" : { } , "z" : 1 }',
        b'{"hooks": {"Stop": [\n], "Later": []}}',
        b'{"hooks": {"Stop": [{"hooks": []}, null]}}',
        b'{"hooks": {"Stop": [{"hooks": [{"command": "a"}]}]}, "hooks": {}}',
        b'{"n": ' + b"9" * 5000 + b"}",
    ],
    ids=lambda original: repr(original[:30]),
)
def test_install_then_uninstall_gives_the_original_bytes(paths, file, original):
    file.write_bytes(original)
    assert registration.register(paths, file, WANTED) is True
    assert registration.register(paths, file, WANTED) is False
    assert len(hook_entries.find(settings.read(file))) == 15
    assert registration.unregister(paths, file) is True
    assert file.read_bytes() == original
    assert registration.registered_files(paths) == {}


VALUES = st.recursive(
    st.none() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=5,
)
HOOKS = st.dictionaries(
    st.sampled_from(["Stop", "PreToolUse", "Other"]),
    st.lists(st.just({"matcher": "Bash", "hooks": [THEIRS]}), max_size=2),
)


@hypothesis.settings(deadline=None, suppress_health_check=[hypothesis.HealthCheck.too_slow])
@given(
    st.fixed_dictionaries({}, optional={"a": VALUES, "hooks": HOOKS, "z": VALUES}),
    st.sampled_from([None, 0, 2, 4, "\t"]),
    st.sampled_from([(",", ":"), (",", ": "), (" , ", " : ")]),
    st.sampled_from(["\n", "\r\n"]),
)
def test_any_settings_survive(values, indent, separators, newline):
    text = json.dumps(values, indent=indent, separators=separators, ensure_ascii=False)
    text = text.replace("\n", newline)
    edited = hook_entries.add(text, {"Stop": OURS}, {})
    hooks = values.get("hooks", {})
    stop = [*hooks.get("Stop", []), {"hooks": [OURS]}]
    assert json.loads(edited) == {**values, "hooks": {**hooks, "Stop": stop}}
    assert hook_entries.remove(edited, hook_entries.empty_containers(text)) == text


def test_our_entries_take_the_files_own_layout():
    wanted = {"Stop": {"command": "x"}}
    assert hook_entries.add('{"a":1}', wanted, {}) == (
        '{"a":1,"hooks":{"Stop":[{"hooks":[{"command":"x"}]}]}}'
    )
    assert hook_entries.add('{\r\n\t"hooks": {}\r\n}', wanted, {}).split("\r\n") == [
        "{",
        '\t"hooks": {',
        '\t\t"Stop": [',
        "\t\t\t{",
        '\t\t\t\t"hooks": [',
        "\t\t\t\t\t{",
        '\t\t\t\t\t\t"command": "x"',
        "\t\t\t\t\t}",
        "\t\t\t\t]",
        "\t\t\t}",
        "\t\t]",
        "\t}",
        "}",
    ]


def test_a_file_and_a_folder_that_we_made_go_again(paths, tmp_path):
    file = tmp_path / ".claude/settings.local.json"
    registration.register(paths, file, WANTED)
    registration.unregister(paths, file)
    assert not file.parent.exists()


def test_what_others_wrote_since_the_install_stays(paths, file):
    registration.register(paths, file, WANTED)
    values = json.loads(file.read_text())
    values["hooks"]["Stop"][0]["hooks"].append(THEIRS)
    file.write_text(json.dumps({**values, "model": "opus"}, sort_keys=True))
    registration.unregister(paths, file)
    assert json.loads(file.read_text()) == {
        "hooks": {"Stop": [{"hooks": [THEIRS]}]},
        "model": "opus",
    }


def test_uninstall_needs_no_ledger(paths, file):
    file.write_text('{"model": "opus"}')
    registration.register(paths, file, WANTED)
    paths.registered.write_text("[damaged")
    registration.unregister(paths, file)
    assert file.read_text() == '{"model": "opus"}'


def test_old_doubled_and_narrowed_entries_are_repaired():
    old = {"type": "command", "command": COMMAND.replace("/data", "/moved")}
    hooks = {
        "Stop": [{"hooks": [old, THEIRS]}, {"hooks": [OURS]}, {"hooks": [OURS]}],
        "PreToolUse": [{"matcher": "Bash", "hooks": [OURS]}],
        "PostCompact": [{"hooks": [OURS]}],
    }
    edited = hook_entries.add(json.dumps({"hooks": hooks}), {"Stop": OURS, "PreToolUse": OURS}, {})
    assert json.loads(edited)["hooks"] == {
        "Stop": [{"hooks": [THEIRS]}, {"hooks": [OURS]}],
        "PreToolUse": [{"hooks": [OURS]}],
    }


def test_a_symlink_and_the_files_mode_survive(paths, file, tmp_path):
    target = tmp_path / "dotfiles.json"
    target.write_text("{}")
    target.chmod(0o640)
    file.symlink_to("dotfiles.json")
    registration.register(paths, file, WANTED)
    assert file.is_symlink()
    assert target.stat().st_mode & 0o777 == 0o640
    assert len(hook_entries.find(target.read_text())) == 15
    assert sorted(p.name for p in tmp_path.iterdir()) == ["dotfiles.json", "settings.json", "state"]


def test_no_copy_of_the_settings_is_kept(paths, file):
    file.write_text('{"env": {"KEY": "sesame"}}')
    registration.register(paths, file, WANTED)
    kept = [each.read_text() for each in paths.state.rglob("*") if each.is_file()]
    assert kept
    assert "sesame" not in "".join(kept)


def test_a_write_by_the_client_during_ours_is_merged(file):
    file.write_text('{"a": 1}')

    def edit(text):
        if text == '{"a": 1}':
            file.write_text('{"a": 2}')
        return text.replace("}", ', "b": 3}')

    settings.rewrite(file, edit)
    assert file.read_text() == '{"a": 2, "b": 3}'


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{\n  "a": 1,\n}', "is not valid JSON at line [23]"),
        (b'{\r\n  // mine\r\n  "a": 1\r\n}', "line 2, column 3: Comments are not allowed"),
        (b'{\n"a": "NaN",\n"b": NaN}', "line 3, column 6: JSON has no NaN"),
        (b'{"a": 1', "line 1, column 8"),
        (b"[]", "does not hold a JSON object"),
        (b'{"hooks": []}', 'has a "hooks" that is not an object'),
        (b'{"hooks": {"Stop": {}}}', 'has a "hooks.Stop" that is not a list'),
        ("{}".encode("utf-16"), "is saved as UTF-16"),
    ],
)
def test_invalid_settings_are_left_untouched(paths, file, content, message):
    file.write_bytes(content)
    with pytest.raises(UserError, match=message):
        registration.register(paths, file, WANTED)
    assert file.read_bytes() == content
    assert registration.registered_files(paths) == {}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        pytest.param(b'{"a":' + b"[" * 100 + b"]" * 100 + b"}", "100 levels", id="deep"),
        pytest.param(b"[" * 1_000_000, "100 levels", id="deeper than the stack"),
        pytest.param(b"{}" + b" " * 4_000_000, "limit of 4 MB", id="large"),
    ],
)
def test_settings_past_a_limit_are_refused(file, content, message):
    file.write_bytes(content)
    with pytest.raises(UserError, match=message):
        registration.preview(file, {})


def test_the_draft_of_a_killed_run_is_removed(paths, file):
    draft = file.with_name(f".{file.name}.abcd1234.ctx-stats-draft")
    draft.write_text('{"env": {"KEY": "secret"}}')
    registration.unregister(paths, file)
    assert not draft.exists()


def test_read_only_settings_are_left_with_what_to_add(paths, file):
    file.write_text("{}")
    file.chmod(0o444)
    with pytest.raises(UserError, match="is read-only") as caught:
        registration.register(paths, file, {"Stop": OURS})
    addition = str(caught.value).split("\n\n")[1]
    assert json.loads(addition) == {"hooks": {"Stop": [{"hooks": [OURS]}]}}
    assert file.read_text() == "{}"


def test_read_only_settings_that_have_our_hooks_are_fine(paths, file):
    file.write_text(json.dumps({"hooks": {"Stop": [{"hooks": [OURS]}]}}))
    file.chmod(0o444)
    assert registration.register(paths, file, {"Stop": OURS}) is False
