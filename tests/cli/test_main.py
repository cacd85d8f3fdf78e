"""Help, mistakes, completion, and endings with no traceback."""

import os
import re
import shlex
import signal
import subprocess
import sys
import tomllib

import pytest
from ctxstats import __version__
from ctxstats.cli import doctor
from ctxstats.cli.examples import EXAMPLES, examples_of
from ctxstats.cli.main import COMMANDS, parser_of
from ctxstats.cli.parser import sub_commands
from installing import CHECKOUT
from recording import PATIENCE, imported


def test_every_command_has_examples_that_parse():
    seen = []
    for name in ("overview", *COMMANDS):
        root = parser_of(name)
        for parser in (root, *(inner for _, inner in sub_commands(root).values())):
            seen.append(parser.prog.removeprefix("ctx-stats").strip())
            examples = examples_of(parser.prog)
            assert examples, f"{parser.prog} needs an entry in cli/examples.py"
            for example in examples:
                assert example in parser.format_help()
                assert len(example) <= 90
                words = shlex.split(re.split(" [<>] ", example)[0], comments=True)
                root.parse_args(words[len(root.prog.split()) :])
    assert sorted(seen) == sorted(EXAMPLES)


def test_the_reference_is_current(quick):
    page = (CHECKOUT / "docs/commands.md").read_text(encoding="utf-8")
    advice = "Run: ctx-stats help --markdown > docs/commands.md"
    assert quick.run("help", "--markdown").stdout == page, advice


def test_help_leads_with_the_everyday_seven(quick):
    text = quick.run("--help").stdout
    seven = ["show", "watch", "sessions", "search", "read", "usage", "plugins"]
    assert re.findall(r"^  (\w+)", text, re.MULTILINE) == seven
    assert set(COMMANDS) <= set(text.split())
    assert len(text.splitlines()) < 24
    in_full = quick.run("help", "--all").stdout
    assert re.findall(r"^  (\w+)", in_full, re.MULTILINE) == list(COMMANDS)
    assert max(map(len, (text + in_full).splitlines())) <= 80
    assert quick.run("help").stdout == text
    assert quick.run("help", "store", "prune").stdout == quick.run("store", "prune", "-h").stdout
    assert quick.run("--version").stdout == f"ctx-stats {__version__}\n"


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("shwo", "show"),
        ("help usgae", "usage"),
        ("store forgt", "forget"),
        ("daemon status --jsno", "--json"),
        ("sessions --sinc=7d", "--since"),
        ("usage -by tool", "--by"),
        ("usage --by proj", "project"),
        ("--verison", "--version"),
        ("show --zzzzz", None),
        ("sessions extra", None),
    ],
)
def test_a_mistake_exits_2_with_a_guess(quick, typed, meant):
    done = quick.run(*typed.split(), check=False)
    assert (done.returncode, done.stdout) == (2, "")
    assert re.findall("Did you mean `(.*?)`", done.stderr) == ([meant] if meant else [])


def test_bash_completes_commands_flags_choices_and_signals(quick):
    expected = {
        "se": "sessions search",
        "store fo": "forget",
        "show --lo": "--lost",
        "usage --by mo": "month model",
        "explain search_hit_r": "search_hit_rate",
        "help ins": "install",
    }
    script = quick.run("completion", "bash").stdout
    for typed in expected:
        script += f"""
        COMP_WORDS=(ctx-stats {typed}); COMP_CWORD={len(typed.split())}
        _shtab_ctx_stats; echo "${{COMPREPLY[*]}}"
        """
    done = subprocess.run(["bash"], input=script, env=quick.env, capture_output=True, text=True)
    assert done.stdout.splitlines() == list(expected.values())


@pytest.mark.parametrize("shell", ["zsh", "fish"])
def test_the_other_shells_get_signals_too(quick, shell):
    assert "runtime.search_hit_rate" in quick.run("completion", shell).stdout


@pytest.mark.parametrize("typed", ["show --help", "sessions --json", "signals", "shwo"])
def test_a_closed_pipe_ends_it_quietly(home, typed):
    reading, writing = os.pipe()
    os.close(reading)
    closed, other = ("stderr", "stdout") if typed == "shwo" else ("stdout", "stderr")
    streams = {closed: writing, other: subprocess.PIPE}
    done = subprocess.run([home.command, *typed.split()], env=home.env, **streams)
    os.close(writing)
    assert (done.returncode, getattr(done, other)) == (141, b"")


@pytest.mark.parametrize(
    ("typed", "code", "said"),
    [
        ("--help >/dev/full", 1, "No space left"),
        ("--version >&-", 0, ""),
        ("shwo 2>&-", 2, ""),
        ("shwo 2>/dev/full", 1, ""),
    ],
)
def test_a_full_or_closed_stream_gives_no_traceback(home, typed, code, said):
    if not os.path.exists("/dev/full"):
        pytest.skip("This system has no /dev/full.")
    command = f"ctx-stats {typed}"
    done = subprocess.run(command, shell=True, env=home.env, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (code, "")
    assert said in done.stderr and len(done.stderr.splitlines()) == bool(said)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["show", "\udcff"], "UTF-8"),
        (["export", "-o", "~nobody-here/x.json"], "HOME"),
        (["sessions", "--since", "99999999d"], "--since: '99999999d'"),
        (["sessions", "--until", "9999-12-31"], "--until: '9999-12-31'"),
        (["sessions", "--limit", "-1"], "'-1'"),
    ],
)
def test_an_absurd_value_gets_a_plain_refusal(quick, words, said):
    done = quick.run(*words, check=False)
    assert done.returncode
    assert said in done.stderr


def test_a_user_with_no_home_is_told_to_set_one(quick, monkeypatch):
    monkeypatch.setattr("pwd.getpwuid", {}.__getitem__)
    assert "HOME" in quick.run("sessions", env={"HOME": None}, check=False).stderr


def restore_sigint():
    """Stop ignoring Ctrl-C, as tests do that a shell runs in the background."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def test_ctrl_c_ends_it_quietly(home):
    os.mkfifo(fifo := home.path / "reports")
    command = [home.command, "emit", fifo]
    options = {"env": home.env, "stderr": subprocess.PIPE, "preexec_fn": restore_sigint}
    # Opening it returns once the command has, so the command is waiting for its input.
    with subprocess.Popen(command, **options) as ours, open(fifo, "w"):
        ours.send_signal(signal.SIGINT)
        assert (ours.communicate(timeout=PATIENCE)[1], ours.returncode) == (b"", 130)


def test_ctrl_c_inside_a_group_of_tasks_does_too(quick, monkeypatch):
    def interrupted(_):
        raise BaseExceptionGroup("tasks", [ValueError(), KeyboardInterrupt()])

    monkeypatch.setattr(doctor, "run", interrupted)
    done = quick.run("doctor", check=False)
    assert (done.returncode, done.stderr) == (130, "")


def test_ctrl_c_while_python_exits_does_too(home):
    code = (
        "import atexit, signal, ctxstats.cli.main as m;"
        "atexit.register(signal.raise_signal, signal.SIGINT); m.main()"
    )
    command = [sys.executable, "-c", code, "--version"]
    done = subprocess.run(command, env=home.env, capture_output=True, preexec_fn=restore_sigint)
    assert (done.returncode, done.stderr) == (-signal.SIGINT, b"")


def test_a_question_imports_none_of_this(quick, story):
    imported(quick, story.prompt().reply())
    code = "import sys, ctxstats.cli.main as m; m.main(['show', '--json']); print(*sys.modules)"
    printed = subprocess.check_output(
        [sys.executable, "-c", code], env=quick.env, cwd=quick.project, text=True
    )
    loaded = set(printed.splitlines()[-1].split())
    ours = {f"ctxstats.cli.{name}" for name in ("examples", "help", "completion", "mcp")}
    ours |= {
        "ctxstats.events.types",
        "ctxstats.events.redaction",
        "ctxstats.clients.claude.settings",
    }
    assert "ctxstats.cli.show" in loaded
    assert loaded & (ours | {"difflib", "mcp", "pydantic", "shtab"}) == set()


def test_no_source_outside_cli_names_it_even_in_a_string():
    """The import linter can't see a module that is started or imported by its name."""
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text(encoding="utf-8"))
    folders = {name.split(".")[1] for name in project["tool"]["setuptools"]["packages"][1:]}
    files = [
        file
        for folder in folders - {"cli"}
        for file in (CHECKOUT / folder).rglob("*")
        if file.is_file() and "__pycache__" not in file.parts
    ]
    naming = re.compile(rb"ctxstats[./]cli\b|from (ctxstats|\.+) import .*\bcli\b|from \.+cli\b")
    assert CHECKOUT / "mcp_server/tools.py" in files
    assert [file for file in files if naming.search(file.read_bytes())] == []


def test_running_out_of_memory_is_not_called_a_bug(quick, monkeypatch):
    def exhausted(*_):
        raise MemoryError

    monkeypatch.setattr("ctxstats.cli.emit.read_input", exhausted)
    done = quick.run("emit", "huge.json", check=False)
    assert (done.returncode, "memory" in done.stderr, "--debug" in done.stderr) == (1, True, False)
